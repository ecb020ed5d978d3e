"""Give a running graph a goal, or enable, disable or reset its arm."""

from argparse import ArgumentParser, Namespace

from sim2arm.cli.up import add_namespace


def add_arguments(parser: ArgumentParser) -> None:
    requests = parser.add_subparsers(dest="request", required=True)
    goal = requests.add_parser("goal", help="send the tip to a point of the URDF's root frame")
    for name in "xy":
        goal.add_argument(name, type=float, help="m")
    goal.add_argument("z", type=float, nargs="?", default=0.0, help="m (default: 0)")
    goal.add_argument("--wait", action="store_true", help="return when the tip holds it")
    requests.add_parser("enable", help="check the arm, clear a fault, and allow torque")
    requests.add_parser("disable", help="stop the arm")
    requests.add_parser("reset", help="draw a new simulated arm and start")
    for each in requests.choices.values():
        add_namespace(each)


def run(arguments: Namespace) -> int:
    from sim2arm.ros.graph import Options, Process
    from sim2arm.ros.supervisor import run_to_the_end

    names = ("request", "x", "y", "z", "wait")
    parameters = {name: getattr(arguments, name, None) for name in names}
    return run_to_the_end(
        [Process("send_node", parameters)], Options(namespace=arguments.namespace)
    )
