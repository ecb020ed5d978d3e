"""The `train` section of an experiment."""

from typing import Annotated, Literal

from pydantic import Field

from sim2arm.randomization.bdr import BdrSettings
from sim2arm.settings import AnyCase, Fraction, NonNegative, Positive, Range, Settings
from sim2arm.tasks.reward import RewardWeights

Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=1024)], ...], Field(max_length=6)]
Count = Annotated[int, Field(ge=0, le=10**9)]
PositiveCount = Annotated[int, Field(ge=1, le=10**9)]
LearnerName = Literal["td3", "sac"]  # each has its class in learning.learner.AGENTS
CriticContext = Annotated[Literal["parameters", "parameters_alone", "encoder", "none"], AnyCase]


class LearnerSettings(Settings):
    """How a policy is learned, on the arm or on any other task."""

    algorithm: str = "td3"
    method: Annotated[Literal["bdr", "udr", "adr", "none"], AnyCase] = "bdr"
    """The [randomization method](training.md#randomization-methods)."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """It fixes a run exactly, on one machine."""
    device: Annotated[str, AnyCase, Field(pattern=r"^(cpu|cuda(:[0-9])?)$")] = "cpu"
    """`cpu` is the tuned path. **`cuda` has never been run.**"""
    matmul_precision: Annotated[Literal["highest", "medium"], AnyCase] = "highest"
    """Torch's. `medium` is faster from widths of 128 on, and may round products to bfloat16."""
    updates: Count = 28_000
    """The budget, in updates of the critics."""

    actor: Widths = (64, 64)
    """Hidden widths."""
    critic: Widths = (64, 64)
    """Hidden widths."""
    encoder: Widths = (32, 8)
    """Widths, the last being z's; `[]` for none."""
    critic_activation: Annotated[Literal["silu", "normed_silu", "relu"], AnyCase] = "silu"
    """Of the critics' hidden layers."""
    critic_context: CriticContext = "parameters"
    """The critics see the history and the true `parameters`, the `parameters_alone`, or the
    history through an `encoder` of their own."""
    context_loss: NonNegative = 0.0
    """The actor's charge for the first values of z missing the true parameters."""

    environments: Annotated[int, Field(ge=1, le=65_536)] = 256
    """Environments that are simulated side by side."""
    round_steps: Annotated[int, Field(ge=1, le=1000)] = 25
    """Steps of every environment in a round."""
    round_updates: PositiveCount = 50
    """Updates after each round's steps."""
    random_steps: Count = 0
    """Random actions before the first update."""
    buffer: Annotated[int, Field(ge=1, le=10_000_000)] = 400_000
    """The replay buffer's size, in transitions."""
    batch: Annotated[int, Field(ge=2, le=65_536)] = 256
    """Transitions in an update."""
    return_steps: Annotated[int, Field(ge=1, le=100)] = 3
    """The n of n-step returns."""
    gamma: Annotated[float, Field(ge=0, lt=1)] = 0.97
    """The discount."""
    tau: Annotated[float, Field(gt=0, le=1)] = 0.05
    """The target networks' rate."""
    actor_rate: Positive = 1e-3
    """Adam's learning rate for the actor."""
    critic_rate: Positive = 1e-2
    """Adam's learning rate for the critics."""
    decay_updates: PositiveCount | None = None
    """The learning rates fall linearly over this many updates. Default: `updates`."""
    final_rate: Fraction = 0.02
    """The share that they fall to."""
    exploration: Range = (0.02, 0.2)
    """TD3's action noise, from the calmest environment to the wildest."""
    policy_delay: Annotated[int, Field(ge=1, le=100)] = 2
    """TD3's updates of the critics for each of the actor."""
    target_noise: NonNegative = 0.02
    """TD3's noise on the target action."""
    target_noise_clip: NonNegative = 0.5
    """The most of that noise."""
    saturation_penalty: NonNegative = 0.001
    """The actor's charge for its squared output, before tanh. The `lab` observation has none."""
    temperature: Positive = 0.01
    """SAC's first entropy weight, which it then learns."""
    bdr: BdrSettings = Field(default_factory=BdrSettings)

    def check_trainable(self) -> None:
        """Raise an InputError if training would have to ignore a stored setting."""
        if self.method == "bdr":
            self.bdr.check_trainable()


class TrainSettings(LearnerSettings):
    """How an arm's policy is learned."""

    updates: Count = 15_000
    """The budget, in updates of the critics."""
    algorithm: Annotated[Literal[LearnerName, "pd", "computed_torque", "adaptive"], AnyCase] = "td3"
    """A learner, or a classical baseline whose gains are searched for."""
    corner_share: Fraction = 0.5
    """Of episodes with every parameter at one end of its range. `adr` draws none."""
    episode_share: Annotated[float, Field(gt=0, le=100)] = 0.3
    """A training episode's length, over `task.steps`. Short ones are mostly motion."""
    warm_start: Count = 600
    """Imitation steps; 0 learns from scratch."""
    critic_warm_up: Count = 1000
    """Updates after a warm start in which the actor stays as it is."""
    validate_from: Count = 0
    """Updates before the learner's first validation."""
    validate_every: PositiveCount = 5000
    """Updates between validations and checkpoints."""
    hold_penalty: NonNegative = 6.0
    """The actor's charge for torque beyond the load while on the goal."""
    hold_ramp: Count = 0
    """The updates over which that charge comes in."""
    change_penalty: NonNegative = 0.06
    """The actor's charge for its action's squared change from one period to the next."""
    reward: RewardWeights = Field(default_factory=RewardWeights)
