"""From a study file to its rows, and the runs that make up each."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from sim2arm.errors import InputError, unknown_name
from sim2arm.files import read_limited
from sim2arm.learning.studies.schema import (
    ArmRunSettings,
    ContextualRunSettings,
    Design,
    RunSettings,
    Variant,
)
from sim2arm.learning.studies.study_file import StudyFile
from sim2arm.plugins import MAX_CODE_BYTES, import_source
from sim2arm.randomization.grid import Grid
from sim2arm.settings import validate

NOISE_FLOOR = "udr/other_seeds"
MAX_RUNS = 10_000
_OTHER_SEEDS_FROM = 1000


@dataclass(frozen=True)
class Code:
    """The Python files that the user asked to import. Their texts travel with each job."""

    paths: tuple[Path, ...]
    texts: tuple[bytes, ...]

    @lru_cache(maxsize=1)  # noqa: B019 - so that a worker imports them once for all its jobs
    def run(self) -> None:
        """Import them."""
        for path, text in zip(self.paths, self.texts, strict=True):
            import_source(path, text)


@dataclass(frozen=True)
class Job:
    """One run. Equal keys give equal results."""

    settings: RunSettings
    code: Code | None = None

    @property
    def code_digest(self) -> str:
        """What a run's file keeps of the code."""
        return hashlib.sha256(b"\0".join(self.code.texts)).hexdigest() if self.code else ""

    @property
    def key(self) -> str:
        """What tells this run from any other."""
        return run_key(self.settings, self.code_digest)


def run_key(settings: RunSettings, code_digest: str, any_method_or_seed: bool = False) -> str:
    """A digest of all that decides a run's result."""
    if any_method_or_seed:
        settings = settings.with_train(method="udr", seed=0)
    text = settings.model_dump_json() + code_digest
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

    @property
    def is_of_an_arm(self) -> bool:
        """Whether its runs are of an arm's experiment."""
        return isinstance(self.rows[0].settings, ArmRunSettings)


def load_study(
    source: str | Path,
    overrides: Iterable[str] = (),
    only: Sequence[str] = (),
    seeds: int | None = None,
    code_files: Sequence[Path] = (),
) -> Study:
    """Read a study or an arm's experiment, from a file or by its shipped name.

    `only` keeps the rows so named, and `seeds` replaces every row's number of seeds.
    """
    study_file = StudyFile(source, overrides)
    design = study_file.design
    if seeds is not None:
        validate(Design, {"seeds": seeds}, "--seeds")
    code = None
    if paths := tuple(dict.fromkeys(path.expanduser().resolve() for path in code_files)):
        code = Code(paths, tuple(read_limited(path, "module", MAX_CODE_BYTES) for path in paths))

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
        settings = study_file.settings(method, changes, f"{source}, row {name}")
        parts = _specialists(settings) if method == "specialist" else [settings]
        known |= {run_key(part, Job(part, code).code_digest, True) for part in parts}
        if wanted and name not in wanted:
            continue
        first = _OTHER_SEEDS_FROM if name == NOISE_FLOOR else 0
        count = seeds or (variant and variant.seeds) or design.seeds
        runs += count * len(parts)
        if runs > MAX_RUNS:
            raise InputError(f"{source} has more than {MAX_RUNS:,} runs")
        jobs = {
            seed: [Job(part.with_train(seed=seed), code) for part in parts]
            for seed in range(first, first + count)
        }
        rows.append(Row(name, method, changes, settings, jobs))
    return Study(study_file.name, rows, design.published, frozenset(known))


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


def _specialists(settings: RunSettings) -> list[RunSettings]:
    assert isinstance(settings, ContextualRunSettings)
    alone = {"unseen": {}, "nominal": {}, "curve_points": 0}
    return [
        settings.model_copy(
            update=alone
            | {"domains": {n: (v,) for n, v in zip(settings.domains, domain, strict=True)}}
        )
        for domain in Grid(settings.domains).domains.tolist()
    ]
