"""Which nodes make up each graph: written once, for the launch files and for `sim2arm up`.

`ros2 launch` runs on the system's Python, so graphs import nothing but the standard library.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from sim2arm.errors import InputError
from sim2arm.ros.launch.programs import rviz_programs
from sim2arm.sim.display import require_display

NAMESPACE = "/sim2arm"
NETWORK_VARIABLE = "SIM2ARM_NETWORK"
BAD_INPUT = 2
_HARMLESS = ("sim", "hil")  # the graphs in which a stray goal does no damage
# The module with each graph's function, which has the graph's name.
_MODULES = {
    "sim": __name__,
    "evaluate": __name__,
    "hil": "sim2arm.ros.launch.hardware_graph",
    "hardware": "sim2arm.ros.launch.hardware_graph",
}


@dataclass(frozen=True)
class Options:
    """What the user chose. An empty path stands for the default."""

    policy: str = ""
    experiment: str = ""
    report: str = ""
    out: str = ""
    overrides: tuple[str, ...] = ()
    overwrite: bool = False
    gui: bool = False
    rviz: bool = False
    click: bool = False
    namespace: str = NAMESPACE
    network: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(r"/*([A-Za-z_]\w*(/|$))*", self.namespace, re.ASCII):
            raise InputError(
                f"the namespace {self.namespace!r:.80} is no ROS name: use letters, digits and _ "
                f"between slashes, with no digit first"
            )

    @property
    def sources(self) -> dict[str, Any]:
        """The parameters from which every node loads the same policy and experiment."""
        return {"policy": self.policy, "experiment": self.experiment, "set": list(self.overrides)}

    @property
    def environment(self) -> dict[str, str]:
        """The variables that each process gets."""
        return {NETWORK_VARIABLE: "1"} if self.network else {}


@dataclass(frozen=True)
class Process:
    """One executable, which is the module `sim2arm.ros.nodes.<executable>`."""

    executable: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    essential: bool = True

    def ends_graph(self, status: int) -> bool:
        """Whether the others must stop when this one exits with `status`."""
        return self.essential or status == BAD_INPUT

    def ros_arguments(self, namespace: str) -> list[str]:
        """What follows `--ros-args`. Values are quoted, so a path such as `1e3` stays a path."""
        arguments = ["-r", f"__ns:=/{namespace.strip('/')}"]
        for name, value in self.parameters.items():
            if value not in ("", [], None):
                arguments += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        return arguments


def processes(graph: str, options: Options) -> list[Process]:
    """The processes of `graph`, in the order in which they start. They stop in reverse."""
    nodes = getattr(import_module(_MODULES[graph]), graph)(options)
    return [*_viewers(options, graph), *nodes]


def sim(options: Options) -> list[Process]:
    """The policy drives the simulator in real time."""
    return [
        Process("simulator_node", options.sources),
        Process("policy_node", options.sources | {"simulated": True}, essential=False),
    ]


def evaluate(options: Options, **evaluator: Any) -> list[Process]:
    """The evaluator, with the given parameters, runs episodes on the policy and the simulator."""
    evaluator |= {"out": options.out, "overwrite": options.overwrite}
    return [
        *_lockstep(options, paced=options.gui or options.rviz),
        Process("evaluator_node", options.sources | evaluator),
    ]


def replay(options: Options, case: str) -> list[Process]:
    """One saved episode, exactly as it ran, at the speed of real time."""
    player = Process("replay_node", options.sources | {"case": case, "watched": options.gui})
    return [*_viewers(options, "replay"), *_lockstep(options, paced=True), player]


def _lockstep(options: Options, paced: bool) -> list[Process]:
    # With `steps`, the simulator waits until it is told to run.
    lockstep = {"lockstep": True, "steps": 1, "paced": paced}
    # Episodes run as they do in process, where no workspace refuses a goal.
    policy = {"simulated": True, "set": [*options.overrides, "hardware.workspace=null"]}
    return [
        Process("simulator_node", options.sources | lockstep),
        Process("policy_node", options.sources | policy),
    ]


def _viewers(options: Options, graph: str) -> list[Process]:
    """A click would spoil a scored episode. It moves a real arm only if the user asked for that,
    and only from RViz, where it takes a tool to be chosen first."""
    if options.click and not (options.rviz and graph in (*_HARMLESS, "hardware")):
        raise InputError("--click (click:=) goes with --rviz (rviz:=), and with no evaluation")
    viewers = {}
    if options.gui:
        require_display("PyBullet's window")
        viewers["window_node"] = graph in _HARMLESS
    if options.rviz:
        rviz_programs()
        viewers["rviz_node"] = graph in _HARMLESS or options.click
    parameters = options.sources | {"real_clicks": options.click and graph == "hardware"}
    return [
        Process(executable, parameters | {"clicks": clicks}, essential=False)
        for executable, clicks in viewers.items()
    ]


def split_overrides(text: str) -> list[str]:
    """Split `a.b=1 c={uniform: [1, 2]}` before each key."""
    return [part for part in re.split(r"[\s,;]+(?=[\w.-]+=)", text.strip()) if part]
