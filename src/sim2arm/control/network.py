"""A learned actor and its context encoder, run in numpy."""

from typing import Any

import numpy as np

from sim2arm.control import observation
from sim2arm.control.learned import LearnedPolicy, stored_normaliser
from sim2arm.control.observation import STATE_SIZES, Normaliser
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment

Layers = list[tuple[np.ndarray, np.ndarray]]
"""Each layer's weights (inputs, outputs) and biases (outputs,)."""


def forward(
    encoder: Layers, actor: Layers, inputs: np.ndarray, state_size: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """actor([state, z]) before any tanh, and z = encoder(history), for inputs [state, history].

    Between layers, the actor has ReLU and the encoder tanh.
    """
    hidden = inputs[..., :state_size]
    context = None
    if encoder:
        context = inputs[..., state_size:]
        for weights, biases in encoder[:-1]:
            context = np.tanh(context.dot(weights) + biases)
        weights, biases = encoder[-1]
        context = context.dot(weights) + biases
        hidden = np.concatenate([hidden, context], axis=-1)
    for weights, biases in actor[:-1]:
        hidden = hidden.dot(weights)
        hidden += biases
        np.maximum(hidden, 0.0, out=hidden)
    weights, biases = actor[-1]
    return hidden.dot(weights) + biases, context


def layer_arrays(encoder: Layers, actor: Layers) -> dict[str, np.ndarray]:
    """The layers under the names that files give them."""
    return {
        f"{name}.{index}.{part}": array.astype(np.float32)
        for name, layers in (("encoder", encoder), ("actor", actor))
        for index, layer in enumerate(layers)
        for part, array in zip(("weights", "biases"), layer, strict=True)
    }


def stored_layers(arrays: dict[str, np.ndarray]) -> tuple[Layers, Layers]:
    """The encoder and the actor among a file's arrays."""

    def layers(name: str) -> Layers:
        count = sum(key.startswith(f"{name}.") for key in arrays) // 2
        return [(arrays[f"{name}.{i}.weights"], arrays[f"{name}.{i}.biases"]) for i in range(count)]

    if not layers("actor"):
        raise InputError("it holds no actor")
    return layers("encoder"), layers("actor")


class NetworkPolicy(LearnedPolicy):
    """action = tanh(actor([state, encoder(history)]) + state @ bypass).

    It computes in float64, so that one arm and a batch give the same torques.
    """

    kind = "network"

    def __init__(
        self,
        experiment: Experiment,
        encoder: Layers,
        actor: Layers,
        normaliser: Normaliser | None = None,
    ) -> None:
        super().__init__(experiment, normaliser)
        self.encoder, self.actor = (
            [(np.array(w, float, order="C"), np.array(b, float)) for w, b in layers]
            for layers in (encoder, actor)
        )
        self.bypass = observation.bypass(self.setup).astype(float)
        self._state_size = STATE_SIZES[self.layout]

    def action(self, inputs: np.ndarray) -> np.ndarray:
        output, _ = forward(self.encoder, self.actor, inputs, self._state_size)
        return np.tanh(output + inputs[..., : self._state_size].dot(self.bypass))

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        """The context encoder's output z (..., its last width), for the same observations."""
        _, context = forward(self.encoder, self.actor, inputs, self._state_size)
        assert context is not None
        return context

    def contents(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return self._observation_settings(), layer_arrays(self.encoder, self.actor)

    @classmethod
    def from_contents(
        cls, experiment: Experiment, settings: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> "NetworkPolicy":
        return cls(experiment, *stored_layers(arrays), stored_normaliser(settings))
