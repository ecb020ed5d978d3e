"""Options that several commands share."""

from argparse import ArgumentParser
from pathlib import Path


def add_overrides(parser: ArgumentParser) -> None:
    """`--set`, collected in `arguments.overrides`."""
    parser.add_argument(
        "--set",
        dest="overrides",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change one setting of the experiment, such as test.delay=0.2; may be repeated",
    )


def add_import(parser: ArgumentParser) -> None:
    """`--import`, collected in `arguments.imports`."""
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        type=Path,
        metavar="FILE.py",
        help="run this Python file first, for a task or a reward term of your own",
    )


def add_viewers(parser: ArgumentParser) -> None:
    """`--gui` and `--rviz`."""
    parser.add_argument("--gui", action="store_true", help="show the arm in PyBullet's window")
    parser.add_argument("--rviz", action="store_true", help="show the arm in RViz")


def add_output(parser: ArgumentParser, name: str) -> None:
    """`--out` and `--overwrite`, for `sim2arm.files.claim_output`."""
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help=f"where to write (default: a new runs/{name})"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier run's files")
