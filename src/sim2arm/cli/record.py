"""Swing an arm gently inside its limits, and write a log for `identify`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path

from sim2arm.cli.support.arm_options import (
    add_arm_arguments,
    arm_sources,
    hearing_stops,
    open_controller,
    port_overrides,
    same_arm,
)
from sim2arm.cli.support.next_step import as_options, command_line, print_next
from sim2arm.cli.support.progress import progress_bar
from sim2arm.errors import InputError, RunError
from sim2arm.files import RECORDING, unused


def add_arguments(parser: ArgumentParser) -> None:
    add_arm_arguments(parser, "record")
    parser.add_argument("--duration", type=float, metavar="S", help="of the motion (default: 60)")
    parser.add_argument("--seed", type=int, default=0, help="another gives another motion")


def run(arguments: Namespace) -> int:
    with hearing_stops(arguments) as stops:
        return _record(arguments, stops)


def _record(arguments: Namespace, stops: Callable[[], Iterable[str]]) -> int:
    from sim2arm.cli.support.swing import roomiest_region, swinging
    from sim2arm.experiment import load_experiment
    from sim2arm.experiment.loading import DEFAULT_EXPERIMENT
    from sim2arm.hardware import session
    from sim2arm.hardware.preflight.wiring_faults import Miswired
    from sim2arm.identification.excitation import DEFAULT_DURATION, Excitation

    source, overrides = arm_sources(arguments)
    experiment = load_experiment(source, overrides)
    if arguments.seed < 0:
        raise InputError(f"--seed must not be negative, not {arguments.seed}")
    duration = DEFAULT_DURATION if arguments.duration is None else arguments.duration
    excite = Excitation(experiment, duration, arguments.seed, roomiest_region(experiment))
    arm_controller, out = open_controller(arguments, experiment, "record")
    print(
        f"After preflight, the arm swings through task.start for {duration:g} s. Ctrl-C parks it."
    )
    swing = swinging(arm_controller, excite)
    with progress_bar("recording") as show:

        def is_done() -> bool:
            show(excite.elapsed / excite.duration)
            return excite.done

        try:
            session.run(arm_controller, swing, is_done, stops, arguments.home)
        except RunError as error:
            if isinstance(arm_controller.fault, Miswired) and not arguments.simulate:
                mend = command_line("preflight", *same_arm(arguments))
                raise RunError(f"{error}. This mends it: {mend}") from error
            raise RunError(f"{error}. What came before is in {out / RECORDING}") from error
    print(out / RECORDING)
    file = Path(source or "").expanduser()
    fit = ["--out", unused(file.parent / "fit")] if file.is_file() else []
    # The fitted experiment is to keep the wiring that this run used.
    changes = as_options(port_overrides(arguments.port) + arguments.overrides)
    print_next("identify", source or DEFAULT_EXPERIMENT, out, *changes, *fit)
    return 0
