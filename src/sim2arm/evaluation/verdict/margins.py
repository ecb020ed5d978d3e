"""How near each episode came to each limit."""

import numpy as np

from sim2arm.arm.model import Arm
from sim2arm.evaluation.rollouts.rollout import finite_or_zero
from sim2arm.evaluation.verdict.guard_replay import GUARD_DTYPE, Trip, replay_guard
from sim2arm.hardware.safety.limits import SafetyLimits
from sim2arm.tasks.scoring import Trace

_FAR_FROM_STOP = 1.0  # rad at which nearness is 0
# More episodes, a longer search, and PyBullet all come a little nearer to a limit.
# The limit filter lets the guard's forecasts come close on purpose.
_NEAREST = {"speed": 0.97, "stop": 0.99, "forecast": 0.997, "wall": 0.998, "heat": 0.99}

MARGIN_DTYPE = np.dtype(
    [
        ("limit_reached", bool),  # at any physics step
        ("diverged", bool),
        # The true extremes, at the end of each control period.
        ("speed", float, (2,)),  # rad/s
        ("lowest", float, (2,)),  # rad
        ("highest", float, (2,)),  # rad
        ("torque", float, (2,)),  # N m
        ("tip_speed", float),  # m/s, over a period
        ("guard", GUARD_DTYPE),
    ]
)


def measure_margins(limits: SafetyLimits, episodes: np.ndarray, trace: Trace) -> np.ndarray:
    """A MARGIN_DTYPE record for each of the episode records that made `trace`."""
    assert trace.motion is not None and trace.tip is not None
    motion = finite_or_zero(trace.motion)
    torque = finite_or_zero(trace.torque)
    lowest = motion.min(axis=0)
    highest = motion.max(axis=0)
    moves = np.diff(finite_or_zero(trace.tip), axis=0)
    margins = np.zeros(len(episodes), MARGIN_DTYPE)
    margins["limit_reached"] = trace.limit_reached.any(axis=0)
    margins["diverged"] = ~np.isfinite(trace.distance.sum(axis=0) + trace.torque.sum(axis=0).sum(1))
    margins["speed"] = np.maximum(highest, -lowest)[:, 2:4]
    margins["lowest"] = lowest[:, :2]
    margins["highest"] = highest[:, :2]
    margins["torque"] = abs(torque).max(axis=0)
    longest = np.sqrt(np.einsum("kij,kij->ki", moves, moves).max(axis=0))
    margins["tip_speed"] = longest / limits.period
    with np.errstate(all="ignore"):
        margins["guard"] = replay_guard(limits, episodes, motion[..., 4:], torque)
    return margins


def breached(margins: np.ndarray) -> np.ndarray:
    """Which episodes reached a limit, tripped the guard or diverged, which faults an arm too."""
    return margins["limit_reached"] | margins["diverged"] | (margins["guard"]["trip"] != Trip.NONE)


def stop_room(arm: Arm, margins: np.ndarray) -> np.ndarray:
    """The least distance (..., 2) from each joint to either of its stops, in rad."""
    return np.minimum(margins["lowest"] - arm.lower, arm.upper - margins["highest"])


def nearness(arm: Arm, margins: np.ndarray) -> dict[str, np.ndarray]:
    """By kind of limit, a figure (...,) that is 1 at it. It is not above 0 where there is none."""
    guard = margins["guard"]
    return {
        "speed": (margins["speed"] / arm.speed_limit).max(axis=-1),
        "stop": 1 - stop_room(arm, margins).min(axis=-1) / _FAR_FROM_STOP,
        "forecast": 1 - guard["stop_room"].min(axis=-1) / _FAR_FROM_STOP,
        "wall": 1 - guard["wall_room"] / arm.reach,
        "heat": guard["heat"].max(axis=-1),
    }


def nearly_breached(arm: Arm, margins: np.ndarray) -> np.ndarray:
    """Which episodes are `breached`, or came so near to it that one like them may be."""
    is_near = [near > _NEAREST[kind] for kind, near in nearness(arm, margins).items()]
    return breached(margins) | np.any(is_near, axis=0)


def breach_words(limits: SafetyLimits, margin: np.ndarray) -> str:
    """The joint and the limit, for one record that is `breached`."""
    arm = limits.arm
    if margin["diverged"]:
        return "the simulation diverges"
    if margin["limit_reached"]:
        # It may have been between two periods, so the nearest limit is taken for the one.
        room = stop_room(arm, margin)
        spare = 1 - margin["speed"] / arm.speed_limit
        if spare.min() < room.min() / _FAR_FROM_STOP:
            joint = spare.argmin()
            return (
                f"joint {arm.joint_names[joint]!r} reaches its speed limit of "
                f"{arm.speed_limit[joint]:g} rad/s"
            )
        joint = room.argmin()
        is_lower = margin["lowest"][joint] - arm.lower[joint] == room[joint]
        stop = (arm.lower if is_lower else arm.upper)[joint]
        return f"joint {arm.joint_names[joint]!r} reaches its position limit of {stop:.3g} rad"
    joint = margin["guard"]["joint"]
    name = f"joint {arm.joint_names[joint]!r}"
    causes = {
        Trip.SPEED: f"{name} reads over its speed limit of {arm.speed_limit[joint]:g} rad/s",
        Trip.STOP: f"{name} could barely be braked before its position limit",
        Trip.WALL: "the tip is about to leave hardware.workspace",
        Trip.SHAKING: f"the controller shakes {name}",
        Trip.HEAT: f"{name} is over its hardware.continuous_torque of "
        f"{limits.continuous_torque[joint]:g} N m for too long",
    }
    return f"the guard trips, because {causes[Trip(int(margin['guard']['trip']))]}"
