"""Adam on a network's parameters as one vector.

docs/training.md has its gain over torch.optim, which benchmarks/learner_parts.py measures.
"""

import torch
from torch import Tensor

_BETA1 = 0.9
_BETA2 = 0.999
_EPSILON = 1e-8


def gather(parameters: list[Tensor]) -> Tensor:
    """Move `parameters` into one vector, of which they become views, and return it."""
    vector = torch.cat([parameter.detach().reshape(-1) for parameter in parameters])
    for parameter, part in zip(
        parameters, vector.split([p.numel() for p in parameters]), strict=True
    ):
        parameter.data = part.view_as(parameter)
    return vector


class Adam:
    """Minimizes losses over `parameters`, which `vector` holds."""

    def __init__(self, parameters: list[Tensor], rate: float) -> None:
        self.vector = gather(parameters)
        self.parameters = [parameter.requires_grad_() for parameter in parameters]
        self.rate = rate
        self.gradient = torch.zeros_like(self.vector)
        self._first_moment = torch.zeros_like(self.vector)
        self._second_moment = torch.zeros_like(self.vector)
        self._steps = torch.zeros((), dtype=torch.int64)

    def minimize(self, loss: Tensor) -> None:
        """Take one step down the gradient of the scalar `loss`."""
        gradients = torch.autograd.grad(loss, self.parameters)
        gradient = torch.cat([part.reshape(-1) for part in gradients], out=self.gradient)
        steps = int(self._steps.add_(1))
        self._first_moment.lerp_(gradient, 1 - _BETA1)
        self._second_moment.mul_(_BETA2).addcmul_(gradient, gradient, value=1 - _BETA2)
        correction = (1 - _BETA2**steps) ** 0.5
        scale = self._second_moment.sqrt().add_(_EPSILON * correction)
        self.vector.addcdiv_(
            self._first_moment, scale, value=-self.rate * correction / (1 - _BETA1**steps)
        )

    def restart(self) -> None:
        """Forget the moments, before a loss of another scale."""
        for tensor in (self._first_moment, self._second_moment, self._steps):
            tensor.zero_()

    def state(self, name: str) -> dict[str, Tensor]:
        """The live tensors that a checkpoint saves and restores."""
        tensors = {
            "vector": self.vector,
            "mean": self._first_moment,
            "square": self._second_moment,
            "steps": self._steps,
        }
        return {f"{name}.{key}": tensor for key, tensor in tensors.items()}
