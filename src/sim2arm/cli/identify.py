"""Fit the arm to its logs, and write an experiment whose ranges cover it."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from sim2arm.cli.support.earlier import print_earlier
from sim2arm.cli.support.next_step import print_next
from sim2arm.cli.support.options import add_output, add_overrides
from sim2arm.cli.support.progress import progress_bar
from sim2arm.errors import InputError
from sim2arm.file_names import EXPERIMENT_FILE, FIT_FILES, FIT_PAGE, FIT_REPORT, URDF_FILE
from sim2arm.files import claim_output, unused
from sim2arm.replacing import replacing

_MAX_LOGS = 1000


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("experiment", help="a YAML file, or a shipped experiment's name")
    parser.add_argument("logs", nargs="+", metavar="LOG", help="CSV, a ROS 2 bag or a recording")
    parser.add_argument(
        "--validate",
        nargs="+",
        action="extend",
        default=[],
        metavar="LOG",
        help="logs to predict but never fit (default: the last quarter of each)",
    )
    repeated = {
        "--column": ("ROLE=NAME", "the column for time, pos1, pos2, vel1, vel2, tau1 or tau2"),
        "--unit": ("ROLE=UNIT", "such as time=ms, pos=deg, vel=rpm, or a factor to SI: tau2=-1"),
        "--topic": ("NAME", "a bag's topic of joint states, or of torque commands"),
    }
    for option, (metavar, meaning) in repeated.items():
        parser.add_argument(
            option, action="append", default=[], metavar=metavar, help=f"{meaning}; may be repeated"
        )
    parser.add_argument(
        "--angles",
        choices=("joint", "driver"),
        help="whether logs of other tools are after hardware.sign and offset, or before them",
    )
    add_overrides(parser)
    add_output(parser, "identify")


def run(arguments: Namespace) -> int:
    from sim2arm.experiment import load_experiment
    from sim2arm.identification.logs.columns import parse_format
    from sim2arm.identification.reading import read_logs

    experiment = load_experiment(arguments.experiment, arguments.overrides)
    form = parse_format(arguments.column, arguments.unit, arguments.topic)
    if arguments.angles:
        form = replace(form, wiring=experiment.hardware, from_driver=arguments.angles == "driver")
    sources = arguments.logs + arguments.validate
    count = len(arguments.logs)
    if len(sources) > _MAX_LOGS:
        raise InputError(f"{len(sources):,} logs are over the limit of {_MAX_LOGS:,}")
    out = claim_output(arguments.out, "identify", FIT_FILES, arguments.overwrite)
    with progress_bar("fitting") as show:
        logs = read_logs(sources, experiment.nominal_arm, form)

        from sim2arm.identification.identify import identify
        from sim2arm.identification.report import summary, write_identification

        result = identify(experiment, logs[:count], logs[count:], show)
        in_place = _holds_input(out, Path(arguments.experiment).expanduser())
        if result.problems and in_place:  # the next attempt needs that experiment where it is
            out = unused(out / "failed-fit")
        # An experiment or a URDF that is no earlier fit's may be the user's only copy.
        keep = in_place or bool(result.problems) or not (out / FIT_REPORT).exists()
        with replacing(out, FIT_FILES, keep) as replacement:
            write_identification(result, replacement.staging)
    print(summary(result))
    print_earlier(replacement.earlier)
    print(out / FIT_PAGE)
    if result.problems:
        return 1
    print_next("train", out / EXPERIMENT_FILE, "--out", out)
    return 0


def _holds_input(out: Path, experiment: Path) -> bool:
    """Whether a fit in `out` would take the place of the given experiment, or of its URDF."""
    is_beside = experiment.is_file() and experiment.resolve().parent == out.resolve()
    return is_beside and any((out / name).exists() for name in (EXPERIMENT_FILE, URDF_FILE))
