"""Whether a Stable-Baselines3 model met the environment's own observations and actions.

A `.zip` holds neither VecNormalize's statistics nor its `norm_obs`. But it holds the last
observations that the model was given, and raw ones obey relations that any scaling breaks.
"""

import base64
import pickletools
from typing import Any

import numpy as np

from sim2arm.arm.kinematics import planar_tip
from sim2arm.control import observation
from sim2arm.control.fields import observation_fields
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.importing.sizes import check_observation_size

_ROUNDING = 1e-4  # well above float32's
_WITH_STATISTICS = "export the actor to ONNX with the normalization in front, and import that"


def check_spaces(data: dict[str, Any], experiment: Experiment) -> int:
    """Refuse other spaces than the environment's, and return the observation's size."""
    for name in ("observation", "action"):
        space = data[f"{name}_space"]
        if not space[":type:"].endswith(".Box'>") or len(space["_shape"]) != 1:
            raise InputError(f"its {name} space is not a flat Box, as the environment's is")
    size = check_observation_size(data["observation_space"]["_shape"][0], experiment)
    actions = data["action_space"]
    if (_bounds(actions, "low"), _bounds(actions, "high")) != ({-1.0}, {1.0}):
        raise InputError(
            f"its actions are from {actions['low']:.40} to {actions['high']:.40}, and the "
            f"environment's from -1 to 1"
        )
    return size


def check_raw_observations(data: dict[str, Any], experiment: Experiment, is_raw: bool) -> None:
    """Refuse a model whose observations were changed, or, unless `is_raw`, may have been."""
    size = observation.observation_size(experiment.setup)
    seen = _observations(data, "_last_obs", size)
    if seen is not None and experiment.task.observation != "lab":
        _check_relations(seen, experiment)
        return
    # Only VecNormalize and the off-policy learners keep `_last_original_obs`.
    is_unwrapped = data.get("_last_original_obs", "left out") is None
    has_own_bounds = _bounds(data["observation_space"], "high") == {observation.MAX_VALUE}
    original = _observations(data, "_last_original_obs", size)
    is_confirmed = seen is not None and _share_a_goal(seen, original, experiment)
    if not (is_raw or (has_own_bounds and (is_unwrapped or is_confirmed))):
        raise InputError(
            "it does not show whether a wrapper such as VecNormalize changed its observations. If "
            f"none did, pass --raw-observations. If one did, {_WITH_STATISTICS}"
        )


def _check_relations(seen: np.ndarray, experiment: Experiment) -> None:
    values = {name: seen[:, at] for name, at in observation_fields(experiment.task).items()}
    if not _is_close(np.square(values["elbow"]).sum(axis=1), 1.0):
        raise InputError(
            "it was trained on normalized or otherwise changed observations, as with "
            f"VecNormalize's norm_obs=True, and a .zip lacks the statistics: {_WITH_STATISTICS}"
        )
    fine_error = observation.normaliser(experiment.setup).fine_error
    if not _is_close(observation.saturate(2 * values["error"] / fine_error), values["fine_error"]):
        raise InputError(
            "it was trained with another task.tolerance or reach than this experiment's: give its "
            "own with --experiment"
        )
    if "guide" in values:
        layout = "adaptive" if values["guide"].any() else "unguided"
        if layout != experiment.task.observation:
            raise InputError(f"it observes in the `{layout}` layout: set task.observation={layout}")


def _share_a_goal(seen: np.ndarray, original: np.ndarray | None, experiment: Experiment) -> bool:
    """In the `lab` layout, the tip less its error is the goal, in every raw step of an episode."""
    if original is None:
        return False
    arm = experiment.nominal_arm
    fields = observation_fields(experiment.task)
    both = np.array([seen, original])
    shoulder, elbow = both[..., fields["joint_position"]].T
    length1, length2 = arm.nominal["length"]
    tip = planar_tip(length1, length2, shoulder, arm.elbow_sign * elbow + arm.elbow_zero)
    goals = np.transpose(tip) - both[..., fields["tip_error"]]
    return bool((abs(goals[0] - goals[1]) < _ROUNDING).all(axis=1).any())


def _observations(data: dict[str, Any], key: str, size: int) -> np.ndarray | None:
    """An array's values (environments, size), as the one run of bytes in its pickle.

    The pickle is only scanned for them, and none of its opcodes is carried out.
    """
    try:
        opcodes = pickletools.genops(base64.b64decode(data[key][":serialized:"]))
        runs = (each for _, each, _ in opcodes if isinstance(each, bytes | bytearray))
        content = next(each for each in runs if len(each) == 4 * size * data["n_envs"] > 0)
    except (KeyError, TypeError, ValueError, StopIteration):
        return None
    return np.frombuffer(content, "<f4").reshape(-1, size).astype(float)


def _bounds(space: dict[str, Any], end: str) -> set[float]:
    """The different numbers in numpy's text of a Box's `low` or `high`."""
    return {float(word) for word in space[end].strip("[]").split() if word != "..."}


def _is_close(first: Any, second: Any) -> bool:
    return bool((abs(first - second) < _ROUNDING).all())
