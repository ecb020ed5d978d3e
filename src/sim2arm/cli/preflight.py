"""Check an arm's wiring with a few weak pulses, and measure its rate, delay and inertia."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from sim2arm.cli.options import add_output, add_overrides
from sim2arm.errors import InputError
from sim2arm.files import claim_output

if TYPE_CHECKING:
    from sim2arm.experiment import Experiment
    from sim2arm.hardware.station import Station


def add_arguments(parser: ArgumentParser) -> None:
    add_arm_arguments(parser, "preflight")
    parser.add_argument(
        "--policy", metavar="FILE", help="also check that the arm suits this policy"
    )
    parser.add_argument("--report", metavar="FILE", help="the report.json that passed the policy")


def run(arguments: Namespace) -> int:
    from sim2arm.control.policy_file import experiment_for, load_policy
    from sim2arm.experiment import load_experiment
    from sim2arm.hardware import session
    from sim2arm.hardware.clearance import outside_ranges, read_clearance
    from sim2arm.hardware.station import Mode

    source, overrides = arm_sources(arguments)
    if arguments.policy or arguments.report:
        policy = load_policy(arguments.policy)
        experiment = experiment_for(policy, source, overrides)
        report = arguments.report
        cleared = read_clearance(policy, Path(report)) if report else policy.experiment
    else:
        experiment, cleared = load_experiment(source, overrides), None
    station, out = open_station(arguments, experiment, "preflight", cleared)
    session.run(station, None, lambda: station.mode is Mode.ARMED)
    assert station.findings
    for problem in outside_ranges(station.findings, experiment) if cleared is None else ():
        print(f"Before a policy can run, {problem}. `record` and `identify` fit the ranges.")
    print(out)
    return 0


def add_arm_arguments(parser: ArgumentParser, name: str) -> None:
    """The options of a command that drives an arm from its own process."""
    parser.add_argument("source", nargs="?", metavar="EXPERIMENT", help="default: the lab arm")
    parser.add_argument("--experiment", metavar="FILE", help="the same, as an option")
    parser.add_argument(
        "--simulate", action="store_true", help="use the simulator, whatever hardware.driver is"
    )
    parser.add_argument(
        "--network", action="store_true", help="ros2_control is on another computer"
    )
    add_overrides(parser)
    add_output(parser, name)


def arm_sources(arguments: Namespace) -> tuple[str | None, list[str]]:
    """The experiment's file and overrides."""
    if arguments.source and arguments.experiment:
        raise InputError("give the experiment once: as an argument, or with --experiment")
    overrides = arguments.overrides + ["hardware.driver=simulator"] * arguments.simulate
    return arguments.source or arguments.experiment, overrides


def open_station(
    arguments: Namespace, experiment: Experiment, name: str, cleared: Experiment | None = None
) -> tuple[Station, Path]:
    """The connected arm, which tells each step as it comes, and the folder that it records to."""
    from sim2arm.hardware.driver import open_driver
    from sim2arm.hardware.recorder import RECORDED_FILES
    from sim2arm.hardware.station import Mode, Station
    from sim2arm.ros.graph import NETWORK_VARIABLE

    def tell(mode: Mode, message: str) -> None:
        if mode in (Mode.PREFLIGHT, Mode.ARMED):
            print(message, flush=True)

    if experiment.hardware.shadow:
        raise InputError(f"`{name}` moves the arm, which hardware.shadow forbids")
    if arguments.network:
        os.environ[NETWORK_VARIABLE] = "1"
    try:
        driver = open_driver(experiment)
    except InputError as error:
        if arguments.simulate:
            raise
        raise InputError(f"{error}. Without an arm, pass --simulate") from error
    out = claim_output(arguments.out, name, RECORDED_FILES, arguments.overwrite)
    return Station(experiment, driver, out, cleared, tell), out
