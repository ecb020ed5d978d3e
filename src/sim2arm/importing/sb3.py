"""The deterministic actor of a Stable-Baselines3 `.zip`.

Beside each pickle in `data`, SB3 writes the object's attributes as text. That text and the tensors'
names say what the actor is. Whatever they leave open is refused.
"""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sim2arm.control.computation import Step
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.importing import activations
from sim2arm.importing.sb3_spaces import check_raw_observations, check_spaces
from sim2arm.importing.torch_weights import TorchWeights
from sim2arm.importing.tracing import Trace
from sim2arm.importing.zip_members import ZipMembers

_TO_ONNX = "Export its actor to ONNX, and import that"


class _Architecture(NamedTuple):
    hidden: str  # the torch.nn.Sequential of linear layers and activations
    output: str | None  # the last layer, unless it is in there too
    activation: str  # the default
    unused: str  # a pattern for the tensors that a deterministic action does not need


# By the policy's module and class. A2C shares PPO's, and DDPG TD3's.
_ARCHITECTURES = {
    "stable_baselines3.common.policies.ActorCriticPolicy": _Architecture(
        "mlp_extractor.policy_net", "action_net", "Tanh", r"log_std|(mlp_extractor\.)?value_net\..*"
    ),
    "stable_baselines3.sac.policies.SACPolicy": _Architecture(
        "actor.latent_pi", "actor.mu", "ReLU", r"(actor\.log_std|critic).*"
    ),
    "stable_baselines3.td3.policies.TD3Policy": _Architecture(
        "actor.mu", None, "ReLU", r"(actor_target|critic).*"
    ),
}
_ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "ELU": activations.elu,
    "GELU": activations.gelu,
    "LeakyReLU": activations.leaky_relu,
    "Mish": activations.mish,
    "ReLU": activations.relu,
    "SELU": activations.selu,
    "SiLU": activations.silu,
    "Sigmoid": activations.sigmoid,
    "Softplus": activations.softplus,
    "Softsign": activations.softsign,
    "Tanh": np.tanh,
}
_FLATTEN = "<class 'stable_baselines3.common.torch_layers.FlattenExtractor'>"
# The keys of `policy_kwargs` that are followed here, or that do not bear on a deterministic action.
_OPTIONS = {
    *(":type:", ":serialized:", "activation_fn", "clip_mean", "features_extractor_class"),
    *("features_extractor_kwargs", "full_std", "log_std_init", "n_critics", "net_arch"),
    *("normalize_images", "optimizer_class", "optimizer_kwargs", "ortho_init"),
    *("share_features_extractor", "squash_output", "use_expln", "use_sde"),
}
_CLIP_MEAN = 2.0  # SAC's default with gSDE


def read_sb3(
    content: bytes, max_bytes: int, experiment: Experiment, is_raw: bool
) -> tuple[list[Step], dict[str, str]]:
    """The steps of `model.predict(observation, deterministic=True)`, up to its clipping, and notes.

    `is_raw` is the user's word that no wrapper changed the observations, if the file cannot tell.
    """
    members = ZipMembers(content, max_bytes)
    if not {"data", "policy.pth"} <= set(members.names):
        raise InputError("it is a zip file, but not one that Stable-Baselines3's `save` wrote")
    data = json.loads(members.read("data"))
    architecture = _architecture(data["policy_class"])
    options = data["policy_kwargs"]
    _check_options(options)
    activation = _activation(options.get("activation_fn"), architecture.activation)
    size = check_spaces(data, experiment)
    weights = TorchWeights(members.read("policy.pth"), max_bytes)
    is_off_policy = architecture.output != "action_net"
    assumed = check_raw_observations(data, experiment, is_raw, is_off_policy)

    is_sac = architecture.output == "actor.mu"
    clip_mean = options.get("clip_mean", _CLIP_MEAN) if is_sac and options.get("use_sde") else 0
    layers = _layer_names(set(weights.names), architecture, is_output_wrapped=clip_mean > 0)
    trace = Trace((size,))
    value: Any = trace.observation
    for layer in layers:
        value = value @ weights.read(f"{layer}.weight").T + weights.read(f"{layer}.bias")
        if layer != layers[-1]:
            value = activation(value)
    if clip_mean > 0:
        value = activations.clip(value, -clip_mean, clip_mean)
    is_squashed = is_off_policy or options.get("squash_output")
    steps = trace.steps_to(np.tanh(value) if is_squashed else value)
    return steps, {"assumed": assumed} if assumed else {}


def _architecture(policy_class: dict[str, Any]) -> _Architecture:
    """A subclass has its own module, and may compute anything."""
    module = policy_class.get("__module__")
    match = re.match(r"<function (\w+)\.__init__ ", policy_class.get("__init__", ""))
    name = f"{module}.{match[1]}" if match else f"a class of {module}"
    if name not in _ARCHITECTURES:
        raise InputError(
            f"its policy is {name:.100}, and not the MlpPolicy of PPO, A2C, SAC, TD3 or DDPG. "
            f"{_TO_ONNX}"
        )
    return _ARCHITECTURES[name]


def _check_options(options: dict[str, Any]) -> None:
    extractor = options.get("features_extractor_class", _FLATTEN)
    if extractor != _FLATTEN:
        raise InputError(f"it has the custom features extractor {extractor:.100}. {_TO_ONNX}")
    if unknown := sorted(options.keys() - _OPTIONS):
        raise InputError(f"its policy_kwargs has the unknown key {unknown[0]!r:.60}. {_TO_ONNX}")
    for key in ("squash_output", "use_sde"):
        if isinstance(options.get(key), str):  # the text of a pickled value, such as numpy's False
            raise InputError(f"its policy_kwargs' {key} is not a plain True or False. {_TO_ONNX}")


def _activation(text: str | None, default: str) -> Callable[[Any], Any]:
    if text is None:
        return _ACTIVATIONS[default]
    match = re.fullmatch(r"<class 'torch\.nn\.modules\.activation\.(\w+)'>", text)
    if not (match and match[1] in _ACTIVATIONS):
        raise InputError(
            f"its activation_fn is {text:.100}, and not one of torch.nn's "
            f"{', '.join(_ACTIVATIONS)}. {_TO_ONNX}"
        )
    return _ACTIVATIONS[match[1]]


def _layer_names(
    tensors: set[str], architecture: _Architecture, is_output_wrapped: bool
) -> list[str]:
    """The actor's linear layers in their order, which must account for all of its tensors."""
    layers: list[str] = []
    while f"{architecture.hidden}.{2 * len(layers)}.weight" in tensors:
        layers.append(f"{architecture.hidden}.{2 * len(layers)}")
    if architecture.output:
        layers.append(architecture.output + ".0" * is_output_wrapped)
    expected = {f"{layer}.{part}" for layer in layers for part in ("weight", "bias")}
    found = {name for name in tensors if not re.fullmatch(architecture.unused, name)}
    if odd := sorted(found ^ expected):
        has = "has" if odd[0] in found else "lacks"
        raise InputError(f"its actor {has} the tensor {odd[0]!r:.80}, unlike an MLP. {_TO_ONNX}")
    return layers
