"""From joint states at any rate, perhaps without velocities, to one reading a control period."""

from collections import deque
from collections.abc import Sequence

import numpy as np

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


class VelocityEstimator:
    """The slope of the positions over the last `window` s, for a driver that sends no velocity."""

    def __init__(self, window: float) -> None:
        self._window = round(window * 1e9)
        self._samples: deque[tuple[int, Sequence[float]]] = deque(maxlen=256)

    def add(self, instant: int, position: Sequence[float]) -> None:
        """Take in positions (rad) that were read at `instant` (ns)."""
        samples = self._samples
        if samples and (instant < samples[-1][0] or len(position) != len(samples[-1][1])):
            samples.clear()
        samples.append((instant, position))
        while len(samples) > 2 and instant - samples[1][0] >= self._window:
            samples.popleft()

    def velocity(self) -> list[float]:
        """The least-squares slopes in rad/s; zeros until there are two readings."""
        newest = self._samples[-1][0]
        times = np.array([(instant - newest) * 1e-9 for instant, _ in self._samples])
        times -= times.mean()
        return (times @ [position for _, position in self._samples] / (times @ times or 1)).tolist()
