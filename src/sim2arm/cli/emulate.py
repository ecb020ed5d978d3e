"""Stand in for an arm: emulated motors that preflight, record and deploy drive like real ones."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from sim2arm.cli.support.arm_options import port_overrides
from sim2arm.cli.support.next_step import as_options, print_next
from sim2arm.cli.support.options import add_overrides
from sim2arm.cli.up import add_namespace
from sim2arm.errors import InputError, unknown_name
from sim2arm.ros.launch.graph import Options, Process
from sim2arm.ros.launch.hardware_graph import private_topics

if TYPE_CHECKING:
    from sim2arm.experiment.hardware import CubeMarsSettings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("experiment", nargs="?", help="default: the lab arm")
    parser.add_argument(
        "--port",
        type=Path,
        default=Path("runs/motors"),
        metavar="PATH",
        help="the serial CAN adapter to create (default: %(default)s)",
    )
    parser.add_argument("--mass", type=float, metavar="FACTOR", help="times the URDF's masses")
    parser.add_argument("--delay", type=float, metavar="S", help="from a command to the motor")
    parser.add_argument(
        "--reversed",
        action="append",
        default=[],
        metavar="JOINT",
        help="its motor is mounted the other way round; may be repeated",
    )
    add_namespace(parser)
    add_overrides(parser)


def run(arguments: Namespace) -> int:
    from sim2arm.experiment import load_experiment, with_overrides
    from sim2arm.hardware.emulation.motor_choice import with_emulated_motors
    from sim2arm.ros.launch.supervisor import run_graph

    source = arguments.experiment
    experiment = load_experiment(source, arguments.overrides)
    if experiment.hardware.driver == "ros2_control":
        wiring = private_topics(arguments.namespace)
        reach_it = as_options(["hardware.driver=ros2_control", *wiring])
    else:
        port = arguments.port
        wiring = port_overrides(str(port.expanduser().absolute()))
        reach_it = ["--port", port if len(port.parts) > 1 else f"./{port}"]
        motors = with_emulated_motors(with_overrides(experiment, wiring)).hardware.cubemars
        reach_it += [*_motor_options(motors), "--home"]
    changes = wiring + _differences(arguments, experiment.nominal_arm.joint_names)
    with_overrides(experiment, changes)  # bad input is named before the next step is
    print("Leave this running. Once it says `Emulating`, go on in another terminal.")
    if Path(source or "").expanduser().is_file():
        print_next("preflight", source, *reach_it, "--save")
    else:
        print_next("preflight", *filter(None, [source]), *reach_it)
    options = Options(
        experiment=source or "",
        overrides=(*arguments.overrides, *changes),
        namespace=arguments.namespace,
    )
    return run_graph([Process("emulator_node", options.sources)], options) or 0


def _motor_options(motors: CubeMarsSettings) -> list[str]:
    """The options that tell another command which motors these are."""
    from sim2arm.experiment.motors import Motor

    given = motors.model_dump(mode="json", include=set(Motor._fields), exclude_none=True)
    keys = as_options(f"hardware.cubemars.{key}={value}" for key, value in given.items())
    return ["--motor", ",".join(dict.fromkeys(motors.motor)), *keys] if motors.motor else keys


def _differences(arguments: Namespace, joints: tuple[str, str]) -> list[str]:
    """The overrides that make the emulated arm differ from its description."""
    changes = []
    for section in ("randomization", "test"):  # whichever hardware.emulator.dynamics draws from
        if arguments.mass is not None:
            changes.append(f"{section}.mass={{fixed: {arguments.mass}, factor: true}}")
        if arguments.delay is not None:
            changes.append(f"{section}.delay={arguments.delay}")
    for name in set(arguments.reversed) - set(joints):
        raise InputError(f"--reversed: {unknown_name('joint', name, joints)}")
    if arguments.reversed:
        signs = [-1 if name in arguments.reversed else 1 for name in joints]
        changes.append(f"hardware.sign={json.dumps(signs)}")
    return changes
