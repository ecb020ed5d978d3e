"""Every module imports, and the command's help loads none of the slow libraries."""

import pkgutil
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec

import sim2arm


def test_every_module_imports():
    names = [each.name for each in pkgutil.walk_packages(sim2arm.__path__, "sim2arm.")]
    assert "sim2arm.ros.nodes.policy_node" in names
    if not find_spec("rclpy"):
        names = [name for name in names if not name.startswith("sim2arm.ros.")]
    for name in names:
        if name != "sim2arm.ros.launch.description" or find_spec(
            "launch_ros"
        ):  # the wheels lack it
            import_module(name)


def test_help_imports_no_slow_library():
    code = "import sys, sim2arm.cli.main as m; m.build_parser().format_help(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "sim2arm.cli.doctor" in loaded
    assert not {"numpy", "pydantic", "rclpy", "rich"} & set(loaded)
