"""From a study file to its rows, and the runs that make up each."""

import hashlib
import sys
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from sim2arm.errors import InputError, unknown_name
from sim2arm.experiment.trees import Tree, assign, find, find_base, merge, parse_override
from sim2arm.experiment.yaml_text import MAX_YAML_BYTES, parse_yaml
from sim2arm.files import SHARE, read_limited
from sim2arm.learning.studies.schema import Design, RunSettings, Variant
from sim2arm.randomization.grid import Grid
from sim2arm.settings import validate

NOISE_FLOOR = "udr/other_seeds"
MAX_RUNS = 10_000
_SHIPPED = SHARE / "config" / "studies"
_OTHER_SEEDS_FROM = 1000
_MAX_CODE_BYTES = 1_000_000


@dataclass(frozen=True)
class Code:
    """A Python file that the user asked to import. Its text travels with each job."""

    path: Path
    text: bytes

    @lru_cache(maxsize=1)  # noqa: B019 - so that a worker imports it once for all its jobs
    def run(self) -> None:
        """Import it."""
        module = sys.modules[self.path.stem] = ModuleType(self.path.stem)
        module.__file__ = str(self.path)
        exec(compile(self.text, self.path, "exec"), module.__dict__)


@dataclass(frozen=True)
class Job:
    """One run. Equal keys give equal results."""

    settings: RunSettings
    code: Code | None = None

    @property
    def code_digest(self) -> str:
        """What a run's file keeps of the code."""
        return hashlib.sha256(self.code.text).hexdigest() if self.code else ""

    @property
    def key(self) -> str:
        """What tells this run from any other."""
        return run_key(self.settings, self.code_digest)


def run_key(settings: RunSettings, code_digest: str, any_method_or_seed: bool = False) -> str:
    """A digest of all that decides a run's result."""
    left_out = {"train": {"method", "seed"}} if any_method_or_seed else None
    text = settings.model_dump_json(exclude=left_out) + code_digest
    return hashlib.sha256(text.encode()).hexdigest()


@dataclass(frozen=True)
class Row:
    """A method under some settings. A seed has one job, or for specialists one a domain."""

    name: str
    method: str
    changes: dict[str, Any]
    settings: RunSettings
    jobs: dict[int, list[Job]]


@dataclass(frozen=True)
class Study:
    """`rows` are the ones asked for; `known` has the keys, but for method and seed, of them all."""

    name: str
    rows: list[Row]
    published: dict[str, dict[str, float]]
    known: frozenset[str]


def load_study(
    source: str | Path,
    overrides: Iterable[str] = (),
    only: Sequence[str] = (),
    seeds: int | None = None,
    code_file: Path | None = None,
) -> Study:
    """Read a study file, or a shipped study by name.

    `only` keeps the rows so named, and `seeds` replaces every row's number of seeds.
    """
    path = find(source, Path(), _SHIPPED, "study")
    tree = _read(path, 0)
    for override in overrides:
        assign(tree, *parse_override(override))
    keys = [*Design.model_fields, *RunSettings.model_fields]
    if unknown := set(tree) - set(keys):
        raise InputError(f"{source}: {unknown_name('key', min(unknown), keys)}")
    design = validate(Design, {k: tree.pop(k) for k in Design.model_fields if k in tree}, source)
    if seeds is not None:
        validate(Design, {"seeds": seeds}, "--seeds")
    code = None
    if code_file:
        code = Code(code_file.resolve(), read_limited(code_file, "module", _MAX_CODE_BYTES))

    entries = _entries(design, source)
    wanted = [name.lower() for name in only]
    entries |= {name: (name, None) for name in wanted if name in ("udr", "adr", "bdr", "none")}
    for name in wanted:
        if name not in entries:
            raise InputError(f"--methods: {unknown_name('row', name, entries)}")
    rows = []
    known = set()
    runs = 0
    for name, (method, variant) in entries.items():
        changes = variant.set if variant else {}
        settings = _settings(tree, changes, method, f"{source}, row {name}")
        parts = _specialists(settings) if method == "specialist" else [settings]
        known |= {run_key(part, Job(part, code).code_digest, True) for part in parts}
        if wanted and name not in wanted:
            continue
        first = _OTHER_SEEDS_FROM if name == NOISE_FLOOR else 0
        count = seeds or (variant and variant.seeds) or design.seeds
        if (runs := runs + count * len(parts)) > MAX_RUNS:
            raise InputError(f"{source} has more than {MAX_RUNS:,} runs")
        jobs = {
            seed: [Job(_with_seed(part, seed), code) for part in parts]
            for seed in range(first, first + count)
        }
        rows.append(Row(name, method, changes, settings, jobs))
    return Study(path.stem, rows, design.published, frozenset(known))


def _read(path: Path, depth: int) -> Tree:
    tree = parse_yaml(read_limited(path, "study", MAX_YAML_BYTES), path)
    if not isinstance(tree, dict):
        raise InputError(f"{path} is not a study: it holds no `key: value` lines")
    tree = {key: value for key, value in tree.items() if value is not None}
    if "extends" not in tree:
        return tree
    base = _read(find_base(tree, path, depth, _SHIPPED, "study"), depth + 1)
    return base | merge(base, tree)


def _entries(design: Design, source: object) -> dict[str, tuple[str, Variant | None]]:
    entries: dict[str, tuple[str, Variant | None]] = {m: (m, None) for m in design.methods}
    if design.noise_floor and "udr" in entries:
        entries[NOISE_FLOOR] = "udr", None
    for variant in design.variants:
        for method in variant.methods or design.methods:
            if (name := f"{method}/{variant.name}") in entries:
                raise InputError(f"{source}: two rows are named {name}")
            entries[name] = method, variant
    if not entries:
        raise InputError(f"{source} has no methods")
    return entries


def _settings(tree: Tree, changes: dict[str, Any], method: str, source: str) -> RunSettings:
    tree = deepcopy(tree)
    for key, value in changes.items():
        change: Tree = {}
        assign(change, key.split("."), value)
        tree = merge(tree, change)
    if isinstance(tree.get("train"), dict) and {"method", "seed"} & set(tree["train"]):
        raise InputError(f"{source}: `methods` and `seeds` set train.method and train.seed")
    assign(tree, ["train", "method"], "udr" if method == "specialist" else method)
    return validate(RunSettings, tree, source)


def _specialists(settings: RunSettings) -> list[RunSettings]:
    alone = {"unseen": {}, "nominal": {}, "curve_points": 0}
    return [
        settings.model_copy(
            update=alone
            | {"domains": {n: (v,) for n, v in zip(settings.domains, domain, strict=True)}}
        )
        for domain in Grid(settings.domains).domains.tolist()
    ]


def _with_seed(settings: RunSettings, seed: int) -> RunSettings:
    return settings.model_copy(update={"train": settings.train.model_copy(update={"seed": seed})})
