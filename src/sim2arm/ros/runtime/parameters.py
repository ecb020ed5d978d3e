"""ROS parameters that take 5 for 5.0, and refuse what ROS would silently ignore."""

import math
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import Any

from sim2arm.errors import InputError
from sim2arm.ros.launch.graph import split_overrides

_NODE_NAMES = ("simulator", "policy", "evaluator", "hardware", "emulator")


def like(name: str, value: Any, default: Any) -> Any:
    """`value` as the type of `default`: bool, int, float, str or a list of `--set` overrides."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if isinstance(default, bool):
        if isinstance(value, bool):
            return value
        wanted = "true or false"
    elif isinstance(default, int | float):
        if is_number and math.isfinite(value) and type(default)(value) == value:
            return type(default)(value)
        wanted = "a whole number" if isinstance(default, int) else "a finite number"
    elif isinstance(default, str):
        if isinstance(value, str) or (is_number and isinstance(value, int)):
            return str(value)
        wanted = "text in quotes"
    else:
        if isinstance(value, str):
            return split_overrides(value)
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return value
        wanted = "a list of key=value texts"
    raise InputError(f"the parameter {name} must be {wanted}, not {value!r:.80}")


def check_node_names(arguments: Sequence[str], name: str, namespace: str) -> None:
    """Refuse parameters that were meant for the node `name`, and that ROS did not give to it."""
    full_name = f"{namespace.rstrip('/')}/{name}"
    targets = ["/" + target.strip("/") for target in _targets(arguments)]
    for target in [] if full_name in targets else targets:
        last = target.rpartition("/")[2]
        if get_close_matches(last, {name, *_NODE_NAMES}, n=1, cutoff=0.7) == [name]:
            raise InputError(
                f"there are parameters for the node {target}, which ROS ignores because this "
                f"node is {full_name}"
            )


def _targets(arguments: Sequence[str]) -> Iterator[str]:
    """The node names in parameter files and in `-p node:name:=value`, wildcards left out."""
    for flag, value in pairwise(arguments):
        if flag in ("-p", "--param") and ":" in value.partition(":=")[0]:
            yield value.partition(":")[0]
        elif flag == "--params-file":
            from ruamel.yaml import YAML

            yield from _sections(YAML(typ="safe", pure=True).load(Path(value)), "")


def _sections(tree: Any, path: str) -> Iterator[str]:
    for key, branch in tree.items() if isinstance(tree, dict) else ():
        if key != "ros__parameters":
            yield from _sections(branch, f"{path}/{str(key).strip('/')}")
        elif "*" not in path:
            yield path
