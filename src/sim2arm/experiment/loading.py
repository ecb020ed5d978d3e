"""Experiments from YAML files and `--set` overrides."""

from collections.abc import Iterable
from copy import deepcopy
from os import PathLike
from pathlib import Path
from typing import Any

from sim2arm.arm.urdf_xml import read_urdf
from sim2arm.errors import InputError
from sim2arm.experiment.hardware import forget_emulated_motors
from sim2arm.experiment.schema import Experiment
from sim2arm.experiment.trees import Tree, assign, assignments, find, find_base, merge
from sim2arm.experiment.yaml_text import MAX_YAML_BYTES, parse_yaml
from sim2arm.files import SHARE, read_limited
from sim2arm.randomization.distribution import KINDS
from sim2arm.settings import validate
from sim2arm.tasks.registry import TASKS

DEFAULT_EXPERIMENT = "lab_arm"
_SHIPPED = SHARE / "config"
_DEFAULT_FILE = _SHIPPED / f"{DEFAULT_EXPERIMENT}.yaml"
_DISTRIBUTION_SECTIONS = ("randomization", "test")


def load_experiment(
    source: str | PathLike[str] | None = None, overrides: Iterable[str] = ()
) -> Experiment:
    """Load a YAML file, or a shipped experiment by name, and apply `dotted.key=value` overrides."""
    experiment = build_experiment(read_whole(source), list(overrides), source or DEFAULT_EXPERIMENT)
    TASKS.check(experiment.task.kind, "task.kind")
    return experiment


def with_overrides(experiment: Experiment, overrides: Iterable[str]) -> Experiment:
    """Return `experiment` with `dotted.key=value` overrides applied."""
    overrides = list(overrides)
    if not overrides:
        return experiment
    return build_experiment(experiment.model_dump(mode="json"), overrides, None)


def read_whole(source: str | PathLike[str] | None) -> Tree:
    """The settings of a file or a shipped experiment. One that names no arm is the lab arm's."""
    return _read(find(source, Path(), [_SHIPPED], "experiment") if source else _DEFAULT_FILE, 0)


def read_stated(path: Path) -> Tree:
    """Only the settings that a file, and those that it extends, state."""
    return _read(path, 0, with_default=False)


def build_experiment(tree: Tree, overrides: list[str], source: object) -> Experiment:
    """Apply `overrides` to `tree`, and validate it. Errors name `source`."""
    apply_overrides(tree, overrides)
    sources = ([str(source)] if source else []) + [f"--set {override}" for override in overrides]
    return validate(Experiment, tree, " ".join(sources))


def apply_overrides(tree: Tree, overrides: list[str]) -> None:
    """Change `tree` by each `dotted.key=value`."""
    changes = [(override, *each) for override in overrides for each in assignments(override)]
    wiring: Tree = {}
    for _, keys, value in changes:
        if keys[:2] == ["hardware", "cubemars"]:
            assign(wiring, keys[1:], deepcopy(value))
    forget_emulated_motors(tree.get("hardware"), wiring)
    for change in changes:
        _apply(tree, *change)


def lay_over(base: Tree, tree: Tree) -> None:
    """Change `base` by the sections of `tree`, as `extends` does."""
    forget_emulated_motors(base.get("hardware"), tree.get("hardware"))
    for section, content in tree.items():
        if content is not None:  # a section with every line commented out
            base[section] = merge(base.get(section), content, section in _DISTRIBUTION_SECTIONS)


def _read(path: Path, depth: int, with_default: bool = True) -> Tree:
    tree = parse_yaml(read_limited(path, "experiment", MAX_YAML_BYTES), path)
    if not isinstance(tree, dict):
        raise InputError(f"{path} is not an experiment: it holds no `section:` lines")
    folder = path.resolve().parent
    names_arm = isinstance(tree.get("arm"), dict) and "urdf" in tree["arm"]
    if names_arm:
        tree["arm"]["urdf"] = read_urdf(folder / Path(str(tree["arm"]["urdf"])).expanduser())
    if "extends" in tree:
        base = _read(
            find_base(tree, path, depth, [_SHIPPED], "experiment"), depth + 1, with_default
        )
    else:
        base = {} if names_arm or not with_default else _read(_DEFAULT_FILE, depth + 1)
    lay_over(base, tree)
    return base


def _apply(tree: Tree, override: str, keys: list[str], value: Any) -> None:
    if keys == ["arm", "urdf"]:
        value = read_urdf(Path(override.partition("=")[2]).expanduser())
    elif keys == ["arm"] and isinstance(value, dict) and "urdf" in value:
        value["urdf"] = read_urdf(Path(str(value["urdf"])).expanduser())
    if keys[0] in _DISTRIBUTION_SECTIONS and len(keys) > 2:
        _open_distribution(tree, *keys[:3])
    assign(tree, keys, value)


def _open_distribution(tree: Tree, section: str, name: str, key: str) -> None:
    """Prepare to set one key of a distribution: keep `factor`, and drop the kind it replaces."""
    sections = [tree.get("randomization"), tree.setdefault(section, {})]
    if not isinstance(sections[1], dict):
        return
    current: Any = next((s[name] for s in sections[::-1] if isinstance(s, dict) and name in s), {})
    current = deepcopy(current) if isinstance(current, dict) else {"fixed": current}
    replaced = set(KINDS) - {key} if key in KINDS else set()
    sections[1][name] = {k: value for k, value in current.items() if k not in replaced}
