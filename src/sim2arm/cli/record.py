"""Swing an arm gently inside its limits, and write a log for `identify`."""

from argparse import ArgumentParser, Namespace

from sim2arm.cli.preflight import add_arm_arguments, arm_sources, open_station
from sim2arm.errors import InputError, RunError


def add_arguments(parser: ArgumentParser) -> None:
    add_arm_arguments(parser, "record")
    parser.add_argument("--duration", type=float, metavar="S", help="of the motion (default: 60)")
    parser.add_argument("--seed", type=int, default=0, help="another gives another motion")


def run(arguments: Namespace) -> int:
    from sim2arm.experiment import load_experiment
    from sim2arm.hardware import session
    from sim2arm.hardware.recorder import RECORDING
    from sim2arm.identification.excitation import DEFAULT_DURATION, Excitation

    experiment = load_experiment(*arm_sources(arguments))
    if arguments.seed < 0:
        raise InputError(f"--seed must not be negative, not {arguments.seed}")
    duration = DEFAULT_DURATION if arguments.duration is None else arguments.duration
    excite = Excitation(experiment, duration, arguments.seed)
    station, out = open_station(arguments, experiment, "record")
    print(
        f"After preflight, the arm swings through task.start for {duration:g} s. Ctrl-C parks it."
    )
    try:
        session.run(station, lambda s: excite(s.time, s.position, s.velocity), lambda: excite.done)
    except RunError as error:
        raise RunError(f"{error}. What came before is in {out / RECORDING}") from error
    print(out / RECORDING)
    return 0
