"""Reading a study: a study file, or an arm's experiment, which is a study of every method."""

import json
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any

from sim2arm.errors import InputError, unknown_name
from sim2arm.experiment import Experiment
from sim2arm.experiment.loading import apply_overrides, lay_over, read_whole
from sim2arm.experiment.trees import Tree, assign, find, find_base, merge, parse_override
from sim2arm.experiment.yaml_text import MAX_YAML_BYTES, parse_yaml
from sim2arm.files import SHARE, read_limited
from sim2arm.learning.studies.schema import (
    ARM_METHODS,
    ArmRunSettings,
    ContextualRunSettings,
    Design,
    RunSettings,
)
from sim2arm.settings import validate

_EXPERIMENTS = SHARE / "config"
_SHIPPED = _EXPERIMENTS / "studies", _EXPERIMENTS
_KIND = "study or experiment"
_SECTIONS = tuple(Experiment.model_fields)
_CONTEXTUAL_SECTIONS = ("train", "interface")
_CONTEXTUAL_KEYS = (*Design.model_fields, *ContextualRunSettings.model_fields)
_ARM_KEYS = (*Design.model_fields, *ArmRunSettings.model_fields, *_SECTIONS)


class _BareExperiment(dict[str, Any]):
    """The keys of the study that an experiment's file stands for."""


class StudyFile:
    """A file or a shipped name, with `--set` overrides. `design` says which runs it has.

    In a study of an arm, an experiment's sections are laid over the experiment that it names.
    """

    def __init__(self, source: str | Path, overrides: Iterable[str]) -> None:
        path = find(source, Path(), _SHIPPED, _KIND)
        self.name = path.stem
        chain = _read_chain(path, 0)
        is_arm = any("experiment" in tree for tree in chain)
        self._keys: Tree = {"methods": ARM_METHODS} if is_arm else {}
        self._sections = _SECTIONS if is_arm else ()
        for tree in chain:
            _require_mappings(tree, self._sections or _CONTEXTUAL_SECTIONS, source)
            own = {key: value for key, value in tree.items() if key not in self._sections}
            self._keys |= merge(self._keys, own)
        experiment_overrides = []
        for override in overrides:
            keys, value = parse_override(override)
            change = _nested(keys, value)
            origin = f"--set {override}"
            _require_name(change, "experiment", origin)
            _require_mappings(change, self._sections or _CONTEXTUAL_SECTIONS, origin)
            if keys[0] in self._sections:
                _refuse_method_and_seed(change, source)
                experiment_overrides.append(override)
            else:
                assign(self._keys, keys, value)
        _refuse_unknown_keys(self._keys, _ARM_KEYS if is_arm else _CONTEXTUAL_KEYS, source)
        design = {key: self._keys.pop(key) for key in Design.model_fields if key in self._keys}
        self.design = validate(Design, design, source)
        self._experiment: Tree | None = None
        if is_arm:
            self._experiment = read_whole(str(self._keys.pop("experiment")))
            _require_mappings(self._experiment, _SECTIONS, source)
            for tree in chain:
                _lay_sections_over(self._experiment, tree, source)
            apply_overrides(self._experiment, experiment_overrides)

    def settings(self, method: str, changes: dict[str, Any], source: str) -> RunSettings:
        """Those of a row with a variant's `changes`, at seed 0. Errors name `source`."""
        tree = deepcopy(self._keys)
        experiment = deepcopy(self._experiment)
        for key, value in deepcopy(changes).items():
            change = _nested(key.split("."), value)
            _require_mappings(change, self._sections or _CONTEXTUAL_SECTIONS, source)
            text = _as_json(value, f"{source}: {key}")
            if experiment is None or key.partition(".")[0] not in self._sections:
                tree = merge(tree, change)
            elif isinstance(value, dict):
                _lay_sections_over(experiment, change, source)
            else:  # as by --set, so that a new range keeps its distribution's `factor`
                _check_sections(change, source)
                apply_overrides(experiment, [f"{key}={text}"])
        if experiment is None:
            _refuse_method_and_seed(tree, source)
            assign(tree, ["train", "method"], "udr" if method == "specialist" else method)
            return validate(ContextualRunSettings, tree, source)
        if method not in ARM_METHODS:
            raise InputError(f"{source}: an arm's methods are {', '.join(ARM_METHODS)}")
        if "experiment" in tree:
            raise InputError(f"{source}: a variant sets the experiment's keys, and not another one")
        assign(experiment, ["train", "method"], method)
        assign(experiment, ["train", "seed"], 0)
        portable = validate(Experiment, experiment, source).portable()
        return validate(ArmRunSettings, tree | {"experiment": portable}, source)


def _read_chain(path: Path, depth: int) -> list[Tree]:
    """The keys of a file and of those that it extends, the base first."""
    tree = parse_yaml(read_limited(path, "study", MAX_YAML_BYTES), path)
    if not isinstance(tree, dict):
        raise InputError(f"{path} is not a study: it holds no `key: value` lines")
    tree = {key: value for key, value in tree.items() if value is not None}
    for key in ("extends", "experiment"):
        _require_name(tree, key, path)
    bases = []
    if "extends" in tree:
        bases = _read_chain(find_base(tree, path, depth, _SHIPPED, _KIND), depth + 1)
    if "experiment" in tree:
        folder = path.resolve().parent
        tree["experiment"] = find(str(tree["experiment"]), folder, [_EXPERIMENTS], "experiment")
    # Any other file is an experiment, and the experiment's loader follows its `extends`.
    is_study = _has_study_keys(tree) or any(not isinstance(base, _BareExperiment) for base in bases)
    return [*bases, tree] if is_study else [_BareExperiment(experiment=path.resolve())]


def _has_study_keys(tree: Tree) -> bool:
    study_keys = {*_CONTEXTUAL_KEYS, *_ARM_KEYS} - set(_SECTIONS)
    return isinstance(tree.get("task"), str) or bool(study_keys & set(tree))


def _nested(keys: list[str], value: Any) -> Tree:
    tree: Tree = {}
    assign(tree, keys, value)
    return tree


def _as_json(value: Any, source: str) -> str:
    """A variant's value must have this form, which the results keep."""
    try:
        return json.dumps(value)
    except TypeError as error:
        raise InputError(
            f"{source}: YAML reads {value!s:.80} as a date or another type that no setting takes. "
            f"Put text in quotes"
        ) from error


def _require_mappings(tree: Tree, sections: tuple[str, ...], source: object) -> None:
    """Setting one key of a section that is no mapping would silently replace it."""
    for section in sections:
        if not isinstance(tree.get(section, {}), dict):
            raise InputError(
                f"{source}: {section} takes `key: value` lines, with a space after the colon, "
                f"not {tree[section]!r:.80}"
            )


def _require_name(tree: Tree, key: str, source: object) -> None:
    if isinstance(tree.get(key), dict | list):
        raise InputError(
            f"{source}: `{key}` takes a file or a shipped name. Give settings without `{key}` "
            f"before them, such as train.updates"
        )


def _lay_sections_over(experiment: Tree, tree: Tree, source: object) -> None:
    _check_sections(tree, source)
    lay_over(experiment, {key: value for key, value in tree.items() if key in _SECTIONS})


def _check_sections(tree: Tree, source: object) -> None:
    _refuse_method_and_seed(tree, source)
    if isinstance(tree.get("arm"), dict) and "urdf" in tree["arm"]:
        raise InputError(
            f"{source}: arm.urdf belongs in an experiment's file, which the study names with "
            f"`experiment: FILE`"
        )


def _refuse_method_and_seed(tree: Tree, source: object) -> None:
    if isinstance(tree.get("train"), dict) and {"method", "seed"} & set(tree["train"]):
        raise InputError(f"{source}: `methods` and `seeds` set train.method and train.seed")


def _refuse_unknown_keys(tree: Tree, keys: tuple[str, ...], source: object) -> None:
    unknown = set(tree) - set(keys)
    if "domains" not in tree and (
        unknown & set(_ARM_KEYS) or {"task", "experiment"}.isdisjoint(tree)
    ):
        raise InputError(
            f"{source}: a study names an arm's `experiment`, or else a `task` and its `domains`"
        )
    if unknown:
        raise InputError(f"{source}: {unknown_name('key', min(unknown), keys)}")
