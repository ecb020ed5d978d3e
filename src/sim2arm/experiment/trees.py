"""Settings as nested dictionaries, before validation: finding, merging and changing them."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from sim2arm.errors import InputError, unknown_name
from sim2arm.experiment.yaml_text import MAX_DEPTH, MAX_YAML_BYTES, parse_yaml, plain_key

Tree = dict[str, Any]
_MAX_CHAIN = 8


def find(source: str | PathLike[str], folder: Path, shipped: Sequence[Path], kind: str) -> Path:
    """The file `source`, relative to `folder`, or else the one so named in a `shipped` folder."""
    path = folder / Path(source).expanduser()
    name = str(source)
    if path.is_file() or path.suffix or Path(source).name != name:
        return path
    files = {file.stem: file for each in shipped for file in sorted(each.glob("*.yaml"))}
    if name not in files:
        problem = unknown_name(f"shipped {kind}", name, files)
        raise InputError(f"there is no file {path}, and {problem}")
    return files[name]


def find_base(tree: Tree, path: Path, depth: int, shipped: Sequence[Path], kind: str) -> Path:
    """Take `extends` out of the `tree` in `path`, file `depth` of a chain, and find its file."""
    if depth >= _MAX_CHAIN:
        raise InputError(f"{path}: `extends` loops, or chains more than {_MAX_CHAIN} files")
    return find(str(tree.pop("extends")), path.resolve().parent, shipped, kind)


def merge(base: Any, change: Any, replace_values: bool = False) -> Any:
    """`change` laid over `base`, key by key or with each value whole. An empty mapping clears."""
    if isinstance(change, dict) and change:
        _refuse_mistyped_section(base)
    if not (isinstance(base, dict) and isinstance(change, dict) and change):
        return change
    if replace_values:
        return base | change
    return base | {key: merge(base.get(key), value) for key, value in change.items()}


def parse_override(override: str) -> tuple[list[str], Any]:
    """The keys and the value of `dotted.key=value`."""
    dotted, equals, text = override.partition("=")
    keys = [plain_key(key) for key in dotted.split(".")]
    if not (equals and all(keys) and text.strip()) or len(keys) > MAX_DEPTH:
        raise InputError(f"--set {override}: write it as dotted.key=value")
    if len(text) > MAX_YAML_BYTES:
        raise InputError(f"--set {dotted}: the value is over {MAX_YAML_BYTES:,} characters")
    return keys, parse_yaml(text, f"--set {dotted}")


def assignments(override: str) -> Iterator[tuple[list[str], Any]]:
    """The keys and values that an override sets.

    A mapping in `hardware` sets only the keys that it names, so it drops no wiring and no limit.
    """
    keys, value = parse_override(override)
    if keys[0] != "hardware":
        yield keys, value
    elif (keys, value) != (["hardware"], {}):
        yield from _leaves(keys, value)


def _leaves(keys: list[str], value: Any) -> Iterator[tuple[list[str], Any]]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _leaves([*keys, key], inner)
    else:
        yield keys, value


def assign(tree: Tree, keys: list[str], value: Any) -> None:
    """Put `value` at `keys`, making the sections on the way."""
    for key in keys[:-1]:
        if not isinstance(tree.get(key), dict):
            _refuse_mistyped_section(tree.get(key))
            tree[key] = {}
        tree = tree[key]
    tree[keys[-1]] = value


def _refuse_mistyped_section(value: Any) -> None:
    """Writing one key into it would drop the settings that its author meant."""
    is_list = isinstance(value, list) and any(isinstance(item, dict) for item in value)
    if is_list or (isinstance(value, str) and ":" in value):
        raise InputError(
            f"a section takes `key: value` lines, with a space after the colon and no dash before, "
            f"not {value!r:.80}"
        )
