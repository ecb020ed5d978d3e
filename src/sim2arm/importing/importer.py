"""From another library's model to a policy."""

import hashlib
from pathlib import Path

import numpy as np

from sim2arm.control.imported import ImportedPolicy
from sim2arm.envs import ENVIRONMENTS
from sim2arm.envs.experiments import ExperimentSource, environment_experiment
from sim2arm.errors import InputError, unknown_name
from sim2arm.experiment import Experiment, with_overrides
from sim2arm.files import read_limited
from sim2arm.importing.sb3 import read_sb3

MAX_MODEL_BYTES = 128_000_000
_DAMAGE = (
    *(LookupError, TypeError, ValueError, AttributeError, ArithmeticError),
    *(RecursionError, MemoryError),
)
_TRIAL_ARMS = 32
_TRIAL_STEPS = 8


def import_policy(
    path: Path,
    environment: str,
    source: ExperimentSource = None,
    overrides: tuple[str, ...] = (),
    raw_observations: bool = False,
) -> ImportedPolicy:
    """The model at `path`, which was trained on `gymnasium.make(environment, experiment=source)`.

    `raw_observations` vouches that no wrapper changed them, where a `.zip` cannot show it.
    """
    name = environment.removeprefix("sim2arm:")
    if name not in ENVIRONMENTS:
        raise InputError(unknown_name("environment", name, ENVIRONMENTS))
    experiment = _experiment(name, source, overrides)
    content = read_limited(path, "model", MAX_MODEL_BYTES)
    try:
        with np.errstate(all="ignore"):  # what is not finite is refused
            policy = _policy(content, experiment, raw_observations)
    except InputError as error:
        raise InputError(f"cannot import {path}: {error}") from error
    except _DAMAGE as error:
        raise InputError(f"cannot import {path}: it is damaged ({error!r:.200})") from error
    policy.notes |= {"environment": name, "model_sha256": hashlib.sha256(content).hexdigest()}
    return policy


def _experiment(name: str, source: ExperimentSource, overrides: tuple[str, ...]) -> Experiment:
    """Its errors name only the options that the user gave."""
    version, kind = ENVIRONMENTS[name]
    try:
        experiment = environment_experiment(source, version, kind, overrides)
    except InputError as error:
        raise InputError(str(error).replace(f"--set task.kind={kind}", f"--env {name}")) from error
    # An environment draws its arms uniformly, whichever method sim2arm's own learner would use.
    return with_overrides(experiment, ["train.method=udr"])


def _policy(content: bytes, experiment: Experiment, raw_observations: bool) -> ImportedPolicy:
    if content.startswith(b"PK"):
        steps, notes = read_sb3(content, MAX_MODEL_BYTES, experiment, raw_observations)
    else:
        from sim2arm.importing.onnx_actor import read_onnx  # only this needs the `export` extra

        steps, notes = read_onnx(content, experiment)
    policy = ImportedPolicy(experiment, steps)
    policy.notes = dict(notes)
    _check_finite(policy)
    return policy


def _check_finite(policy: ImportedPolicy) -> None:
    """Try it on arms that leave their starts at all speeds, each for a goal of its own."""
    random = np.random.default_rng(0)
    starts = policy.setup.sample_starts(random, _TRIAL_ARMS)
    goals = policy.setup.sample_goals(random, _TRIAL_ARMS)
    scale = np.array([policy.normaliser.speed1, policy.normaliser.speed2])
    for start, goal in zip(starts, goals, strict=True):  # a batch would wait for numba
        velocities = scale * random.normal(0.0, 0.2, (_TRIAL_STEPS, 2)).cumsum(axis=0)
        positions = start + policy.period * velocities.cumsum(axis=0)
        torques = [policy(*reading, goal) for reading in zip(positions, velocities, strict=True)]
        if not np.isfinite(torques).all():
            raise InputError(
                "its action is not finite for some observations. A NaN or an infinity counts also "
                "in a value that the model then drops: slice before a sqrt, log or division"
            )
        policy.reset()
