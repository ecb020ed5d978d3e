"""The experiment in which a policy drives an arm: the same for every command and node."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from sim2arm.control.adaptation.limits import speed_share
from sim2arm.control.policy import Policy
from sim2arm.control.policy_file import check_runs_in, check_speed_share, exceeds_speed_share
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.experiment.hardware import forget_emulated_motors
from sim2arm.experiment.loading import build_experiment, read_stated, read_whole
from sim2arm.experiment.trees import Tree, assignments
from sim2arm.file_names import EXPERIMENT_FILE
from sim2arm.settings import Settings

_LIMITS = ("torque_limit", "speed_limit")


def deployed_experiment(
    policy: Policy, source: str | PathLike[str] | None = None, overrides: Iterable[str] = ()
) -> Experiment:
    """The policy's experiment, under the one beside its file, under `source`, under `overrides`.

    A `hardware` setting or one of the arm's limits holds until a later layer gives that very key.
    The file beside the policy changes only `arm`, `task` and `hardware`: its ranges are those from
    before training, which `train --set` may have changed.
    """
    tree = policy.experiment.model_dump(mode="json")
    files = []
    if beside := _file_beside(policy):
        tree = _under_file(tree, beside)
        files.append(beside)
    if source:
        named = read_whole(source)
        tree = named | _arm_and_hardware(tree, named)
        files.append(Path(source))
    origin = " and ".join(map(str, files))
    experiment = build_experiment(tree, list(overrides), origin)
    try:
        check_runs_in(policy, experiment)
        check_speed_share(policy, experiment)
    except InputError as error:
        raise InputError(f"{origin}: {error}" if origin else str(error)) from error
    return experiment


def changed_beside(policy: Policy) -> list[str]:
    """In words, each `hardware` setting or arm's limit that the file beside `policy` replaces."""
    changes = {}
    if beside := _file_beside(policy):
        with suppress(InputError):  # a later layer may mend the file, or else names the error
            changes = _changes(policy.experiment, beside)
    return [f"{beside} changes the policy's {change}" for change in changes.values()]


def check_outlasts_training(experiment: Experiment, overrides: Iterable[str], out: Path) -> None:
    """Refuse an override of `experiment` that the file in `out` would undo on the arm.

    Later on, nothing tells such an override from a value that the user has since corrected there.
    """
    file = out / EXPERIMENT_FILE
    given = [keys for override in overrides for keys, _ in assignments(override)]
    if ["task", "speed_share"] in given and file.exists():
        asked = (read_stated(file).get("task") or {}).get("speed_share")
        if exceeds_speed_share(speed_share(experiment, experiment), asked):
            raise InputError(
                f"on the arm, {file} would refuse a task.speed_share above its {asked:g}. Set it "
                f"in that file, or train into another folder"
            )
    given = [keys for keys in given if keys[0] in ("arm", "hardware")]
    if not (given and file.exists()):
        return
    undone = [
        change
        for changed, change in _changes(experiment, file).items()
        if any(list(changed[: len(keys)]) == keys for keys in given)
    ]
    if undone:
        raise InputError(
            f"on the arm, {file} would undo --set and change {'; '.join(undone)}. Set it in that "
            f"file, or train into another folder"
        )


def _changes(experiment: Experiment, file: Path) -> dict[tuple[str, ...], str]:
    """By their keys. The values are compared once validated, since one may have two spellings."""
    layered = build_experiment(_under_file(experiment.model_dump(mode="json"), file), [], file)
    before = _guard_settings(experiment)
    return {
        keys: f"{'.'.join(keys)} from {json.dumps(before.get(keys))} to {json.dumps(value)}"
        for keys, value in _guard_settings(layered).items()
        if value != before.get(keys)
    }


def _guard_settings(experiment: Experiment) -> dict[tuple[str, ...], Any]:
    limits = {("arm", key): getattr(experiment.arm, key) for key in _LIMITS}
    return dict(_values(("hardware",), experiment.hardware)) | limits


def _values(keys: tuple[str, ...], value: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Every innermost value by its keys. A dump would omit those that are defaults."""
    if isinstance(value, Settings | dict):
        for key, inner in dict(value).items():
            yield from _values((*keys, key), inner)
    else:
        yield keys, value


def _under_file(tree: Tree, beside: Path) -> Tree:
    stated = read_stated(beside)
    task = _overlay(tree["task"], stated.get("task"))
    return tree | _arm_and_hardware(tree, stated) | {"task": task}


def _file_beside(policy: Policy) -> Path | None:
    """A link to a policy does not hide the settings beside its target."""
    places = (policy.path, policy.path.resolve()) if policy.path else ()
    files = (place.with_name(EXPERIMENT_FILE) for place in places)
    return next((file for file in files if file.exists()), None)


def _arm_and_hardware(below: Tree, above: Tree) -> Tree:
    arm = above.get("arm")
    is_another_urdf = isinstance(arm, dict) and "urdf" in arm
    kept = {key: below["arm"].get(key) for key in _LIMITS} if is_another_urdf else below["arm"]
    forget_emulated_motors(below["hardware"], above.get("hardware"))
    return {
        "arm": _overlay(kept, arm),
        "hardware": _overlay(below["hardware"], above.get("hardware")),
    }


def _overlay(below: Any, above: Any) -> Any:
    """Key by key. Unlike in `extends`, an empty section clears nothing."""
    if not isinstance(below, dict) or not isinstance(above, dict | None):
        return above
    return below | {key: _overlay(below.get(key), value) for key, value in (above or {}).items()}
