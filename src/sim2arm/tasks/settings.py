"""The `task` and `gate` sections of an experiment."""

import math
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from sim2arm.settings import AnyCase, Fraction, Name, Positive, Range, Settings

_HALF_TURN = (-math.pi / 2, math.pi / 2)


class SetupSettings(Settings):
    """The keys that every task has. Lengths left out scale with the arm's reach."""

    kind: Name
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """The settings of a task of your own."""
    gripper: bool = False
    """Whether a task of your own works a gripper, which holds the payload."""
    rate: Annotated[float, Field(ge=1, le=2000)] = 50.0
    """The control rate, in Hz."""
    steps: Annotated[int, Field(ge=2, le=100_000)] = 200
    """Control periods for a move. An episode has one for each of its waypoints."""
    substeps: Annotated[int, Field(ge=1, le=1000)] | None = None
    """Physics steps in a control period. Default: 5, or as many as stability needs."""
    tolerance: Positive | None = None
    """How near the goal the tip must stay, in m. Default: 1% of the reach."""
    hold_time: Positive = 0.5
    """For how long, in s, at the end of the episode."""
    start: tuple[Range, Range] = (_HALF_TURN, _HALF_TURN)
    """A range of start angles for each joint, in rad."""
    goal_radius: Range | None = None
    """From the first axis, in m. Default: 30% to 90% of the reachable ring."""
    goal_bearing: Range = _HALF_TURN
    """In rad in the arm's plane, from the first link's direction at zero."""
    goal: tuple[float, float, float] | None = None
    """One fixed goal, xyz in the URDF's root frame."""
    holding_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Goals that take more of the torque limit than this to hold are refused."""
    speed_share: Annotated[float, Field(gt=0, le=0.85)] | None = None
    """The share of the speed limits that the [limit filter](adaptation.md#the-limit-filter) allows.
    A policy keeps the one that it was trained with. Default: 0.85; with a gripper, 0.65."""
    stop_distance: Positive | None = None
    """If set, coming this near (m) ends the episode as a success."""
    torque_scale: tuple[Positive, Positive] | None = None
    """N m for an action of 1, on top of the holding torque. Default: the torque limit."""
    observation: Annotated[Literal["adaptive", "unguided", "tracking", "lab"], AnyCase] = "adaptive"
    """[What a learned policy sees](training.md#what-the-policy-sees)."""
    history: Annotated[int, Field(ge=1, le=64)] = 8
    """Steps that the context encoder sees, in the `tracking` observation."""
    reward: Annotated[Literal["shaped", "quadratic"], AnyCase] = "shaped"
    """`quadratic` trains on the reported reward."""

    @property
    def observes_estimate(self) -> bool:
        """Whether the observation is of the estimated arm, and not of the raw readings."""
        return self.observation in ("adaptive", "unguided")


class GateSettings(Settings):
    """What a policy must show before it is tried on a real arm."""

    success_rate: Fraction = 0.95
    """The lower end of Wilson's interval must reach it: 197 of 200 episodes, or 964 of 1,000."""
    chatter: Positive = 0.05
    """The most for each joint, as a share of its torque limit."""
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.95
    """Of that interval, and of the others in a report."""
