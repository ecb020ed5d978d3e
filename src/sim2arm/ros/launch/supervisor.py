"""Running a graph as child processes, where `ros2 launch` is not installed."""

import subprocess
import sys
import time
from collections.abc import Sequence
from importlib import import_module

from sim2arm.errors import RunError
from sim2arm.ros.launch.graph import Options, Process
from sim2arm.ros.launch.programs import start_child, stop_child
from sim2arm.ros.runtime.isolation import check_middleware, claim_arm
from sim2arm.signals import STOP_SIGNALS, capturing_signals

_Running = list[tuple[Process, subprocess.Popen[bytes]]]
_POLL = 0.02  # s


def run_graph(processes: Sequence[Process], options: Options) -> int | None:
    """Run until a process ends the graph, and return its status; None if a signal stopped it."""
    if not options.network:
        check_middleware()
    import_module("rclpy")  # one clear error, and not a traceback from each child
    if any(process.executable == "policy_node" for process in processes):
        claim_arm(options.namespace).close()  # before a second policy can reach a running arm
    signals: list[int] = []
    running: _Running = []
    with capturing_signals(signals.append, STOP_SIGNALS):
        try:
            for process in processes:
                child = start_child(command(process, options.namespace), options.environment)
                running.append((process, child))
            return _supervise(running, signals)
        finally:
            for _, child in reversed(running):
                stop_child(child)


def _supervise(running: _Running, signals: list[int]) -> int | None:
    """Wait for the end of the graph, and take each process that has ended out of `running`."""
    while True:
        time.sleep(_POLL)
        ended = [(process, child) for process, child in running if child.poll() is not None]
        if signals:
            return None
        for process, child in ended:
            running.remove((process, child))
            status = child.returncode
            how = f"was killed by signal {-status}" if status < 0 else "has stopped"
            if not process.ends_graph(status):
                print(f"sim2arm: {process.executable} {how}", file=sys.stderr)
            elif status < 0:
                raise RunError(f"{process.executable} {how}")
            else:
                return status


def run_to_the_end(processes: Sequence[Process], options: Options) -> int:
    """`run_graph` for a graph that ends by itself: a signal raises KeyboardInterrupt."""
    status = run_graph(processes, options)
    if status is None:
        raise KeyboardInterrupt
    return status


def command(process: Process, namespace: str) -> list[str]:
    """The command line that starts `process` on this Python."""
    node = [sys.executable, "-m", "sim2arm.ros", process.executable]
    return [*node, "--ros-args", *process.ros_arguments(namespace)]
