"""The graphs that drive motors. Like graph.py, this imports only the standard library."""

import json
import tempfile
import uuid
from dataclasses import replace
from pathlib import Path

from sim2arm.errors import InputError
from sim2arm.ros.launch.graph import Options, Process, processes

NEEDS_REPORT = (
    "a real arm needs a policy, and the report.json of `sim2arm evaluate` that passed that very "
    "file: give --policy and --report (to ros2 launch, policy:= and report:=)"
)


def hardware(options: Options) -> list[Process]:
    """The policy drives the real arm."""
    if not (options.policy and options.report):
        raise InputError(NEEDS_REPORT)
    return _drive(options, emulated=False)


def trial(options: Options, goals: int, tip_topic: str | None) -> list[Process]:
    """`hardware`, and an evaluator that enables the arm, gives it goals and reports on them."""
    *others, arm = processes("hardware", options)
    evaluator: dict[str, object] = {
        "hardware": True,
        "enable": True,
        "goals": goals,
        "tip_topic": tip_topic,
    }
    evaluator |= {"out": options.out, "overwrite": options.overwrite}
    return [*others, Process("evaluator_node", options.sources | evaluator), arm]


def hil(options: Options) -> list[Process]:
    """The same nodes and drivers, on emulated motors.

    Their port and topics are private, so that a real arm on this computer never hears them.
    """
    port = Path(tempfile.gettempdir(), f"sim2arm-motors-{uuid.uuid4().hex}")
    private = (
        "hardware.cubemars.interface=slcan",
        f"hardware.cubemars.channel={json.dumps(str(port), ensure_ascii=False)}",
        *private_topics(options.namespace),
    )
    options = replace(options, overrides=options.overrides + private)
    return [Process("emulator_node", options.sources), *_drive(options, emulated=True)]


def emulator_topics(namespace: str) -> str:
    """The prefix of the emulator's topics in `hil`."""
    return "/" + f"{namespace.strip('/')}/emulator".strip("/")


def private_topics(namespace: str) -> list[str]:
    """The overrides that put ros2_control's topics where no real arm listens."""
    topics = emulator_topics(namespace)
    return [
        f"hardware.ros2_control.states={topics}/joint_states",
        f"hardware.ros2_control.commands={topics}/commands",
    ]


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
