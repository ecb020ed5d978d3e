"""Finding, starting and stopping other programs. It imports only the standard library."""

import ctypes
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from sim2arm.errors import InputError
from sim2arm.sim.display import require_display

GRACE = 15  # s for a node to stop, which may include parking the arm
_PR_SET_PDEATHSIG = 1


def find_executable(package: str, name: str) -> Path | None:
    """What `ros2 run package name` would run."""
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    paths = (Path(prefix, "lib", package, name) for prefix in prefixes)
    return next((path for path in paths if os.access(path, os.X_OK)), None)


def rviz_programs() -> list[Path]:
    """robot_state_publisher and RViz, or an InputError that says why they cannot run."""
    found = {name: find_executable(name, name) for name in ("robot_state_publisher", "rviz2")}
    if missing := [name for name in found if not found[name]]:
        packages = " ".join(f"ros-$ROS_DISTRO-{name.replace('_', '-')}" for name in missing)
        raise InputError(
            f"RViz needs {' and '.join(missing)}: source ROS, and `sudo apt install {packages}`. "
            f"The ROS wheels have neither; there, use --gui"
        )
    require_display("RViz")
    return [path for path in found.values() if path]


def start_child(
    command: Sequence[str], environment: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """Start `command` with further variables. It does not outlive us, even if we are killed."""
    prctl = ctypes.CDLL(None).prctl
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        env={**os.environ, **(environment or {})},
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
    )


def stop_child(child: subprocess.Popen[bytes]) -> None:
    """Ask it to stop, and kill it if it has not after GRACE."""
    child.terminate()
    child.send_signal(signal.SIGCONT)  # a frozen process cannot stop
    try:
        child.wait(GRACE)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()
