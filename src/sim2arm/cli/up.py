"""Run the nodes as child processes, where `ros2 launch` is not installed."""

from argparse import ArgumentParser, Namespace
from typing import Any

from sim2arm.cli.support.options import add_output, add_overrides, add_viewers
from sim2arm.ros.launch.graph import NAMESPACE, Options, processes


def add_namespace(parser: ArgumentParser, meaning: str = "of the nodes") -> None:
    """`--namespace`, for the commands that drive an arm, or start or talk to nodes."""
    parser.add_argument("--namespace", default=NAMESPACE, help=f"{meaning} (default: %(default)s)")


def graph_options(arguments: Namespace, **more: Any) -> Options:
    """The options of a command that has a policy, an experiment, an output and a namespace."""
    return Options(
        policy=arguments.policy or "",
        experiment=arguments.experiment or "",
        out=str(arguments.out or ""),
        overrides=tuple(arguments.overrides),
        overwrite=arguments.overwrite,
        namespace=arguments.namespace,
        **more,
    )


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "graph",
        choices=("sim", "hil", "hardware"),
        help="the simulator, the drivers on emulated motors, or the real arm",
    )
    parser.add_argument(
        "--policy", metavar="FILE", help="default, but for hardware: the shipped one"
    )
    parser.add_argument("--report", metavar="FILE", help="the report.json that passed the policy")
    parser.add_argument("--experiment", metavar="FILE", help="default: the one in the policy file")
    add_namespace(parser)
    parser.add_argument("--network", action="store_true", help="let other computers see the topics")
    add_viewers(parser)
    parser.add_argument(
        "--click", action="store_true", help="let a click in RViz send a REAL arm to that point"
    )
    add_overrides(parser)
    add_output(parser, "GRAPH")


def run(arguments: Namespace) -> int:
    from sim2arm.control.deployment import deployed_experiment
    from sim2arm.control.policy_file import experiment_for, load_policy
    from sim2arm.ros.launch.supervisor import run_graph

    switches = {name: getattr(arguments, name) for name in ("gui", "rviz", "click", "network")}
    options = graph_options(arguments, report=arguments.report or "", **switches)
    graph = processes(arguments.graph, options)
    if any(process.executable == "policy_node" for process in graph):
        # Bad input is named once, and before any node has started.
        resolve = experiment_for if arguments.graph == "sim" else deployed_experiment
        resolve(load_policy(arguments.policy), arguments.experiment, arguments.overrides)
    return run_graph(graph, options) or 0
