"""Every module imports, and the command's help loads none of the slow libraries."""

import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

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


def test_only_its_folder_and_the_registry_name_a_task():
    """import-linter sees the imports, and this the words."""
    package = Path(sim2arm.__file__).parent
    named = re.compile(r"pick.?and.?place|[\"'](pick|place)[\"']|kind\W{1,6}reach", re.I)
    own = {package / "tasks" / name for name in ("reach", "pick_and_place", "registry")}
    files = [path for end in ("py", "html") for path in package.rglob(f"*.{end}")]
    assert [f.name for f in files if f.parent not in own and named.search(f.read_text())] == []
