"""The checks on a torque command that comes from another process."""

import math
from collections.abc import Sequence

import numpy as np

from sim2arm.hardware.safety.limits import Fault, SafetyLimits

_MAX_STAMPS = 512  # of published states: 10 s at 50 Hz, far longer than any timeout
_LIMIT_TOLERANCE = 1.001  # times the limit: a command at it may have been through single precision


class Commands:
    """Each command must answer one state that was published, and be the only one that does."""

    def __init__(self, limits: SafetyLimits) -> None:
        self.limits = limits
        self._published_at: dict[
            int, float | None
        ] = {}  # when each stamp went out; None once answered
        self._last_answered_at = -math.inf  # when the state went out that was last answered

    def ask(self, stamp: int, now: float) -> None:
        """Note that the state with this stamp (ns) is published `now`."""
        self._published_at[stamp] = now
        if len(self._published_at) > _MAX_STAMPS:
            del self._published_at[next(iter(self._published_at))]

    def ignore_until(self, now: float) -> None:
        """Drop the answers to states that went out until `now`."""
        self._last_answered_at = now

    def accept(
        self, stamp: int, names: Sequence[str], effort: Sequence[float], now: float
    ) -> np.ndarray | None:
        """The torque (2,) in N m; None for a command that comes late; a Fault for a bad one."""
        joints = self.limits.names
        if len(names) != len(effort) or any(names.count(joint) != 1 for joint in joints):
            raise Fault(
                f"a misnamed command: {len(effort)} efforts for the joints {list(names)!r:.200}, "
                f"where the arm has {list(joints)}"
            )
        torque = check_torque(self.limits, [effort[names.index(joint)] for joint in joints])
        if stamp not in self._published_at:
            raise Fault("a command does not carry the stamp of a recent state")
        published_at = self._published_at[stamp]
        self._published_at[stamp] = None
        if published_at is None:
            raise Fault("two commands answer one state: two policies are running at once")
        if published_at <= self._last_answered_at or now - published_at > self.limits.timeout:
            return None
        self._last_answered_at = published_at
        return torque


def check_torque(limits: SafetyLimits, torque: Sequence[float]) -> np.ndarray:
    """A controller that asks for NaN, or for more than the arm has, is not the one for this arm."""
    for name, value, limit in zip(limits.names, torque, limits.arm.torque_limit, strict=True):
        if not math.isfinite(value):
            raise Fault(f"a command is not finite: {value} N m for {name}")
        if abs(value) > _LIMIT_TOLERANCE * limit:
            raise Fault(
                f"an oversized command: {value:.3g} N m for {name}, whose limit is {limit:g}"
            )
    return np.array(torque)
