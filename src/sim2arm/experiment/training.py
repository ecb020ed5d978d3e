"""The `train` section of an experiment."""

from typing import Annotated, Literal

from pydantic import Field

from sim2arm.randomization.bdr import BdrSettings
from sim2arm.settings import AnyCase, Fraction, NonNegative, Positive, Range, Settings
from sim2arm.tasks.reward import RewardWeights

Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=1024)], ...], Field(max_length=6)]
Count = Annotated[int, Field(ge=0, le=10**9)]
PositiveCount = Annotated[int, Field(ge=1, le=10**9)]


class TrainSettings(Settings):
    """How a policy is learned."""

    algorithm: Annotated[Literal["td3", "sac", "pd", "computed_torque"], AnyCase] = "td3"
    method: Annotated[Literal["bdr", "udr", "adr", "none"], AnyCase] = "bdr"
    corner_share: Fraction = 0.5
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    device: Annotated[str, AnyCase, Field(pattern=r"^(cpu|cuda(:[0-9])?)$")] = "cpu"
    updates: Count = 28_000
    warm_start: Count = 600
    critic_warm_up: Count = 1000
    validate_from: Count = 0
    validate_every: PositiveCount = 2000

    actor: Widths = (64, 64)
    critic: Widths = (64, 64)
    encoder: Widths = (32, 8)
    critic_activation: Annotated[Literal["silu", "relu"], AnyCase] = "silu"
    critic_context: Annotated[Literal["parameters", "encoder", "none"], AnyCase] = "parameters"

    environments: Annotated[int, Field(ge=1, le=65_536)] = 256
    round_steps: Annotated[int, Field(ge=1, le=1000)] = 25
    round_updates: PositiveCount = 50
    random_steps: Count = 0
    buffer: Annotated[int, Field(ge=1, le=10_000_000)] = 400_000
    batch: Annotated[int, Field(ge=2, le=65_536)] = 256
    return_steps: Annotated[int, Field(ge=1, le=100)] = 3
    gamma: Annotated[float, Field(ge=0, lt=1)] = 0.97
    tau: Annotated[float, Field(gt=0, le=1)] = 0.05
    actor_rate: Positive = 1e-3
    critic_rate: Positive = 1e-2
    decay_updates: PositiveCount | None = None
    final_rate: Fraction = 0.02
    exploration: Range = (0.02, 0.2)
    policy_delay: Annotated[int, Field(ge=1, le=100)] = 2
    target_noise: NonNegative = 0.02
    target_noise_clip: NonNegative = 0.5
    hold_penalty: NonNegative = 6.0
    hold_ramp: Count = 0
    saturation_penalty: NonNegative = 0.001
    reward: RewardWeights = Field(default_factory=RewardWeights)
    temperature: Positive = 0.01
    bdr: BdrSettings = Field(default_factory=BdrSettings)
