"""What the arm's actor pays beside its critic's value, because no critic resolves it well."""

from torch import Tensor

from sim2arm.control.observation import ARRIVED, LOAD
from sim2arm.experiment.training import TrainSettings


def actor_penalty(settings: TrainSettings, observation: Tensor, output: Tensor) -> Tensor:
    """A cost (batch,) for tracking observations and the actor's outputs before their tanh.

    At the goal, any torque beyond the steady load is sensor noise passed on to the motor. And an
    output deep in tanh's saturation gets no gradient to leave by.
    """
    excess = output.tanh() - observation[:, LOAD : LOAD + 2].tanh()
    hold = settings.hold_penalty * observation[:, ARRIVED : ARRIVED + 1] ** 2
    return (
        (hold * excess * excess).addcmul(output, output, value=settings.saturation_penalty).sum(1)
    )
