"""YAML as users type it, parsed without running code and within stated limits."""

from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent
from ruamel.yaml.reader import ReaderError

from sim2arm.errors import InputError

MAX_YAML_BYTES = 64_000
MAX_DEPTH = 12
MAX_VALUES = 10_000


def parse_yaml(text: bytes | str, source: object) -> Any:
    """Parse `text`, with keys in lower case and `_` for `-`; errors name `source`."""
    try:
        _check_limits(text, source)
        return _plain_keys(YAML(typ="safe", pure=True).load(text), source, 0)
    except InputError:
        raise
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = f"{error.problem!s:.200}"
        if error.problem_mark and "\N{NO-BREAK SPACE}" in getattr(error.problem_mark, "buffer", ""):
            cause += ". It has a no-break space, as from a web page: type a plain one"
        raise InputError(f"{source}{line}: not valid YAML: {cause}") from error
    except ReaderError as error:
        raise InputError(f"{source} is not text in UTF-8: save it as that ({error})") from error
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{source}: not valid YAML: {error}") from error


def plain_key(key: object) -> str:
    """The one spelling of a key."""
    return str(key).strip().lower().replace("-", "_")


def _check_limits(text: bytes | str, source: object) -> None:
    """Count the values as they will be once aliases, which multiply, are written out."""
    count = 0
    sizes = dict[str | None, int]()
    opened = list[tuple[str | None, int]]()
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = MAX_VALUES  # an alias inside its own anchor has no end
        elif isinstance(event, CollectionEndEvent):
            anchor, first = opened.pop()
            sizes[anchor] = count - first
            continue
        count += sizes.get(event.anchor, 1) if isinstance(event, AliasEvent) else 1
        _check_depth(len(opened), source)
        if count > MAX_VALUES:
            raise InputError(
                f"{source} is over the limit of {MAX_VALUES:,} values, with its aliases written out"
            )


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
