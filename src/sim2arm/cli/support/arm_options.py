"""What the commands that drive an arm share: their options, and the connection."""

from __future__ import annotations

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sim2arm.cli.support.next_step import as_options
from sim2arm.cli.support.options import add_output, add_overrides
from sim2arm.cli.up import add_namespace
from sim2arm.errors import InputError
from sim2arm.files import claim_output
from sim2arm.ros.launch.graph import NAMESPACE, NETWORK_VARIABLE, Options
from sim2arm.ros.safety.stop_socket import PRESSED, session_socket, take_stops

if TYPE_CHECKING:
    from sim2arm.experiment import Experiment
    from sim2arm.hardware.controller import ArmController


def add_port(parser: ArgumentParser) -> None:
    """`--port`, for `port_overrides`, and `--motor`, which joins `arguments.overrides`."""
    parser.add_argument(
        "--port",
        help="where the CubeMars motors are: a SocketCAN name such as can0, or the path of a "
        "serial adapter (default: the experiment's)",
    )
    parser.add_argument(
        "--motor",
        dest="overrides",
        action="append",
        default=[],
        type="hardware.cubemars.motor={}".format,
        metavar="NAME",
        help="their model and firmware, such as ak80-6-v1.1, or two names with a comma between "
        "(default: the experiment's)",
    )


def port_overrides(port: str | None) -> list[str]:
    """The settings that `--port` stands for."""
    if not port:
        return []
    path = Path(port).expanduser()
    is_path = os.sep in port or path.is_char_device()
    # Not resolved: a link such as /dev/serial/by-id/... outlasts the device that it names.
    interface, channel = ("slcan", str(path.absolute())) if is_path else ("socketcan", port)
    return [
        "hardware.driver=cubemars",
        f"hardware.cubemars.interface={interface}",
        f"hardware.cubemars.channel={json.dumps(channel, ensure_ascii=False)}",
    ]


def add_arm_arguments(parser: ArgumentParser, name: str) -> None:
    """The options of a command that drives an arm from its own process."""
    parser.add_argument("source", nargs="?", metavar="EXPERIMENT", help="default: the lab arm")
    parser.add_argument("--experiment", metavar="FILE", help="the same, as an option")
    add_port(parser)
    parser.add_argument(
        "--home", action="store_true", help="the arm is in its rest pose: establish its zero there"
    )
    parser.add_argument(
        "--simulate", action="store_true", help="use the simulator, whatever hardware.driver is"
    )
    parser.add_argument(
        "--network", action="store_true", help="ros2_control is on another computer"
    )
    add_namespace(parser, "in which `sim2arm send stop` reaches it")
    add_overrides(parser)
    add_output(parser, name)


def arm_sources(arguments: Namespace) -> tuple[str | None, list[str]]:
    """The experiment's file and overrides."""
    if arguments.source and arguments.experiment:
        raise InputError("give the experiment once: as an argument, or with --experiment")
    overrides = port_overrides(arguments.port) + arguments.overrides
    overrides += ["hardware.driver=simulator"] * arguments.simulate
    return arguments.source or arguments.experiment, overrides


def same_arm(arguments: Namespace) -> list[str]:
    """The arguments with which another command reaches the same arm."""
    source = arguments.source or arguments.experiment
    return [
        *([source] if source else []),
        *(["--port", arguments.port] if arguments.port else []),
        *(f"--{name}" for name in ("simulate", "network") if getattr(arguments, name)),
        *(["--namespace", arguments.namespace] if arguments.namespace != NAMESPACE else []),
        *as_options(arguments.overrides),
    ]


@contextmanager
def hearing_stops(arguments: Namespace) -> Iterator[Callable[[], Iterator[str]]]:
    """The `stops` of `session.run`. One that is sent before the arm is enabled waits for it."""
    with session_socket(Options(namespace=arguments.namespace).namespace) as listener:
        yield lambda: (PRESSED for _ in take_stops(listener))


def open_controller(
    arguments: Namespace, experiment: Experiment, name: str, cleared: Experiment | None = None
) -> tuple[ArmController, Path]:
    """The connected arm, which tells each step as it comes, and the folder that it records to."""
    from sim2arm.hardware.controller import ArmController, Mode
    from sim2arm.hardware.driver import open_driver
    from sim2arm.hardware.recorder import RECORDED_FILES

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
        raise InputError(
            f"{error}. Without an arm, start `sim2arm emulate`, or pass --simulate"
        ) from error
    out = claim_output(arguments.out, name, RECORDED_FILES, arguments.overwrite)
    return ArmController(experiment, driver, out, cleared, tell), out
