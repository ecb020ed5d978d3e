"""Check an arm's wiring with a few weak pulses, and measure its rate, delay and inertia."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sim2arm.cli.support.arm_options import (
    add_arm_arguments,
    arm_sources,
    hearing_stops,
    open_controller,
    same_arm,
)
from sim2arm.cli.support.next_step import command_line, print_next
from sim2arm.errors import InputError, RunError
from sim2arm.files import unused

if TYPE_CHECKING:
    from sim2arm.experiment import Experiment
    from sim2arm.hardware.preflight.wiring_faults import Miswired


def add_arguments(parser: ArgumentParser) -> None:
    add_arm_arguments(parser, "preflight")
    parser.add_argument(
        "--save",
        action="store_true",
        help="if the arm passes, write --port and each --set hardware.* into the experiment's file",
    )
    parser.add_argument(
        "--policy", metavar="FILE", help="also check that the arm suits this policy"
    )
    parser.add_argument("--report", metavar="FILE", help="the report.json that passed the policy")


def run(arguments: Namespace) -> int:
    with hearing_stops(arguments) as stops:
        return _check_arm(arguments, stops)


def _check_arm(arguments: Namespace, stops: Callable[[], Iterable[str]]) -> int:
    from sim2arm.hardware import session
    from sim2arm.hardware.clearance.check import outside_ranges
    from sim2arm.hardware.controller import Mode
    from sim2arm.hardware.preflight.wiring_faults import Miswired

    source, _ = arm_sources(arguments)
    file = Path(source or "").expanduser()
    can_save = file.is_file() and not arguments.simulate
    if arguments.save and not can_save:
        raise InputError("--save needs an experiment file of your own, and not --simulate")
    home = arguments.home
    while True:
        experiment, cleared = _experiments(arguments)
        arm_controller, out = open_controller(arguments, experiment, "preflight", cleared)
        try:
            is_armed = partial(lambda arm: arm.mode is Mode.ARMED, arm_controller)
            session.run(arm_controller, None, is_armed, stops, home)
            break
        except RunError:
            if arguments.simulate or not (
                isinstance(arm_controller.fault, Miswired) and arm_controller.is_parked
            ):
                raise
            arguments.save = can_save
            home = (
                home and not arm_controller.state_filter.zero.is_known
            )  # else the pulses have moved it
            remedy = _choose_remedy(arguments, arm_controller.fault, home)
            arguments.overrides = [*arguments.overrides, remedy]
            arguments.out = out
            arguments.overwrite = True
    assert arm_controller.preflight_result
    for problem in (
        outside_ranges(arm_controller.preflight_result, experiment) if cleared is None else ()
    ):
        print(f"Before a policy can run, {problem}. `record` and `identify` fit the ranges.")
    print(out)
    if arguments.save:
        _save(arguments, file)
    if cleared is None:
        log = ["--out", unused(file.parent / "log")] if file.is_file() else []
        print_next("record", *same_arm(arguments), *log)
    return 0


def _experiments(arguments: Namespace) -> tuple[Experiment, Experiment | None]:
    """The arm's experiment and, if there is a policy to suit, the one on which that was tested."""
    from sim2arm.control.deployment import deployed_experiment
    from sim2arm.control.policy_file import load_policy
    from sim2arm.experiment import load_experiment
    from sim2arm.hardware.clearance.check import read_clearance

    if not (arguments.policy or arguments.report):
        return load_experiment(*arm_sources(arguments)), None
    policy = load_policy(arguments.policy)
    report = arguments.report
    experiment = deployed_experiment(policy, *arm_sources(arguments))
    return experiment, read_clearance(policy, Path(report)) if report else policy.experiment


def _choose_remedy(arguments: Namespace, fault: Miswired, home: bool) -> str:
    """The override that the user picks. It takes someone who sees the arm, so never a guess."""
    if not (sys.stdin and sys.stdin.isatty()):
        again = ["preflight", *same_arm(arguments), *["--home"] * home]
        again += ["--save"] * arguments.save
        ways = (
            f"\n  If {case}:\n    {command_line(*again, '--set', override)}"
            for case, override in fault.remedies.items()
        )
        raise RunError(f"{fault}{''.join(ways)}")
    print(fault)
    choices = {str(number): remedy for number, remedy in enumerate(fault.remedies.items(), 1)}
    for number, (case, override) in choices.items():
        print(f"  {number}  {case} ({override})")
    then = "check again with it" + " and save it" * arguments.save
    with suppress(EOFError):
        while answer := input(f"Type a number to {then}, or nothing to stop: ").strip():
            if answer in choices:
                return choices[answer][1]
    raise RunError("preflight did not pass, and nothing was changed")


def _save(arguments: Namespace, file: Path) -> None:
    """Move the wiring from the command line into the experiment's file."""
    from sim2arm.experiment.editing import save_overrides
    from sim2arm.experiment.trees import parse_override

    wiring = [
        each for each in arm_sources(arguments)[1] if parse_override(each)[0][0] == "hardware"
    ]
    if wiring:
        save_overrides(file, wiring)
        print(f"Saved in {file}:", *wiring, sep="\n  ")
    arguments.port = None
    arguments.overrides = [each for each in arguments.overrides if each not in wiring]
