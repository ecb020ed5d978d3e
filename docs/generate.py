"""Rewrite the tables in configuration.md and studies.md from the schema: `python docs/generate.py`.

A key's description is the docstring under its field. A table stands between `<!-- SECTION -->` and
`<!-- end -->`, where SECTION is one of an experiment's, `parameters` or `study`.
"""

import ast
import inspect
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from sim2arm.arm.parameters import PARAMETERS
from sim2arm.experiment import Experiment
from sim2arm.files import write_atomically
from sim2arm.learning.studies.schema import ContextualRunSettings, Design, Variant
from sim2arm.settings import Settings

PAGES = [Path(__file__).with_name(name) for name in ("configuration.md", "studies.md")]
_TABLE = re.compile(r"(<!-- (?!end)(\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def generated(page: str) -> str:
    """`page` with each of its tables written anew."""
    return _TABLE.sub(lambda match: f"{match[1]}{_table(match[2])}\n{match[3]}", page)


def _table(section: str) -> str:
    if section == "parameters":
        head = ["Parameter", "Unit", "For", "Meaning"]
        rows = [
            [f"`{p.name}`", p.unit, "each joint" if p.per_joint else "the arm", _upper(p.meaning)]
            for p in PARAMETERS.values()
        ]
    else:
        head = ["Key", "Default", "Takes", "Meaning"]
        rows = _study_keys() if section == "study" else _experiment_keys(section)
    lines = [" | ".join(row) for row in (head, ["---"] * len(head), *rows)]
    return "\n".join(f"| {line} |" for line in lines)


def _experiment_keys(section: str) -> list[list[str]]:
    return list(_keys(Experiment.model_fields[section].annotation, ""))


def _study_keys() -> list[list[str]]:
    """Less the learner's keys that have the arm's defaults."""
    arms = {(f"`train.{key[1:]}", default) for key, default, *_ in _experiment_keys("train")}
    rows = [*_keys(ContextualRunSettings, ""), *_keys(Design, ""), *_keys(Variant, "variants[].")]
    return [row for row in rows if tuple(row[:2]) not in arms]


def _keys(settings: Any, prefix: str) -> Iterator[list[str]]:
    meanings = _docstrings(settings)
    schemas = settings.model_json_schema()["properties"]
    for name, field in settings.model_fields.items():
        if "$ref" in schemas[name]:
            yield from _keys(field.annotation, f"{prefix}{name}.")
        elif name not in meanings:
            raise SystemExit(f"{settings.__name__}.{name} needs a docstring on the line under it")
        else:
            meaning, _, default = meanings[name].removesuffix(".").partition(". Default: ")
            default = default or ("required" if field.is_required() else _value(field.default))
            yield [f"`{prefix}{name}`", default, _takes(schemas[name]), meaning]


def _docstrings(settings: type) -> dict[str, str]:
    """Read from the source here: pydantic can do it too, but then on each start of the program."""
    found = {}
    for each in reversed([base for base in settings.__mro__ if issubclass(base, Settings)]):
        for field, after in pairwise(ast.parse(inspect.getsource(each)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                found[field.target.id] = " ".join(after.value.value.split())
    return found


def _value(value: object) -> str:
    def yaml(value: object) -> str:
        if isinstance(value, tuple):
            return f"[{', '.join(map(yaml, value))}]"
        if isinstance(value, float):
            return f"{value:.4g}"
        return str(value).lower() if isinstance(value, bool) else str(value)

    return f"`{yaml(value)}`" if isinstance(value, tuple | str | int | float) else "none"


def _takes(schema: dict[str, Any]) -> str:
    """The choices or bounds in a JSON schema; for a list of like items, those of each item."""
    schema = schema.get("anyOf", [schema])[0]
    if schema.get("type") == "array":
        return _takes(schema.get("items") or schema["prefixItems"][0])
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"])
    bounds = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    return ", ".join(
        f"{sign} {schema[key]:,.15g}" for key, sign in bounds.items() if schema.get(key, 1e9) < 1e9
    )


def _upper(text: str) -> str:
    return text[0].upper() + text[1:]


if __name__ == "__main__":
    for page in PAGES:
        write_atomically(page, generated(page.read_text("utf-8")))
