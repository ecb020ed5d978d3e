"""YAML as users type it, parsed without running code and within stated limits."""

from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from sim2arm.errors import InputError

MAX_YAML_BYTES = 64_000
MAX_DEPTH = 12
MAX_ALIASES = 24  # aliases of aliases multiply, so a few can unpack to millions of values


def parse_yaml(text: bytes | str, source: object) -> Any:
    """Parse `text`, with keys in lower case and `_` for `-`; errors name `source`."""
    try:
        _check_limits(text, source)
        return _plain_keys(YAML(typ="safe", pure=True).load(text), source, 0)
    except InputError:
        raise
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem:.200}") from error
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{source}: not valid YAML: {error}") from error


def plain_key(key: object) -> str:
    """The one spelling of a key."""
    return str(key).strip().lower().replace("-", "_")


def _check_limits(text: bytes | str, source: object) -> None:
    depth = aliases = 0
    for event in YAML(typ="safe", pure=True).parse(text):
        depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
        aliases += isinstance(event, AliasEvent)
        _check_depth(depth, source)
        if aliases > MAX_ALIASES:
            raise InputError(f"{source} uses more than {MAX_ALIASES} aliases")


def _check_depth(depth: int, source: object) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"{source} is nested more than {MAX_DEPTH} levels deep")


def _plain_keys(node: Any, source: object, depth: int) -> Any:
    _check_depth(depth, source)  # again, because aliases nest too
    if isinstance(node, list):
        return [_plain_keys(item, source, depth + 1) for item in node]
    if not isinstance(node, dict):
        return node
    plain: dict[str, Any] = {}
    for key, value in node.items():
        if plain_key(key) in plain:
            raise InputError(f"{source}: the key {plain_key(key)!r} is given twice")
        plain[plain_key(key)] = _plain_keys(value, source, depth + 1)
    return plain
