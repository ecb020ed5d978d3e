"""Give a running graph a goal or a request of its task, or stop, enable, home or reset its arm."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from sim2arm.cli.up import add_namespace
from sim2arm.tasks.registry import SHIPPED_REQUESTS


def add_arguments(parser: ArgumentParser) -> None:
    requests = parser.add_subparsers(dest="request", required=True)
    points = [requests.add_parser(each.topic, help=each.meaning) for each in SHIPPED_REQUESTS]
    points.append(requests.add_parser("request", help="send such a point to a task of your own"))
    points[-1].add_argument("topic", type=_topic, help="one of the task's requests")
    for point in points:
        for name in "xy":
            point.add_argument(name, type=float, help="m")
        point.add_argument("z", type=float, nargs="?", default=0.0, help="m (default: 0)")
        point.add_argument("--wait", action="store_true", help="return when it is done")
        point.add_argument(
            "--camera", action="store_true", help="pass it through the simulator's camera"
        )
    requests.add_parser("open", help="open the gripper now: what it holds will fall")
    requests.add_parser("close", help="close the gripper now")
    requests.add_parser("release", help="open a stopped arm's gripper: what it holds will fall")
    stop = requests.add_parser("stop", help="press the stop input: brake, and refuse enable")
    stop.add_argument("--clear", action="store_true", help="allow enable again")
    requests.add_parser("enable", help="check the arm, clear a fault, and allow torque")
    requests.add_parser("disable", help="brake the arm")
    requests.add_parser("home", help="a stopped real arm is in its rest pose: establish its zero")
    requests.add_parser("reset", help="draw a new simulated arm and start")
    for each in requests.choices.values():
        add_namespace(each)


def _topic(name: str) -> str:
    if not (name.isidentifier() and name.isascii()):
        raise ArgumentTypeError(f"a topic has letters, digits and _, not {name!r}")
    return name


def run(arguments: Namespace) -> int:
    from sim2arm.ros.launch.graph import Options, Process
    from sim2arm.ros.launch.supervisor import run_to_the_end
    from sim2arm.ros.runtime.isolation import may_use_network
    from sim2arm.ros.safety.stop_socket import CLEAR, PRESS, Reached, send_stop

    options = Options(namespace=arguments.namespace)
    names = ("request", "topic", "x", "y", "z", "wait", "camera", "clear")
    sender = Process("send_node", {name: getattr(arguments, name, None) for name in names})
    if arguments.request != "stop":
        return run_to_the_end([sender], options)
    reached = send_stop(arguments.namespace, CLEAR if arguments.clear else PRESS)
    # A local `preflight` or `record` may share its namespace with a node on another computer.
    may_be_remote = reached is Reached.SESSION and may_use_network()
    if may_be_remote:
        print("stopped on this computer; looking for an arm on another", flush=True)
    status = run_to_the_end([sender], options) if may_be_remote or not reached else 0
    if status == 0:
        print("cleared: `sim2arm send enable` starts the arm" if arguments.clear else "stopped")
    return status
