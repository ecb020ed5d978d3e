"""After a stop nothing moves: the gripper, beside emulated motors and the shipped deadlines."""

import signal
import sys
from functools import wraps
from pathlib import Path

import numpy as np
import pytest
from hil_rig import Rig

pytest.importorskip("rclpy")
from geometry_msgs.msg import Point, PointStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool
from std_srvs.srv import SetBool, Trigger

from sim2arm import load_experiment
from sim2arm.ros.interface import messages

pytestmark = pytest.mark.realtime

DWELL = 0.6  # s at a point, after which the gripper moves


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("hil"), "cubemars", "task.kind=pick_and_place") as rig:
        rig.signals = rig.collect(Bool, "gripper", messages.LATCHED)
        rig.start_nodes()
        rig.picks = rig.publisher(PointStamped, "pick", subscribers=2)
        yield rig


def unless_stalled(test):
    """Repeat a test only if a stall of the computer has stopped the arm."""

    @wraps(test)
    def attempts(rig):
        for remaining in (2, 1, 0):
            rig.faults.clear()
            rig.stall = None
            try:
                return test(rig)
            except AssertionError:
                if not (remaining and rig.spin(0.1, lambda: rig.stall)):
                    raise

    return attempts


def enable(rig):
    rig.press_stop(False)
    # The topic and the service keep no order between them.
    reply = rig.until(lambda: "input is pressed" not in (reply := rig.enable()).message and reply)
    rig.faults[:] = [] if reply.success else [reply.message]
    assert reply.success, reply.message
    rig.signals.clear()
    rig.goal_status.clear()


def tip(rig):
    return rig.policy.task.tip(np.array(rig.state.position)).tolist()


def pick_here(rig):
    """The tip is there already, so a braked arm stays within the tolerance."""
    x, y, _ = tip(rig)
    rig.goal_status.clear()
    rig.picks.publish(PointStamped(point=Point(x=x, y=y)))
    return rig.until(lambda: rig.goal_status)[0]


def has_closed(rig):
    return any(each.data for each in rig.signals)


def heard_by_a_late_gripper(rig, seconds=0.3):
    heard = []
    late = rig.node.create_subscription(
        Bool, "gripper", lambda m: heard.append(m.data), messages.LATCHED
    )
    rig.spin(seconds, lambda: heard)
    rig.node.destroy_subscription(late)
    return heard


@unless_stalled
def test_a_stop_ends_a_pick_and_the_next_enable_does_not_resume_it(rig):
    enable(rig)
    assert pick_here(rig).name == "accepted"
    rig.spin(0.15)
    rig.press_stop()
    rig.spin(DWELL + 0.2)
    rig.until(lambda: rig.goal_status[-1].name != "accepted")
    assert not has_closed(rig)
    assert rig.goal_status[-1].name == "cleared" and "stop input" in rig.goal_status[-1].message
    refusal = pick_here(rig)
    assert refusal.name == "refused" and "stop input" in refusal.message
    assert not rig.call(SetBool, "grip", data=True).success
    enable(rig)
    rig.spin(DWELL + 0.2)
    assert not rig.signals and not rig.faults


@unless_stalled
def test_a_frozen_hardware_node_passes_nothing_on_and_a_waiting_client_hears_why(rig):
    enable(rig)
    words = ["send", "pick", *map(str, tip(rig)[:2]), "--wait", "--namespace", rig.namespace]
    client = rig.spawn(["nice", sys.executable, "-m", "sim2arm", *words])
    rig.until(lambda: rig.goal_status, every=0.005)
    assert rig.goal_status[0].name == "accepted" and not rig.faults
    rig.hardware.send_signal(signal.SIGSTOP)
    try:
        rig.call(SetBool, "grip", data=True)  # before the policy node can know
        rig.until(lambda: client.poll() is not None)
    finally:
        rig.hardware.send_signal(signal.SIGCONT)
    rig.await_fault()
    rig.faults.clear()  # this stall was meant
    assert client.returncode == 1 and "hardware node has ended, or is frozen" in client.output
    rig.spin(0.2)
    assert not has_closed(rig)
    enable(rig)
    assert pick_here(rig).name == "accepted"  # the policy node knows that it never closed


@unless_stalled
def test_a_command_is_latched_only_while_the_arm_runs(rig):
    enable(rig)
    assert rig.call(SetBool, "grip", data=True).success
    assert heard_by_a_late_gripper(rig, rig.patience) == [True]
    assert not rig.call(Trigger, "release").success
    rig.enable(False)
    assert heard_by_a_late_gripper(rig) == []
    enable(rig)
    assert heard_by_a_late_gripper(rig) == []


@unless_stalled
def test_an_object_is_held_through_a_restart_until_a_person_releases_it(rig):
    enable(rig)
    assert rig.call(SetBool, "grip", data=True).success
    rig.until(lambda: rig.signals)
    assert [each.data for each in rig.signals] == [True]
    for node in (rig.hardware, rig.policy_node):
        node.stop()
    commands = rig.collect(JointState, "torque_command")
    rig.start_nodes()
    rig.until(lambda: commands and commands[-1].effort[2] == 1)  # so no pick is taken
    assert not rig.call(SetBool, "grip", data=False).success
    assert [each.data for each in rig.signals] == [True]
    rig.until(lambda: rig.call(Trigger, "release").success)
    rig.until(lambda: not rig.signals[-1].data and commands[-1].effort[2] == 0)
    rig.until(lambda: not heard_by_a_late_gripper(rig), timeout=5)


def test_a_gripper_memory_that_cannot_be_written_is_named_at_the_start(rig):
    rig.hardware.stop()
    port = load_experiment(None, rig.graph["hardware_node"].parameters["set"]).hardware.cubemars
    memory = Path(f"{port.channel}.gripper-closed")
    memory.unlink(missing_ok=True)
    memory.mkdir()  # unlike a permission, this stops root too
    try:
        node = rig.launch("hardware_node")
        rig.until(lambda: node.poll() is not None or "recording to" in node.output)
        node.stop()
    finally:
        memory.rmdir()
    assert node.returncode == 2 and f"cannot write {memory}, which remembers" in node.output


def test_shadow_mode_moves_no_gripper(rig):
    rig.hardware.stop()
    settings = [*rig.graph["hardware_node"].parameters["set"], "hardware.shadow=true"]
    rig.hardware = rig.launch("hardware_node", set=settings)
    rig.until(lambda: rig.mode == "disabled")
    rig.faults.clear()
    enable(rig)
    rig.state = None  # the last one may be an earlier node's, and the limp arm has drifted since
    rig.until(lambda: rig.state)
    rig.until(lambda: pick_here(rig).name == "accepted")
    rig.until(lambda: rig.goal_status[-1].name == "picked")
    assert not rig.call(SetBool, "grip", data=True).success
    assert not rig.call(Trigger, "release").success
    assert not rig.signals
