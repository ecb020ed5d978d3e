"""A contextual task, and how an agent meets it."""

from itertools import pairwise
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sim2arm.errors import unknown_name
from sim2arm.settings import AnyCase, NonNegative, Positive, Range, Settings

SHIPPED_PARAMETERS = {
    "pendulum": ("mass", "length"),
    "walker": ("gravity", "friction"),
    "navigation": ("mass", "inertia"),
}
MAX_DOMAINS = 1000

Values = Annotated[
    tuple[float, ...],
    BeforeValidator(lambda values: values if isinstance(values, list | tuple) else [values]),
    Field(min_length=1),
    AfterValidator(lambda values: tuple(sorted(values))),
]


class Interface(Settings):
    """What the agent sees, does and is paid. Reported returns are always the task's own."""

    history: Annotated[int, Field(ge=0, le=100)] = 5
    """Past steps that the context encoder sees."""
    features: Annotated[Literal["changes", "raw"], AnyCase] = "changes"
    """`raw` is the paper's: past observations and actions. `changes` divides each observation by
    its size under random actions, and keeps how it changed after each action."""
    action_repeat: Annotated[int, Field(ge=1, le=1000)] = 1
    """Steps of the task for each decision."""
    action_curve: Annotated[float, Field(ge=0, le=20)] = 0.0
    """Above 0, actions are on a logarithmic scale of this many e-foldings."""
    action_scale: tuple[Annotated[float, Field(gt=0, le=1)], ...] = ()
    """The share of each action's range that the agent uses. Default: all of it."""
    reward_scale: Positive = 1.0
    """A factor on the training reward. Bounded rewards, and returns within 10, train best."""
    cost_weight: NonNegative = 0.0
    """What a unit of cost takes from the training reward."""
    training_steps: Annotated[int, Field(ge=1, le=10**6)] | None = None
    """Cuts training episodes short. Default: the task's own length."""


class TaskSettings(Settings):
    """A task and its domains."""

    task: Annotated[str, Field(min_length=1, max_length=200)]
    """`pendulum`, `walker`, `navigation`, or the id of a Gymnasium environment."""
    domains: Annotated[dict[str, Values], Field(min_length=1, max_length=6)]
    """The values of each parameter. Every combination is a domain, for training and for testing."""
    unseen: dict[str, Values] = Field(default_factory=dict)
    """Other values of the same parameters, for testing alone."""
    nominal: dict[str, float] = Field(default_factory=dict)
    """The domain where `adr` starts and `none` stays. Default: each parameter's middle value."""
    adr_returns: Range | None = None
    """`adr` narrows a range where training episodes return less than the first of these, and
    widens it where they return more than the second."""
    interface: Interface = Field(default_factory=Interface)

    @model_validator(mode="before")
    @classmethod
    def _shipped_task_in_any_case(cls, data: object) -> object:
        if isinstance(data, dict) and str(data.get("task")).lower() in SHIPPED_PARAMETERS:
            return data | {"task": data["task"].lower()}
        return data

    @model_validator(mode="after")
    def _check_domains(self) -> "TaskSettings":
        if ":" in self.task:
            raise ValueError(
                f"task {self.task!r} would import a module, and a study file runs no code: "
                "give the bare id, and pass the file that registers it with --import"
            )
        names = SHIPPED_PARAMETERS.get(self.task, tuple(self.domains))
        for name in (*self.domains, *self.unseen, *self.nominal):
            if name not in names:
                raise ValueError(unknown_name("parameter", name, names))
        for section, grid in (("domains", self.domains), ("unseen", self.unseen)):
            size = 1
            for name in names if grid else ():
                if name not in grid:
                    raise ValueError(f"{section} gives no values for {name}")
                for value, following in pairwise(grid[name]):
                    if value == following:  # as decimal commas do
                        raise ValueError(f"{section}.{name} lists {value:g} twice")
                if self.task in SHIPPED_PARAMETERS and grid[name][0] <= 0:
                    raise ValueError(f"{section}.{name} must be above 0, not {grid[name][0]:g}")
                size *= len(grid[name])
            if size > MAX_DOMAINS:
                raise ValueError(f"{section} has {size:,} combinations; the limit is {MAX_DOMAINS}")
        for name, value in self.nominal.items():
            if value not in self.domains[name]:
                raise ValueError(f"nominal.{name} is {value:g}, which domains.{name} does not list")
        return self
