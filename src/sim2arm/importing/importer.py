"""From another library's model to a policy."""

import hashlib
from pathlib import Path

import numpy as np

from sim2arm.control.imported import ImportedPolicy
from sim2arm.envs import ENVIRONMENTS
from sim2arm.envs.experiments import ExperimentSource, environment_experiment
from sim2arm.errors import InputError, unknown_name
from sim2arm.experiment import Experiment
from sim2arm.files import read_limited
from sim2arm.importing.sb3 import read_sb3

MAX_MODEL_BYTES = 128_000_000
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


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
    # An environment draws its arms uniformly, whichever method sim2arm's own learner would use.
    overrides = (*overrides, "train.method=udr")
    experiment = environment_experiment(source, *ENVIRONMENTS[name], overrides)
    content = read_limited(path, "model", MAX_MODEL_BYTES)
    try:
        with np.errstate(all="ignore"):  # what is not finite is refused
            policy = _policy(content, experiment, raw_observations)
    except InputError as error:
        raise InputError(f"cannot import {path}: {error}") from error
    except _DAMAGE as error:
        raise InputError(f"cannot import {path}: it is damaged ({error!r:.200})") from error
    policy.notes = {"environment": name, "model_sha256": hashlib.sha256(content).hexdigest()}
    return policy


def _policy(content: bytes, experiment: Experiment, raw_observations: bool) -> ImportedPolicy:
    if content.startswith(b"PK"):
        steps = read_sb3(content, MAX_MODEL_BYTES, experiment, raw_observations)
    else:
        from sim2arm.importing.onnx_actor import read_onnx  # only this needs the `export` extra

        steps = read_onnx(content, experiment)
    policy = ImportedPolicy(experiment, steps)
    random = np.random.default_rng(0)
    start = experiment.setup.sample_starts(random, 1)[0]
    if not np.isfinite(
        policy(start, np.zeros(2), experiment.setup.sample_goals(random, 1)[0])
    ).all():
        raise InputError("its action is not finite")
    policy.reset()
    return policy
