"""A saved episode, with the policy and the experiment that replay it."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2arm import archive
from sim2arm.arm.parameters import PARAMETERS, check_parameters
from sim2arm.control.policy import Policy
from sim2arm.control.policy_file import MAX_POLICY_BYTES, save_policy
from sim2arm.errors import InputError
from sim2arm.evaluation.rollouts.episodes import MAX_CHANGES, blank_episodes
from sim2arm.evaluation.rollouts.goal_changes import listed
from sim2arm.experiment import Experiment
from sim2arm.files import read_limited, write_atomically
from sim2arm.settings import validate

FORMAT_VERSION = 2  # version 1 has no changes of goal
_MAX_BYTES = 2 * MAX_POLICY_BYTES


@dataclass(frozen=True)
class Case:
    """One episode record (1,), and the bytes of the policy file that it was found for."""

    experiment: Experiment
    episode: np.ndarray
    policy_file: bytes


def save_case(policy: Policy, experiment: Experiment, episode: np.ndarray, path: Path) -> None:
    """Write the episode record `episode` (1,) to `path` atomically."""
    with tempfile.TemporaryDirectory(prefix="sim2arm-") as folder:
        save_policy(policy, Path(folder, "policy.npz"))
        policy_file = np.fromfile(Path(folder, "policy.npz"), np.uint8)
    header = {
        "parameters": {name: episode["parameters"][name][0].tolist() for name in PARAMETERS},
        **{
            name: episode[name][0].tolist()
            for name in ("seed", *experiment.loaded_task.scene_fields)
        },
        "changes": listed(episode["changes"][0]),
        "experiment": experiment.portable().model_dump(mode="json"),
    }
    write_atomically(path, archive.pack("case", FORMAT_VERSION, header, {"policy": policy_file}))


def load_case(path: Path) -> Case:
    """Load and check a case. A parameter that it does not name is nominal."""
    content = read_limited(path, "case", _MAX_BYTES)
    with archive.reading("case", path):
        header, arrays = archive.unpack(content, "case", FORMAT_VERSION, _MAX_BYTES)
        experiment = validate(Experiment, header["experiment"], "its experiment")
        episode = blank_episodes(experiment.loaded_task, 1)
        episode["parameters"] = experiment.nominal_arm.nominal
        for name, value in header["parameters"].items():
            episode["parameters"][name] = value
        for name in ("seed", *experiment.loaded_task.scene_fields):
            episode[name] = header[name]
        for slot, change in enumerate(header.get("changes", [])):
            if slot == MAX_CHANGES:
                raise InputError(f"it has more than {MAX_CHANGES} changes of goal")
            episode["changes"][0, slot] = change["step"], change["goal"], change["closed"]
            experiment.loaded_task.ik.check_goal(episode["changes"]["goal"][0, slot])
        check_parameters(episode["parameters"])
        experiment.loaded_task.ik.check_goal(experiment.loaded_task.points_of(episode))
        return Case(experiment, episode, arrays["policy"].tobytes())
