"""Settings as nested dictionaries, before validation: changing one key by its dotted name."""

from typing import Any

from sim2arm.errors import InputError
from sim2arm.experiment.yaml_text import MAX_DEPTH, MAX_YAML_BYTES, parse_yaml, plain_key

Tree = dict[str, Any]


def parse_override(override: str) -> tuple[list[str], Any]:
    """The keys and the value of `dotted.key=value`."""
    dotted, equals, text = override.partition("=")
    keys = [plain_key(key) for key in dotted.split(".")]
    if not (equals and all(keys) and text.strip()) or len(keys) > MAX_DEPTH:
        raise InputError(f"--set {override}: write it as dotted.key=value")
    if len(text) > MAX_YAML_BYTES:
        raise InputError(f"--set {dotted}: the value is over {MAX_YAML_BYTES:,} characters")
    return keys, parse_yaml(text, f"--set {dotted}")


def assign(tree: Tree, keys: list[str], value: Any) -> None:
    """Put `value` at `keys`, making the sections on the way."""
    for key in keys[:-1]:
        if not isinstance(tree.get(key), dict):
            tree[key] = {}
        tree = tree[key]
    tree[keys[-1]] = value
