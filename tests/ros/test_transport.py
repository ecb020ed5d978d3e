import subprocess
import sys

import pytest

rclpy = pytest.importorskip("rclpy", reason="ROS 2 is not installed")

SCRIPT = """
import resource, rclpy
from contextlib import nullcontext
from sim2arm.ros.runtime.transport import without_shared_memory
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
rclpy.init()
with {}():
    print("another line", flush=True)
    node = rclpy.create_node("transport")
assert resource.getrlimit(resource.RLIMIT_FSIZE) == limits
print("/dev/shm/fast" in open("/proc/self/maps").read())
"""


def run(manager):
    script = SCRIPT.format(manager)
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )


def test_a_node_maps_no_shared_memory_and_other_messages_still_show():
    if run("nullcontext").stdout != "another line\nTrue\n":
        pytest.skip("this middleware uses no shared memory")
    result = run("without_shared_memory")
    assert result.stdout == "another line\nFalse\n" and "SHM" not in result.stderr
