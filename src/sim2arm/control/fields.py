"""The fields of every observation layout, in their order. A size of 2 is one value a joint.

Stored networks depend on this order, so a change needs a new layout name.
"""

from collections import namedtuple
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from sim2arm.tasks.settings import SetupSettings


class Field(NamedTuple):
    """Neighbouring values of an observation."""

    name: str
    size: int
    meaning: str


NEAR_SCALE = 10.0  # fine errors at which `near_error` saturates
SLOW_SCALE = 0.15  # of a joint's speed scale, at which `fine_velocity` does
_MOTION = (
    Field("error", 2, "The target angle less the angle, over 2 rad"),
    Field("near_error", 2, "That error, saturating at 10 fine errors"),
    Field("fine_error", 2, "That error, saturating at one fine error"),
    Field("velocity", 2, "Over the joint's speed scale"),
    Field("fine_velocity", 2, "That velocity, saturating at 0.15"),
    Field("position", 2, "From -1 to 1 over the joint's range"),
)
_ELBOW = Field("elbow", 2, "The sine and the cosine of the elbow's angle")
_TORQUES = (
    Field("holding_torque", 2, "That holds the arm still"),
    Field("velocity_torque", 2, "That keeps its speed: Coriolis, and in an estimate also damping"),
)
_BRAKING = (
    Field("motor_error", 2, "The error through the motor's row of the mass matrix, saturating"),
    Field("motor_velocity", 2, "The velocity through that row"),
    Field("near_error_after_braking", 2, "What braking now would leave of `motor_error`"),
    Field("fine_error_after_braking", 2, "The same, saturating ten times as soon"),
    Field("last_action", 2, "The last torque that was sent, as an action"),
)
_ARRIVED = Field("arrived", 1, "1 at rest on the goal, else near 0")

ADAPTIVE_STATE = (
    *_MOTION,
    *_TORQUES,
    Field("guide", 2, "The arctanh of adaptive computed torque's action; 0 in `unguided`"),
    *_BRAKING,
    Field("agility", 2, "The torque scale beside the joint's inertia, from -2 to 2"),
    _ELBOW,
    Field("delay", 1, "In control periods, saturating"),
    Field("inertia_uncertainty", 1, "The inertia's relative standard deviation, saturating"),
    _ARRIVED,
)
ESTIMATE = (
    Field("estimated_inertia", 2, "Of each link, in standard deviations from the prior's mean"),
    Field("estimated_moment", 1, "The forearm's first moment of mass, likewise"),
    Field("estimated_gain_ratio", 1, "Motor 2's gain over motor 1's, likewise"),
    Field("estimated_friction", 2, "Dry friction, likewise"),
    Field("estimated_delay", 1, "The delay, likewise"),
)
TRACKING_STATE = (
    *_MOTION,
    _ELBOW,
    *_TORQUES,
    Field("steady_load", 2, "The arctanh of the low-passed action that moved nothing"),
    *_BRAKING,
    Field("second_last_action", 2, "The one before"),
    Field("third_last_action", 2, "The one before that"),
    _ARRIVED,
)
HISTORY_STEP = Field(
    "history",
    4,
    "For each of `task.history` steps, the newest first: the actions, and those that would have "
    "accelerated the nominal arm alike",
)
LAB_STATE = (
    Field("joint_position", 2, "In rad"),
    Field("joint_velocity", 2, "In rad/s"),
    Field("tip_error", 2, "The tip less the goal, as x and y in the arm's plane, in m"),
)
STATES = {
    "adaptive": ADAPTIVE_STATE,
    "unguided": ADAPTIVE_STATE,
    "tracking": TRACKING_STATE,
    "lab": LAB_STATE,
}
"""What the actor sees in each layout. The context encoder's inputs follow it."""


def context_fields(settings: SetupSettings) -> tuple[Field, ...]:
    """The fields that follow the state."""
    if settings.observes_estimate:
        return ESTIMATE
    if settings.observation == "tracking":
        return (HISTORY_STEP._replace(size=HISTORY_STEP.size * settings.history),)
    return ()


def observation_fields(settings: SetupSettings) -> dict[str, slice]:
    """Each field's place along the last axis of an observation, under these `task` settings."""
    fields = STATES[settings.observation] + context_fields(settings)
    return {
        field.name: slice(start, start + field.size)
        for field, start in zip(fields, starts(fields), strict=True)
    }


def size_of(fields: Sequence[Field]) -> int:
    """How many values they hold."""
    return sum(field.size for field in fields)


def starts(fields: Sequence[Field]) -> Any:
    """Each field's first index, as a named tuple: numba compiles those to constants."""
    starts_type: Any = namedtuple("Starts", [field.name for field in fields])  # type: ignore[misc]
    return starts_type(*accumulate((field.size for field in fields[:-1]), initial=0))
