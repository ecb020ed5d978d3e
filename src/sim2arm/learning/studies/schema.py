"""A study file."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, model_validator

from sim2arm.envs.contextual.settings import TaskSettings
from sim2arm.experiment import Experiment
from sim2arm.experiment.training import (
    Count,
    CriticContext,
    LearnerName,
    LearnerSettings,
    PositiveCount,
    TrainSettings,
)
from sim2arm.settings import AnyCase, NonNegative, Positive, Range, Settings

Method = Annotated[Literal["udr", "adr", "bdr", "none", "specialist"], AnyCase]
Methods = Annotated[
    tuple[Method, ...],
    BeforeValidator(
        lambda names: names.replace(",", " ").split() if isinstance(names, str) else names
    ),
]
Seeds = Annotated[int, Field(ge=1, le=1000)]
EpisodeCount = Annotated[int, Field(ge=1, le=10_000)]
CurvePoints = Annotated[int, Field(ge=0, le=1000)]
ARM_METHODS = ("none", "udr", "adr", "bdr")


class StudyLearner(LearnerSettings):
    """The learner's settings, with defaults for a task that no teacher starts off."""

    algorithm: Annotated[LearnerName, AnyCase] = "td3"
    """The learner."""
    updates: Count = 20_000
    critic_context: CriticContext = "parameters_alone"
    context_loss: NonNegative = 0.3
    environments: Annotated[int, Field(ge=1, le=65_536)] = 50
    round_updates: PositiveCount = 100
    random_steps: Count = 10_000
    gamma: Annotated[float, Field(ge=0, lt=1)] = 0.98
    critic_rate: Positive = 5e-3
    exploration: Range = (0.05, 0.4)
    target_noise: NonNegative = 0.05


class ContextualRunSettings(TaskSettings):
    """All that decides the result of one run on a task with a grid of domains."""

    train: StudyLearner = Field(default_factory=StudyLearner)
    episodes: EpisodeCount = 100
    """Test episodes in each domain, of the policy as training leaves it."""
    unseen_episodes: EpisodeCount = 100
    """The same in each unseen domain."""
    curve_points: CurvePoints = 10
    """Tests along the way, for the learning curve."""
    curve_episodes: EpisodeCount = 4
    """Episodes in each domain at each of them."""

    @model_validator(mode="after")
    def _check_adr(self) -> "ContextualRunSettings":
        if self.train.method == "adr" and self.adr_returns is None:
            raise ValueError("adr needs adr_returns: [a poor return, a good return]")
        return self

    def with_train(self, **changes: Any) -> "ContextualRunSettings":
        """A copy with other values of these keys of `train`."""
        return self.model_copy(update={"train": self.train.model_copy(update=changes)})


class ArmRunSettings(Settings):
    """All that decides the result of one run of an arm's experiment."""

    experiment: Experiment
    episodes: Annotated[int, Field(ge=1, le=1000)] = 100
    curve_points: CurvePoints = 10
    curve_episodes: Annotated[int, Field(ge=1, le=1000)] = 4

    @model_validator(mode="after")
    def _check_learner(self) -> "ArmRunSettings":
        if self.train.algorithm not in get_args(LearnerName):
            raise ValueError(
                f"train.algorithm is {self.train.algorithm}, and a study compares learners: use "
                f"{' or '.join(get_args(LearnerName))}. `evaluate` has the classical baselines"
            )
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the loaded task: a worker imports a user's code only once it has the job."""
        return ArmRunSettings.model_validate, (self.model_dump(mode="json"),)

    @property
    def train(self) -> TrainSettings:
        """The experiment's."""
        return self.experiment.train

    def with_train(self, **changes: Any) -> "ArmRunSettings":
        """A copy with other values of these keys of `train`."""
        train = self.train.model_copy(update=changes)
        experiment = self.experiment.model_copy(update={"train": train})
        return self.model_copy(update={"experiment": experiment})


RunSettings = ContextualRunSettings | ArmRunSettings


class Variant(Settings):
    """Other settings to try."""

    name: Annotated[
        str, AnyCase, Field(pattern=r"^[a-z0-9][a-z0-9_.=+-]{0,39}$", coerce_numbers_to_str=True)
    ]
    """Letters, digits and `_.=+-`. Its rows are named `method/name`."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Values to lay over the study's, by dotted or nested keys."""
    methods: Methods | None = None
    """The methods to try it with. Default: the study's."""
    seeds: Seeds | None = None
    """Its number of seeds. Default: the study's."""


class Design(Settings):
    """The keys of a study file that say which runs it has."""

    methods: Methods = ("udr", "bdr")
    """Each is a row of the tables. Default: `[udr, bdr]`; for an arm, `[none, udr, adr, bdr]`."""
    seeds: Seeds = 3
    """Runs in each row."""
    noise_floor: bool = True
    """Also run `udr` on as many other seeds, to show how far a method differs from itself."""
    variants: tuple[Variant, ...] = ()
    """Other settings to try, which add rows."""
    published: dict[str, dict[str, float]] = Field(default_factory=dict)
    """Someone's figures to print beside ours, such as `{bdr: {mean: 885, cost_mean: 56}}`."""
