"""Whether a Stable-Baselines3 model met the environment's own observations and actions.

A `.zip` holds neither VecNormalize's statistics nor its `norm_obs`. But it holds the last
observations that the model was given, and raw ones obey relations that most scalings break.
"""

import base64
import pickletools
from typing import Any

import numpy as np

from sim2arm.arm.kinematics import planar_tip
from sim2arm.control import observation
from sim2arm.control.fields import NEAR_SCALE, SLOW_SCALE, observation_fields
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.importing.sizes import check_observation_size

_ROUNDING = 1e-4  # well above float32's
_REACH_MARGIN = 1.05  # for a goal that is sensed with an error
_AT_REST = 0.2  # of a joint's speed scale, far above a sensor's noise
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


def check_raw_observations(
    data: dict[str, Any], experiment: Experiment, is_raw: bool, is_off_policy: bool
) -> str | None:
    """Refuse a model whose observations were changed or, unless `is_raw`, show signs of it.

    Returns what is assumed of a file that has no evidence either way.
    """
    size = observation.observation_size(experiment.setup)
    seen = _observations(data, "_last_obs", size)
    original = _observations(data, "_last_original_obs", size)
    is_lab = experiment.task.observation == "lab"
    held = [each for each in (seen, original) if each is not None]
    if held and not is_lab:
        _check_relations(np.concatenate(held), experiment)
    if is_raw:
        return None
    if _bounds(data["observation_space"], "high") != {observation.MAX_VALUE}:
        raise _doubt("its observation space has other bounds than the environment's")
    if seen is None and data.get("_last_obs", "left out") is not None:
        raise _doubt("its last observations are left out, or are not float32")
    if seen is not None and not is_lab:
        return None
    if seen is not None and original is not None and _share_a_goal(seen, original, experiment):
        return None
    # Only VecNormalize and the off-policy learners keep `_last_original_obs`.
    if not is_off_policy and data.get("_last_original_obs") is not None:
        raise _doubt("it was trained behind VecNormalize")
    if is_lab and not _could_be_raw_lab(held, experiment):
        raise _doubt("its last observations are unlike the arm's")
    cause = "those of the `lab` layout cannot" if seen is not None else "it holds none that could"
    return (
        f"no wrapper, such as VecNormalize, changed the model's observations, as {cause} show "
        f"that. If one did, this policy is wrong: {_WITH_STATISTICS}."
    )


def _doubt(sign: str) -> InputError:
    return InputError(
        f"{sign}, so a wrapper may have changed its observations. If none did, pass "
        f"--raw-observations. If one did, {_WITH_STATISTICS}"
    )


def _check_relations(seen: np.ndarray, experiment: Experiment) -> None:
    values = {name: seen[:, at] for name, at in observation_fields(experiment.task).items()}
    relations = [
        (np.square(values["elbow"]).sum(axis=1), 1.0),
        (observation.saturate(values["velocity"] / SLOW_SCALE), values["fine_velocity"]),
    ]
    if "history" in values and values["history"].size:
        relations.append((values["history"][:, :2], values["last_action"]))
    if not all(_is_close(*sides) for sides in relations):
        raise InputError(
            "it was trained on normalized or otherwise changed observations, as with "
            f"VecNormalize's norm_obs=True, and a .zip lacks the statistics: {_WITH_STATISTICS}"
        )
    error = 2 * values["error"] / observation.normaliser(experiment.setup).fine_error
    if not (
        _is_close(observation.saturate(error), values["fine_error"])
        and _is_close(observation.saturate(error / NEAR_SCALE), values["near_error"])
    ):
        raise InputError(
            "it was trained with another task.tolerance or reach than this experiment's, or a "
            "wrapper scaled its errors: give its own experiment with --experiment"
        )
    if "guide" in values:
        layout = "adaptive" if values["guide"].any() else "unguided"
        if layout != experiment.task.observation:
            raise InputError(f"it observes in the `{layout}` layout: set task.observation={layout}")


def _lab_goals(rows: np.ndarray, experiment: Experiment) -> np.ndarray:
    """In the `lab` layout, the tip less its error is the goal (environments, 2)."""
    arm = experiment.nominal_arm
    fields = observation_fields(experiment.task)
    shoulder, elbow = rows[:, fields["joint_position"]].T
    length1, length2 = arm.nominal["length"]
    tip = planar_tip(length1, length2, shoulder, arm.elbow_sign * elbow + arm.elbow_zero)
    goals: np.ndarray = np.transpose(tip) - rows[:, fields["tip_error"]]
    return goals


def _share_a_goal(seen: np.ndarray, original: np.ndarray, experiment: Experiment) -> bool:
    """As the raw steps of an episode do."""
    change = _lab_goals(seen, experiment) - _lab_goals(original, experiment)
    return bool((abs(change) < _ROUNDING).all(axis=1).any())


def _could_be_raw_lab(held: list[np.ndarray], experiment: Experiment) -> bool:
    """Goals are within reach. Between two steps, only a new goal or a new episode changes one."""
    reach = _REACH_MARGIN * experiment.nominal_arm.reach
    if not all((np.hypot(*_lab_goals(each, experiment).T) <= reach).all() for each in held):
        return False
    if len(held) < 2:
        return True
    seen, before = held
    fields = observation_fields(experiment.task)
    scale = observation.normaliser(experiment.setup)
    rest = _AT_REST * np.array([scale.speed1, scale.speed2])
    speeds = abs(np.array(held)[..., fields["joint_velocity"]])
    travel = abs(seen - before)[:, fields["joint_position"]]
    has_moved_on = (travel <= (speeds.sum(axis=0) + rest) * 2 * scale.period).all(axis=1)
    return bool((has_moved_on | (speeds[0] <= rest).all(axis=1)).any())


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
