"""A virtual screen, and stand-ins for the two ROS programs that have no wheels."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

# They take their command lines through ROS's own parser, and write down what they were given.
_STAND_IN = """#!{python}
import json, os, signal, sys, time
signal.signal(signal.SIGINT, signal.SIG_DFL)
from pathlib import Path
import rclpy
from rclpy.signals import SignalHandlerOptions
rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
node = rclpy.create_node("{node}", automatically_declare_parameters_from_overrides=True)
given = {{name: each.value for name, each in node.get_parameters_by_prefix("").items()}}
given |= {{"pid": os.getpid(), "tf": node.resolve_topic_name("/tf"), "node": node.get_name()}}
if "-d" in sys.argv:
    given["layout"] = json.loads(Path(sys.argv[sys.argv.index("-d") + 1]).read_text())
node.destroy_node()
Path(sys.argv[0] + ".partial").write_text(json.dumps(given))
Path(sys.argv[0] + ".partial").rename(sys.argv[0] + ".json")
time.sleep(600)
"""


@contextmanager
def virtual_screen():
    """Yield the DISPLAY of a new X server."""
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not installed")
    options = "-displayfd 1 -screen 0 900x900x24 -nolisten tcp -noreset"
    with subprocess.Popen(["Xvfb", *options.split()], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


def rviz_stand_ins(prefix):
    """Install them. Return the variable that finds them, and the files that they will write."""
    notes = []
    for name, node in (("robot_state_publisher", "robot_state_publisher"), ("rviz2", "rviz")):
        program = prefix / "lib" / name / name
        program.parent.mkdir(parents=True)
        program.write_text(_STAND_IN.format(python=sys.executable, node=node))
        program.chmod(0o755)
        notes.append(program.with_suffix(".json"))
    path = os.pathsep.join(filter(None, [str(prefix), os.environ.get("AMENT_PREFIX_PATH")]))
    return {"AMENT_PREFIX_PATH": path}, notes
