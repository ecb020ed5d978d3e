"""The graphs that drive motors. Like graph.py, this imports only the standard library."""

import json
import tempfile
import uuid
from dataclasses import replace
from pathlib import Path

from sim2arm.errors import InputError
from sim2arm.ros.graph import Options, Process

NEEDS_REPORT = (
    "a real arm needs a policy, and the report.json of `sim2arm evaluate` that passed that very "
    "file: give --policy and --report (to ros2 launch, policy:= and report:=)"
)


def hardware(options: Options) -> list[Process]:
    """The policy drives the real arm."""
    if not (options.policy and options.report):
        raise InputError(NEEDS_REPORT)
    return _drive(options, emulated=False)


def hil(options: Options) -> list[Process]:
    """The same nodes and drivers, on emulated motors.

    Their port and topics are private, so that a real arm on this computer never hears them.
    """
    port = Path(tempfile.gettempdir(), f"sim2arm-motors-{uuid.uuid4().hex}")
    topics = emulator_topics(options.namespace)
    private = (
        "hardware.cubemars.interface=slcan",
        f"hardware.cubemars.channel={json.dumps(str(port), ensure_ascii=False)}",
        f"hardware.ros2_control.states={topics}/joint_states",
        f"hardware.ros2_control.commands={topics}/commands",
    )
    options = replace(options, overrides=options.overrides + private)
    emulator = Process("emulator_node", options.sources | {"gui": options.gui})
    return [emulator, *_drive(options, emulated=True)]


def emulator_topics(namespace: str) -> str:
    """The prefix of the emulator's topics in `hil`."""
    return "/" + f"{namespace.strip('/')}/emulator".strip("/")


def _drive(options: Options, emulated: bool) -> list[Process]:
    """The hardware node comes last, so that it is the first to stop and parks the arm."""
    output = {"out": options.out, "overwrite": options.overwrite}
    return [
        Process("policy_node", options.sources, essential=False),
        Process(
            "hardware_node",
            options.sources | output | {"report": options.report, "emulated": emulated},
        ),
    ]
