"""From joint states at any rate to one reading a control period."""

_LATE_PERIODS = 2
_LATE_FOR = 250_000_000  # ns after which a longer transit is the new normal: a clock was set


class Decimator:
    """Picks the states that lie nearest to a grid of control periods. Times are in ns."""

    def __init__(self, period: float) -> None:
        self._period = round(period * 1e9)
        self._last: int | None = None
        self._due = 0

    def is_due(self, instant: int) -> bool:
        """Take in a state's time, and say whether the policy should answer it."""
        period = self._period
        gap = period if self._last is None else instant - self._last
        self._last = instant
        # A stream at about the policy's own rate is answered whole, however its phase drifts.
        whole = gap >= 0.9 * period or gap < 0
        if not whole and instant + gap // 2 < self._due:
            return False
        on_grid = not whole and instant - self._due < period // 2
        self._due = (self._due if on_grid else instant) + period
        return True


class Lateness:
    """Tells a backlog from fresh messages, even if the sender's clock is not this computer's."""

    def __init__(self, period: float) -> None:
        self._allowed = round(_LATE_PERIODS * period * 1e9)
        self._usual: int | None = None
        self._late_since: int | None = None

    def is_late(self, sent: int, now: int) -> bool:
        """Whether a message took much longer than usual from `sent` to `now`, both in ns."""
        transit = now - sent
        if self._usual is None or transit < self._usual:
            self._usual = transit
        if transit - self._usual > self._allowed:
            self._late_since = self._late_since or now
            if now - self._late_since < _LATE_FOR:
                return True
            self._usual = transit
        self._late_since = None
        return False
