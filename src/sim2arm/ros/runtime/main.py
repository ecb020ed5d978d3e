"""A node's life as a process: start-up, signals, shutdown and exit status."""

import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from sim2arm.errors import InputError, RunError
from sim2arm.ros.launch.graph import BAD_INPUT
from sim2arm.ros.runtime.isolation import check_middleware, stay_on_this_computer
from sim2arm.signals import STOP_SIGNALS, capture_signals

if TYPE_CHECKING:
    from sim2arm.ros.runtime.node import BaseNode


def run_node(executable: str, build: Callable[[], "BaseNode"]) -> NoReturn:
    """Build a node, run it until it is done or a signal stops it, close it, and exit."""
    signals: list[int] = []
    capture_signals(signals.append, STOP_SIGNALS)
    with suppress(OSError):
        Path("/proc/self/comm").write_text(executable)  # the name that `ps` and `top` show
    try:
        status = _run(build, signals)
    except (InputError, RunError, OSError) as error:
        print(f"{executable}: {error}", file=sys.stderr)
        status = BAD_INPUT if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    sys.exit(status)


def _run(build: Callable[[], "BaseNode"], signals: list[int]) -> int:
    stay_on_this_computer()
    import rclpy

    check_middleware(rclpy.get_rmw_implementation_identifier())
    try:
        node = build()
        node.signals = signals
        try:
            node.check_parameters()
            return node.run()
        finally:
            node.close()
            node.destroy_node()
    finally:
        rclpy.try_shutdown()
