"""The actor, the twin critics and the context encoder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import layer_norm, silu

from sim2arm.control.network import Layers
from sim2arm.experiment.training import LearnerSettings

# The actor follows the critic's slope, which is smooth with SiLU and a staircase with ReLU.
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": silu,
    "relu": torch.relu_,
    "normed_silu": lambda hidden: silu(layer_norm(hidden, hidden.shape[-1:])),
}
_LAST_LAYER_SCALE = 0.1  # so that a new actor starts out gentle


@dataclass(frozen=True)
class Shapes:
    """The widths of a problem's arrays. An observation is a state followed by a history."""

    state: int
    history: int
    context: int  # the true parameters, which only a critic may see
    action: int
    bypass: np.ndarray | None = None  # (state, action): fixed weights around the actor's layers


class Mlp:
    """A perceptron with a linear output; `members` stacks several into one batched product.

    docs/training.md has its gain over torch.nn, which benchmarks/learner_parts.py measures.
    """

    def __init__(
        self,
        widths: Sequence[int],
        activation: Callable[[Tensor], Tensor],
        generator: torch.Generator,
        members: int | None = None,
    ) -> None:
        def uniform(rows: int, columns: int, fan_in: int) -> Tensor:
            shape = (rows, columns) if members is None else (members, rows, columns)
            unit = torch.rand(shape, generator=generator, device=generator.device)
            return (2 * unit - 1) / fan_in**0.5

        self.layers = [(uniform(n, m, n), uniform(1, m, n)) for n, m in pairwise(widths)]
        self.parameters = [tensor for layer in self.layers for tensor in layer]
        self.activation = activation
        self._affine = torch.addmm if members is None else torch.baddbmm

    def __call__(self, hidden: Tensor) -> Tensor:
        for weights, biases in self.layers[:-1]:
            hidden = self.activation(self._affine(biases, hidden, weights))
        weights, biases = self.layers[-1]
        if weights.shape[-1] == 1:  # a matrix product with one column is several times slower
            return (hidden * weights.mT).sum(dim=-1, keepdim=True) + biases
        return self._affine(biases, hidden, weights)

    def export(self) -> Layers:
        """Copies of the layers, in numpy."""
        return [(w.numpy(force=True).copy(), b[0].numpy(force=True).copy()) for w, b in self.layers]


def _tanh(hidden: Tensor) -> Tensor:
    """On AMD processors, torch's own takes ten times as long as its sigmoid."""
    return torch.sigmoid(2 * hidden) * 2 - 1


def _encoder(shapes: Shapes, settings: LearnerSettings, generator: torch.Generator) -> Mlp | None:
    """f in the paper: from the history h to the context vector z."""
    if not (shapes.history and settings.encoder):
        return None
    return Mlp((shapes.history, *settings.encoder), _tanh, generator)


class Actor:
    """From observations (batch, state + history) to `outputs` values each, before any tanh."""

    def __init__(
        self, shapes: Shapes, settings: LearnerSettings, generator: torch.Generator, outputs: int
    ) -> None:
        self.shapes = shapes
        self.encoder = _encoder(shapes, settings, generator)
        inputs = shapes.state + (settings.encoder[-1] if self.encoder else 0)
        self.head = Mlp((inputs, *settings.actor, outputs), torch.relu_, generator)
        self._bypass = None
        if shapes.bypass is not None:
            self._bypass = torch.zeros(shapes.state, outputs, device=generator.device)
            self._bypass[:, : shapes.action] = torch.from_numpy(shapes.bypass)
        for tensor in self.head.layers[-1] + (self.encoder.layers[-1] if self.encoder else ()):
            tensor.mul_(_LAST_LAYER_SCALE)
        self.parameters = self.head.parameters + (self.encoder.parameters if self.encoder else [])

    def __call__(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, and what `embed` gives."""
        state = observation[:, : self.shapes.state]
        embedding = self.embed(observation)
        output = self.head(torch.cat([state, embedding], dim=1) if self.encoder else state)
        return output if self._bypass is None else output.addmm_(state, self._bypass), embedding

    def embed(self, observation: Tensor) -> Tensor:
        """The vectors whose rarity BDR weighs: z, or without an encoder, h."""
        history = observation[:, self.shapes.state :] if self.shapes.history else observation
        return self.encoder(history) if self.encoder else history

    def export(self) -> tuple[Layers, Layers]:
        """The encoder's and the deterministic actor's layers, in numpy."""
        *hidden, (weights, biases) = self.head.export()
        last = weights[:, : self.shapes.action], biases[: self.shapes.action]
        return self.encoder.export() if self.encoder else [], [*hidden, last]


class TwinCritic:
    """Two Q functions, which may see the true parameters or have a context encoder."""

    def __init__(
        self, shapes: Shapes, settings: LearnerSettings, generator: torch.Generator
    ) -> None:
        self.shapes = shapes
        self.privileged = settings.critic_context in ("parameters", "parameters_alone")
        # The arm's history holds the commands that are still on their way to the motors.
        self._observed_width = shapes.state + shapes.history * (
            settings.critic_context == "parameters"
        )
        own_encoder = settings.critic_context == "encoder"
        self.encoder = _encoder(shapes, settings, generator) if own_encoder else None
        inputs = self._observed_width + shapes.action + (shapes.context if self.privileged else 0)
        inputs += settings.encoder[-1] if self.encoder else 0
        activation = _ACTIVATIONS[settings.critic_activation]
        self.heads = Mlp((inputs, *settings.critic, 1), activation, generator, members=2)
        self.parameters = self.heads.parameters + (self.encoder.parameters if self.encoder else [])

    def __call__(self, observation: Tensor, context: Tensor, action: Tensor) -> Tensor:
        """Both values, of shape (2, batch)."""
        inputs = self._inputs(observation, context, action)
        return self.heads(inputs.expand(2, -1, -1)).squeeze(2)

    def first(self, observation: Tensor, context: Tensor, action: Tensor) -> Tensor:
        """Q1 alone, of shape (batch,), with a gradient for the action only."""
        hidden = self._inputs(observation, context, action)
        for index, (weights, biases) in enumerate(self.heads.layers):
            hidden = self.heads.activation(hidden) if index else hidden
            hidden = torch.addmm(biases.detach()[0], hidden, weights.detach()[0])
        return hidden.squeeze(1)

    def _inputs(self, observation: Tensor, context: Tensor, action: Tensor) -> Tensor:
        parts = [observation[:, : self._observed_width], action]
        if self.privileged:
            parts.append(context)
        if self.encoder:
            parts.append(self.encoder(observation[:, self.shapes.state :]))
        return torch.cat(parts, dim=1)
