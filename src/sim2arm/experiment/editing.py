"""Changing a few keys of a user's experiment file, and keeping the rest as it was typed."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

from sim2arm.experiment.trees import assign, assignments
from sim2arm.experiment.yaml_text import MAX_YAML_BYTES, plain_key
from sim2arm.files import read_limited, write_atomically


def save_overrides(path: Path, overrides: Iterable[str]) -> None:
    """Write `dotted.key=value` overrides into the experiment at `path`, which must load."""
    yaml = YAML(pure=True)
    text = io.StringIO()
    yaml.preserve_quotes = True
    yaml.width = 10**6
    document = yaml.load(read_limited(path, "experiment", MAX_YAML_BYTES))
    for keys, value in (each for override in overrides for each in assignments(override)):
        if isinstance(value, list):
            value = CommentedSeq(value)
            value.fa.set_flow_style()
        assign(document, _as_typed(document, keys), value)
    yaml.dump(document, text)
    write_atomically(path.resolve(), text.getvalue())


def _as_typed(node: Any, keys: list[str]) -> list[str]:
    """`keys` in the file's own spelling, as far as it has them."""
    if not (keys and isinstance(node, dict)):
        return keys
    first = next((each for each in node if plain_key(each) == keys[0]), keys[0])
    return [first, *_as_typed(node.get(first), keys[1:])]
