"""Noticing commands that have no effect, on hardware whose state repeats the effort it is given."""

import math
from collections import deque

_EXACT = 1e-6  # relative: a command may have been through single precision
_PROOFS = 3  # different commands that must have come back before the field is believed


class EffortEcho:
    """One joint. NaN, zeros and a measured torque never repeat a command, so they prove nothing.

    A command may take `latency` s to come back, and efforts within `margin` count as the same.
    """

    def __init__(self, latency: float, margin: float) -> None:
        self._latency = latency
        self._margin = margin
        self._commands: deque[tuple[float, float]] = deque()  # when each was sent, and its effort
        self._echoed: set[float] = set()
        self._reported = math.nan
        self._changed_at = -math.inf

    def sent(self, effort: float, now: float) -> None:
        """Note a command."""
        self._commands.append((now, effort))
        self._forget(now)

    def ignored(self, reported: float, now: float) -> bool:
        """Whether the state's effort has stuck at a value that no recent command has."""
        self._forget(now)
        recent = [effort for _, effort in self._commands]
        if reported != self._reported:
            self._reported = reported
            self._changed_at = now
            is_echo = any(math.isclose(reported, effort, rel_tol=_EXACT) for effort in recent)
            if is_echo and reported and len(self._echoed) < _PROOFS:
                self._echoed.add(reported)
        if len(self._echoed) < _PROOFS or now - self._changed_at < self._latency:
            return False
        return all(abs(reported - effort) > self._margin for effort in recent)

    def _forget(self, now: float) -> None:
        """The command that was in force `latency` ago stays."""
        while len(self._commands) > 1 and self._commands[1][0] < now - self._latency:
            self._commands.popleft()
