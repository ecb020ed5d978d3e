"""Checks of Python, ROS and the extras.

Libraries are imported in child processes, because a broken one can end the process that loads it.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path

from sim2arm.doctor.finding import Finding
from sim2arm.extras import EXTRAS, OPTIONAL, how_to_install

_PYTHONS = ((3, 10), (3, 12))
_BASE = ("numpy", "pydantic", "rich", "ruamel.yaml", "wrapt")
_ROS = ("rclpy.node", "diagnostic_msgs.msg", "geometry_msgs.msg", "sensor_msgs.msg", "std_srvs.srv")
_LAST_DOMAIN = 232  # a higher one has no UDP ports
_PATIENCE = 120.0  # s for an import
_OWN_VENV = "make the venv with ROS's Python: `/usr/bin/python3 -m venv --system-site-packages DIR`"


def check_python() -> Finding:
    """This Python's version."""
    version = f"{sys.version.split()[0]}, at {sys.executable}"
    if _PYTHONS[0] <= sys.version_info[:2] <= _PYTHONS[1]:
        return Finding("ok", "Python", version)
    return Finding("problem", "Python", version, "install sim2arm on Python 3.10 to 3.12")


def check_libraries() -> Finding:
    """The libraries that everything needs."""
    if error := _import_error(_BASE):
        return Finding("problem", "libraries", error, "run `pip install .` in the sim2arm folder")
    return Finding("ok", "libraries", ", ".join(_BASE))


def check_extras(needed: Collection[str]) -> Iterator[Finding]:
    """Each extra. One that is absent is a problem only if it is `needed`."""
    for extra in OPTIONAL:
        libraries = [name for name in EXTRAS if EXTRAS[name] == extra]
        subject = f"extra [{extra}]"
        if missing := [name for name in libraries if not find_spec(name)]:
            message = f"{', '.join(missing)} not installed"
            fix = how_to_install(extra)
            yield Finding("problem" if extra in needed else "note", subject, message, fix)
        elif error := _import_error(libraries):
            fix = f"uninstall it, or what `pip check` names, and {how_to_install(extra)}"
            yield Finding("problem", subject, f"installed, but {error}", fix)
        else:
            yield Finding("ok", subject, ", ".join(libraries))


def check_ros() -> Finding:
    """Whether a node can start on this Python."""
    spec = find_spec("rclpy")
    if spec is None or spec.origin is None:
        setups = sorted(Path("/opt/ros").glob("*/setup.bash"))
        fix = f"run `source {setups[-1]}`" if setups else how_to_install("ros-wheels")
        return Finding("problem", "ROS", "rclpy is not found, so no node can run", fix)
    folder = Path(spec.origin).parent
    built = [path.name for path in folder.glob("_rclpy_pybind11.cpython-3*")]
    if built and not any(name.endswith(EXTENSION_SUFFIXES[0]) for name in built):
        minor = built[0].split("-")[1][1:]
        message = f"{folder} is built for Python 3.{minor}, and this is 3.{sys.version_info.minor}"
        return Finding("problem", "ROS", message, _OWN_VENV)
    wheels = find_spec("ros_wheels_bootstrapper")
    if wheels and wheels.origin and not Path(wheels.origin).is_relative_to(folder.parent):
        message = f"the ROS wheels are installed beside the ROS in {folder.parent}"
        fix = f"leave that ROS unsourced, or {_OWN_VENV}, and install without [ros-wheels]"
        return Finding("problem", "ROS", message, fix)
    if error := _import_error(_ROS):
        fix = "install the missing ROS package, or source the setup of ROS again"
        if middleware := os.environ.get("RMW_IMPLEMENTATION"):
            fix = f"unset RMW_IMPLEMENTATION, unless {middleware} is installed; or {fix}"
        elif re.search("'(yaml|catkin_pkg|lark)'", error):  # these come from the system's packages
            fix = _OWN_VENV
        return Finding("problem", "ROS", error, fix)
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    if not (re.fullmatch(" *[0-9]{1,9}", domain) and int(domain) <= _LAST_DOMAIN):
        return Finding("problem", "ROS", f"ROS_DOMAIN_ID is {domain!r}", "set it to 0 to 101")
    if os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "OFF":
        message = "ROS_AUTOMATIC_DISCOVERY_RANGE is OFF, so no node finds another"
        return Finding("problem", "ROS", message, "set it to LOCALHOST")
    return Finding("ok", "ROS", f"rclpy in {folder.parent}, on ROS_DOMAIN_ID {int(domain)}")


def check_executables() -> Iterator[Finding]:
    """Whether the Python that `ros2 run` gives to a node, as scripts/node picks it, can run one."""
    prefixes = map(Path, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    prefix = next((each for each in prefixes if (each / "lib/sim2arm/policy_node").exists()), None)
    if prefix is None:
        if shutil.which("ros2"):
            fix = "run `colcon build`, and source its install/setup.bash; or use `sim2arm up`"
            yield Finding("note", "ros2 run", "the package sim2arm is not found", fix)
        return
    chosen = os.environ.get("SIM2ARM_PYTHON") or "python3"
    python = shutil.which(prefix / "bin/python") or shutil.which(chosen) or chosen
    if error := _import_error(["sim2arm.ros.nodes.policy_node"], python):
        fix = f"activate the venv before `ros2`, or `export SIM2ARM_PYTHON={sys.executable}`"
        yield Finding("problem", "ros2 run", f"the nodes get the Python {python}: {error}", fix)
    else:
        yield Finding("ok", "ros2 run", f"the nodes get the Python {python}")


def _import_error(modules: Collection[str], python: str = sys.executable) -> str:
    """Why `python` cannot import `modules`; empty if it can."""
    # Politely, because an arm may be running. Each name is printed before it is tried.
    code = "import os; os.nice(10)" + "".join(
        f"\nprint({name!r}, flush=True); import {name}" for name in modules
    )
    try:
        child = subprocess.run(
            [python, "-c", code], capture_output=True, errors="replace", timeout=_PATIENCE, cwd="/"
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if not child.returncode:
        return ""
    tried = [line for line in child.stdout.splitlines() if line in modules]
    lines = child.stderr.strip().splitlines() or [f"exit status {child.returncode}"]
    cause = next((line for line in reversed(lines) if re.match(r"\w+Error\b", line)), lines[-1])
    return f"importing {tried[-1] if tried else 'anything'} fails: {cause:.300}"
