"""Fast DDS on UDP and 127.0.0.1 alone, where ordinary local ROS tools still reach it."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
from ros_harness import PATIENCE, bound_addresses, maps_shared_memory, needs_fast_dds

from sim2arm.errors import InputError
from sim2arm.ros.runtime.fast_dds_profile import Profile, profile_for_environment

pytestmark = needs_fast_dds

RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
LOCAL = Profile(loopback_only=True, peers=("127.0.0.1",))
OPEN = Profile(loopback_only=False, peers=("127.0.0.1",))
OURS = """
import os, rclpy
from sim2arm.ros.runtime import transport
{before}
environment = dict(os.environ)
nodes = [transport.private_node(role) for role in ("first", "second")]
assert os.environ == environment  # which RViz and other children inherit
print("ready", flush=True)
input()
"""
# Each of its participants sends its name, and waits to hear the names of all the others.
CROWD = """
import sys, rclpy
from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import String
from sim2arm.ros.interface.messages import LATCHED

def plain_node(name):
    context = rclpy.Context()
    context.init(args=[])
    return rclpy.create_node(name, context=context, start_parameter_services=False)

kind, count, total, topic = sys.argv[1:]
make = plain_node
if kind == "ours":
    from sim2arm.ros.runtime.transport import private_node as make
LATCHED.depth = int(total)
members = []
for index in range(int(count)):
    node, heard = make(f"{kind}{index}"), set()
    node.create_subscription(String, topic, lambda m, heard=heard: heard.add(m.data), LATCHED)
    node.create_publisher(String, topic, LATCHED).publish(String(data=node.get_name()))
    executor = SingleThreadedExecutor(context=node.context)
    executor.add_node(node)
    members.append((executor, heard))
print("ready", flush=True)
for executor, heard in members:
    while len(heard) < int(total):
        executor.spin_once(0.1)
print("heard all", flush=True)
input()
"""
# Off shared memory and off multicast, but on every interface.
USERS_PROFILE = OPEN.xml().replace("sim2arm", "mine")


@contextmanager
def running(script, *arguments, **options):
    """A Python process that has printed "ready", and that ends itself if it hangs."""
    script = f"import signal; signal.alarm({PATIENCE:.0f})\n{script}"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", script, *map(str, arguments)]
    with subprocess.Popen(command, text=True, **pipes, **options) as child:
        try:
            assert child.stdout.readline() == "ready\n", child.stderr.read()
            yield child
        finally:
            child.communicate("\n")


def test_ours_and_plain_nodes_hear_each_other_in_a_crowd():
    """The plain ones take the first ports, which are all that Fast DDS would try by default."""
    topic = f"/crowd_{os.getpid()}"
    with (
        running(CROWD, "plain", 6, 10, topic) as early,
        running(CROWD, "ours", 3, 10, topic) as ours,
    ):
        with running(CROWD, "late", 1, 10, topic) as late:
            for child in (early, ours, late):
                assert child.stdout.readline() == "heard all\n"
        assert bound_addresses(ours.pid) == {"127.0.0.1"}
        assert not maps_shared_memory(ours.pid)
        assert bound_addresses(early.pid) != {"127.0.0.1"}
        assert maps_shared_memory(early.pid)


def test_a_users_profile_cannot_undo_the_limit(tmp_path):
    names = ["DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml", "mine.xml"]
    for name in names:
        (tmp_path / name).write_text(USERS_PROFILE)
    variables = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
    environment = os.environ | dict.fromkeys(variables, "mine.xml")
    with running(OURS.format(before=""), env=environment, cwd=tmp_path) as child:
        assert bound_addresses(child.pid) == {"127.0.0.1"}
        assert not maps_shared_memory(child.pid)
        assert child.stderr.readline() == "sim2arm: without --network, mine.xml is not used\n"


def test_after_a_node_of_the_callers_own_the_range_stays_localhost():
    """No profile can load then, and the range SYSTEM_DEFAULT alone would mean the subnet."""
    before = "rclpy.init(); own = rclpy.create_node('own'); transport._using = None"
    with running(OURS.format(before=before)) as child:
        assert maps_shared_memory(child.pid)


def test_a_range_that_needs_no_profile_keeps_every_context_off_shared_memory():
    """OFF takes the same default transports as SUBNET, and sends nothing."""
    with running(OURS.format(before=""), env=os.environ | {RANGE: "OFF"}) as child:
        assert not maps_shared_memory(child.pid)


def test_a_profile_that_does_not_take_is_an_error():
    before = f"transport.Profile.xml = lambda _: {USERS_PROFILE!r}"
    refusal = pytest.raises(AssertionError, match=r"RunError: .* listens on 0\.0\.0\.0")
    with refusal, running(OURS.format(before=before)):
        pass


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({RANGE: "LOCALHOST"}, LOCAL),
        ({RANGE: "OFF"}, None),
        ({RANGE: "SUBNET", "SIM2ARM_NETWORK": "1"}, None),
        ({RANGE: "LOCALHOST", "SIM2ARM_NETWORK": "1"}, OPEN),
        ({RANGE: "LOCALHOST", "ROS_DISCOVERY_SERVER": "127.0.0.1"}, OPEN),
        (
            {RANGE: "LOCALHOST", "ROS_STATIC_PEERS": "127.0.0.2;localhost;"},
            Profile(loopback_only=False, peers=("127.0.0.2", "127.0.0.1")),
        ),
        ({RANGE: "LOCALHOST", "ROS_STATIC_PEERS": "127.0.0.2", "ROS_LOCALHOST_ONLY": "1"}, LOCAL),
        (
            {"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "1"},
            Profile(loopback_only=True, peers=()),
        ),
        ({"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "0", RANGE: "LOCALHOST"}, None),
    ],
)
def test_the_profile_reaches_as_far_as_the_settings_ask(monkeypatch, environment, expected):
    monkeypatch.setattr(os, "environ", environment)
    assert profile_for_environment() == expected


def test_a_static_peer_without_an_address_is_named(monkeypatch):
    monkeypatch.setattr(os, "environ", {RANGE: "LOCALHOST", "ROS_STATIC_PEERS": "a..b"})
    with pytest.raises(InputError, match=r"'a\.\.b' in ROS_STATIC_PEERS"):
        profile_for_environment()
