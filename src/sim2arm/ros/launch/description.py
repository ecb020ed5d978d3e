"""A graph as a launch description, for the files in `launch/`."""

import sys
from difflib import get_close_matches
from functools import partial
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import evaluate_condition_expression
from launch.launch_description import LaunchDescription
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from sim2arm.errors import InputError, RunError, unknown_name
from sim2arm.ros.launch.graph import NAMESPACE, Options, Process, processes, split_overrides
from sim2arm.ros.launch.programs import GRACE
from sim2arm.ros.runtime.isolation import check_middleware, claim_arm

_ARGUMENTS = {
    "policy": ("", "a policy.npz; empty for the shipped one"),
    "experiment": ("", "an experiment's YAML file; empty for the one in the policy"),
    "report": ("", "the report.json that passed the policy, which real hardware needs"),
    "out": ("", "the folder to write to; empty for a new one in runs/"),
    "set": ("", "changes to the experiment, such as 'test.delay=0.05 evaluate.episodes=200'"),
    "overwrite": ("false", "replace an earlier run's files"),
    "gui": ("false", "show the arm in PyBullet's window"),
    "rviz": ("false", "show the arm in RViz"),
    "click": ("false", "let a click in RViz send a REAL arm to that point"),
    "namespace": (NAMESPACE, "of the nodes and their topics"),
    "network": ("false", "let other computers see the topics"),
}


def describe(graph: str) -> Any:
    """The LaunchDescription of `graph`."""
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in _ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_nodes, args=[graph])])


def _nodes(context: Any, graph: str) -> list[Any]:
    _refuse_misspelt(context.argv)
    chosen: dict[str, Any] = {name: context.launch_configurations[name] for name in _ARGUMENTS}
    for name in (name for name, (default, _) in _ARGUMENTS.items() if default == "false"):
        chosen[name] = evaluate_condition_expression(context, [LaunchConfiguration(name)])
    options = Options(overrides=tuple(split_overrides(chosen.pop("set"))), **chosen)
    if not options.network:
        check_middleware()
    claim_arm(options.namespace).close()  # before a second policy can reach a running arm
    endings: list[Process] = []
    # A `ros2` that runs in a virtual environment, active or not, runs its nodes there too.
    python = {"SIM2ARM_PYTHON": sys.executable} if sys.prefix != sys.base_prefix else {}
    return [
        Node(
            package="sim2arm",
            executable=process.executable,
            ros_arguments=process.ros_arguments(options.namespace),
            additional_env=options.environment | python,
            output="screen",
            sigterm_timeout=str(GRACE),
            on_exit=partial(_on_exit, process, endings),
        )
        for process in processes(graph, options)
    ]


def _refuse_misspelt(arguments: list[str]) -> None:
    """`ros2 launch` ignores unknown names. Only near misses count: a parent file has its own."""
    for name in (argument.partition(":=")[0] for argument in arguments):
        if name not in _ARGUMENTS and get_close_matches(name.lower(), _ARGUMENTS, cutoff=0.82):
            raise InputError(unknown_name("launch argument", name, _ARGUMENTS))


def _on_exit(process: Process, endings: list[Process], event: Any, context: Any) -> list[Any]:
    if endings or context.is_shutdown or not process.ends_graph(event.returncode):
        return []
    endings.append(process)
    if event.returncode:  # only an exception gives `ros2 launch` a status other than 0
        raise RunError(f"{process.executable} ended with status {event.returncode}")
    return [Shutdown(reason=f"{process.executable} has finished")]
