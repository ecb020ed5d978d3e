"""Compare randomization methods over settings and seeds, here or on a cluster."""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from sim2arm.cli.support.options import add_output, add_overrides
from sim2arm.cli.support.progress import progress_bar
from sim2arm.plugins import import_options, requested_files


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "study",
        metavar="STUDY",
        help="a study or an arm's experiment: a file, or a shipped name such as lab_arm",
    )
    parser.add_argument(
        "--methods",
        nargs="+",
        action="extend",
        default=[],
        metavar="ROW",
        help="run only these rows, such as udr bdr bdr/beta=1",
    )
    parser.add_argument("--seeds", type=int, metavar="N", help="the number of seeds of every row")
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=int, metavar="N", help="runs at once (default: one a core, up to 4)"
    )
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on this dask.distributed cluster"
    )
    parser.add_argument(
        "--import",
        dest="code",
        action="append",
        default=[],
        type=Path,
        metavar="FILE.py",
        help="run this Python file first, for your own task, reward term or Gymnasium environment",
    )
    add_overrides(parser)
    add_output(parser, "STUDY, or the one that holds this study")


def run(arguments: Namespace) -> int:
    from sim2arm.learning.studies.plan import load_study

    only = ",".join(arguments.methods).replace(",", " ").split()
    code = [*requested_files(), *arguments.code]
    study = load_study(arguments.study, arguments.overrides, only, arguments.seeds, code)

    from sim2arm.learning.studies.compare import (
        REPORT_FILE,
        check_tasks,
        compare,
        study_folder,
        unrandomized_rows,
    )
    from sim2arm.learning.studies.results import POLICIES_FOLDER

    check_tasks(study)
    if rows := unrandomized_rows(study):
        print(
            f"sim2arm: `randomization` varies nothing, so {', '.join(rows)} will train on one "
            f"arm alone",
            file=sys.stderr,
        )
    out = study_folder(study, arguments.out, arguments.overwrite, is_local=not arguments.scheduler)
    print(f"{out} keeps each finished run; the same command goes on from there.", flush=True)
    with progress_bar("Comparing") as show:
        results = compare(
            study,
            out,
            arguments.workers,
            arguments.scheduler,
            lambda done, total: show(done / total, f"{int(done)} of {total} runs"),
        )
    _print_tables(results)
    print(f"Report: {out / REPORT_FILE}")
    if study.is_of_an_arm and results["methods"]:
        imports = import_options(dict.fromkeys(path.expanduser().resolve() for path in code))
        command = shlex.join(["sim2arm", "evaluate", "POLICY", *imports])
        print(f"Policies, for `{command}`: {out / POLICIES_FOLDER}")
    for failure in results["failures"]:
        print("sim2arm: {method}, seed {seed}, failed: {error}".format(**failure), file=sys.stderr)
    return 1 if results["failures"] else 0


def _print_tables(results: dict[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from sim2arm.learning.studies.tables import tables

    console = Console(markup=False, emoji=False, width=None if sys.stdout.isatty() else 200)
    for title, (header, *rows) in tables(results):
        table = Table(*header, title=title, title_justify="left", box=box.MARKDOWN)
        for row in rows:
            table.add_row(*row)
        console.print(table)
