"""The policy file: the whole contract between training and the robot (docs/formats.md)."""

import hashlib
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from sim2arm import archive
from sim2arm.control.adaptation.limits import speed_share
from sim2arm.control.adaptation.records import MAX_COMMANDS, MODEL_DTYPE
from sim2arm.control.baselines import BASELINES
from sim2arm.control.imported import ImportedPolicy
from sim2arm.control.network import NetworkPolicy
from sim2arm.control.policy import Policy
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment, load_experiment, with_overrides
from sim2arm.files import SHARE, read_limited, write_atomically
from sim2arm.settings import validate

FORMAT_VERSION = 2
MAX_POLICY_BYTES = 64_000_000
SHIPPED_POLICY = SHARE / "policies" / "lab_arm.npz"
_KINDS: dict[str, type[Policy]] = {
    NetworkPolicy.kind: NetworkPolicy,
    ImportedPolicy.kind: ImportedPolicy,
    **BASELINES,
}
_CHECK_STEPS = 8
_CHECK_TOLERANCE = 1e-6  # of the torque limit


def save_policy(policy: Policy, path: Path) -> None:
    """Write `policy` to `path` atomically."""
    settings, arrays = policy.contents()
    stored = policy.from_contents(policy.experiment, settings, arrays)
    stored.model = policy.model
    if policy.model is not None:
        arrays |= {f"estimator.{name}": policy.model[name] for name in MODEL_DTYPE.names or ()}
    random = np.random.default_rng(0)
    start = policy.setup.sample_starts(random, 1)
    goal = policy.setup.sample_goals(random, 1)
    velocity = random.normal(0.0, 0.2, (_CHECK_STEPS, 2))
    readings = np.hstack([start + policy.period * velocity.cumsum(axis=0), velocity])
    header = {
        "kind": policy.kind,
        **_summary(policy),
        "settings": settings,
        "experiment": policy.experiment.portable().model_dump(mode="json"),
        "notes": policy.notes,
    }
    checks = {"check.readings": readings, "check.goal": goal[0]}
    checks["check.torques"] = _replay(stored, readings, goal[0])
    version = 1 if policy.model is None else FORMAT_VERSION
    write_atomically(path, archive.pack("policy", version, header, arrays | checks))


def load_policy(path: str | PathLike[str] | None = None) -> Policy:
    """Load and check a policy: a file, its folder, or a shipped name. Default: the lab arm's."""
    path = SHIPPED_POLICY if path is None else Path(path).expanduser()
    shipped = {each.stem: each for each in SHIPPED_POLICY.parent.glob("*.npz")}
    path = path if path.is_file() else shipped.get(str(path), path)
    path = path / "policy.npz" if path.is_dir() else path
    content = read_limited(path, "policy", MAX_POLICY_BYTES)
    with archive.reading("policy", path):
        policy = _rebuild(*archive.unpack(content, "policy", FORMAT_VERSION, MAX_POLICY_BYTES))
    policy.sha256 = hashlib.sha256(content).hexdigest()
    policy.path = path.absolute()
    return policy


def experiment_for(
    policy: Policy, source: str | PathLike[str] | None = None, overrides: Iterable[str] = ()
) -> Experiment:
    """The experiment to run `policy` in: the one at `source`, or its own, with `overrides`."""
    if source:
        experiment = load_experiment(source, overrides)
    else:
        experiment = with_overrides(policy.experiment, overrides)
    check_runs_in(policy, experiment)
    check_speed_share(policy, experiment)
    return experiment


def check_runs_in(policy: Policy, experiment: Experiment, name: str = "the policy") -> None:
    """Raise an InputError unless `policy` is for the experiment's joints and control rate."""
    if policy.joint_names != experiment.nominal_arm.joint_names:
        raise InputError(
            f"{name} drives the joints {', '.join(policy.joint_names)}, and the experiment's "
            f"arm has {', '.join(experiment.nominal_arm.joint_names)}"
        )
    if policy.period != experiment.setup.period:
        raise InputError(
            f"{name} was made for {1 / policy.period:g} Hz, and task.rate is "
            f"{experiment.task.rate:g}"
        )


def check_speed_share(policy: Policy, experiment: Experiment) -> None:
    """Raise an InputError if the experiment asks for less speed than `policy` will use."""
    asked = experiment.task.speed_share
    used = 1.0 if policy.model is None else speed_share(policy.experiment, experiment)
    if exceeds_speed_share(used, asked):
        raise InputError(
            f"task.speed_share is part of the policy, which uses {used:g}: train it with {asked:g}"
        )


def exceeds_speed_share(used: float, asked: object) -> bool:
    """Whether a policy that has `used` this share is too fast for a `task.speed_share`, if set."""
    return isinstance(asked, float) and asked < used


def _summary(policy: Policy) -> dict[str, Any]:
    """What a reader of the file needs without parsing the URDF; null stands for no limit."""
    arm = policy.arm
    limits = {"lower": arm.lower, "upper": arm.upper, "speed": arm.speed_limit}
    return {
        "period": policy.period,
        "joint_names": list(policy.joint_names),
        "limits": {
            name: [value if np.isfinite(value) else None for value in values.tolist()]
            for name, values in (limits | {"torque": arm.torque_limit}).items()
        },
    }


def _rebuild(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Policy:
    if header["kind"] not in _KINDS:
        raise InputError(f"its kind, {header['kind']!r:.40}, is unknown to this sim2arm")
    experiment = validate(Experiment, header["experiment"], "its experiment")
    policy = _KINDS[header["kind"]].from_contents(experiment, header["settings"], arrays)
    policy.notes = dict(header["notes"])
    if header["version"] == 1 and policy.needs_estimate:
        raise InputError("it is of version 1, which has no estimate, and its controller needs one")
    policy.model = None if header["version"] == 1 else _stored_model(arrays)
    for key, value in _summary(policy).items():
        if header[key] != value:
            raise InputError(f"its {key} does not match its experiment")
    readings = arrays["check.readings"][:_CHECK_STEPS]
    error = abs(_replay(policy, readings, arrays["check.goal"]) - arrays["check.torques"])
    if not (error <= _CHECK_TOLERANCE * policy.torque_limit).all() or not len(readings):
        raise InputError(
            f"it does not give the torques that it was saved with (off by {error.max():.3g} N m)"
        )
    return policy


def _stored_model(arrays: dict[str, np.ndarray]) -> np.ndarray:
    """It is stored because it was drawn, and another numpy may draw other numbers."""
    model = np.zeros((), MODEL_DTYPE)
    for name in MODEL_DTYPE.names or ():
        model[name] = arrays[f"estimator.{name}"]
    if not 1 <= model["commands"] <= MAX_COMMANDS:
        raise InputError(f"its estimator remembers {model['commands']} commands")
    return model


def _replay(policy: Policy, readings: np.ndarray, goal: np.ndarray) -> np.ndarray:
    torques = np.array([policy(row[:2], row[2:], goal) for row in readings])
    policy.reset()
    return torques
