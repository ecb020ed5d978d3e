"""What an actor pays beside its critic's value, because no critic resolves it well."""

from torch import Tensor

from sim2arm.control.observation import HOLD_SLOTS
from sim2arm.experiment.training import LearnerSettings, TrainSettings


def saturation_penalty(
    settings: LearnerSettings, observation: Tensor, output: Tensor, updates: int
) -> Tensor:
    """A cost (batch,) for the actor's outputs (batch, actions) before their tanh."""
    return _with_saturation(settings, output.new_zeros(()), output).sum(1)


def arm_penalty(
    settings: TrainSettings, layout: str, observation: Tensor, output: Tensor, updates: int
) -> Tensor:
    """A cost (batch,) for observations in `layout` and the actor's outputs before their tanh.

    At the goal, any torque beyond the holding action is sensor noise passed on to the motor. A
    torque that jitters costs little time, but excites a real arm.
    """
    slots = HOLD_SLOTS[layout]
    action = output.tanh()
    excess = action - observation[:, slots.holding : slots.holding + 2].tanh()
    change = action - observation[:, slots.last_action : slots.last_action + 2]
    # It comes in gradually, or a new actor would learn to stand still before it learns to arrive.
    weight = settings.hold_penalty * min(1.0, (updates + 1) / (settings.hold_ramp + 1)) ** 2
    hold = weight * observation[:, slots.arrived : slots.arrived + 1] ** 2
    costs = _with_saturation(settings, hold * excess * excess, output)
    return costs.addcmul(change, change, value=settings.change_penalty).sum(1)


def _with_saturation(settings: LearnerSettings, costs: Tensor, output: Tensor) -> Tensor:
    """An output deep in tanh's saturation gets no gradient to leave by."""
    return costs.addcmul(output, output, value=settings.saturation_penalty)
