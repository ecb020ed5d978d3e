"""The `task` and `gate` sections of an experiment."""

import math
from typing import Annotated, Literal

from pydantic import Field

from sim2arm.settings import AnyCase, Fraction, Positive, Range, Settings

_HALF_TURN = (-math.pi / 2, math.pi / 2)


class TaskSettings(Settings):
    """Reach a goal and hold it. Lengths left out scale with the arm's reach."""

    rate: Annotated[float, Field(ge=1, le=2000)] = 50.0
    steps: Annotated[int, Field(ge=2, le=100_000)] = 200
    substeps: Annotated[int, Field(ge=1, le=1000)] | None = None
    tolerance: Positive | None = None
    hold_time: Positive = 0.5
    start: tuple[Range, Range] = (_HALF_TURN, _HALF_TURN)
    goal_radius: Range | None = None
    goal_bearing: Range = _HALF_TURN
    goal: tuple[float, float, float] | None = None
    holding_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    stop_distance: Positive | None = None
    torque_scale: tuple[Positive, Positive] | None = None
    observation: Annotated[Literal["tracking", "lab"], AnyCase] = "tracking"
    history: Annotated[int, Field(ge=1, le=64)] = 8
    reward: Annotated[Literal["shaped", "quadratic"], AnyCase] = "shaped"


class GateSettings(Settings):
    """What a policy must show before it is tried on a real arm."""

    success_rate: Fraction = 0.95
    chatter: Positive = 0.05
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.95
