"""The simulator node stops as the hardware does, with the shipped arms and deadlines."""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from ros_harness import Probe

from sim2arm import load_experiment
from sim2arm.cli.main import main
from sim2arm.sim.engines import make_simulator

pytest.importorskip("rclpy")
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool
from std_srvs.srv import SetBool, Trigger

from sim2arm.ros.interface import messages
from sim2arm.ros.safety.stop_socket import RELAYED, send_stop
from sim2arm.ros.simulation.brake import SimulatedBrake, simulated_limits

pytestmark = pytest.mark.realtime

FAR = PointStamped(point=Point(x=0.0, y=0.8))


@pytest.fixture(scope="module")
def running():
    """Only the simulator knows of the workspace. It is told that this is Humble."""
    with Probe() as probe, pytest.MonkeyPatch.context() as patch:
        probe.policy_node = probe.start("policy_node")
        patch.setenv("ROS_DISTRO", "humble")
        box = "hardware.workspace=[[-1.2, 1.2], [-0.4, 1.2], [0, 0]]"
        probe.simulator = probe.start("simulator_node", distribution="nominal", start=0, set=[box])
        patch.undo()
        probe.states = probe.collect(JointState, "joint_states", messages.SUBSCRIBE)
        probe.arm_statuses = probe.collect(DiagnosticStatus, "arm_status")
        probe.statuses = probe.collect(DiagnosticStatus, "goal_status")
        # Last: the policy node finds subscriptions in order, so a command shows that it has all.
        probe.commands = probe.collect(JointState, "torque_command", messages.SUBSCRIBE)
        probe.scene = probe.publisher(PointStamped, "scene/goal", subscribers=2)
        probe.goals = probe.publisher(PointStamped, "goal", subscribers=2)
        probe.is_broken = False
        probe.button = probe.publisher(Bool, "stop", subscribers=4)  # the node's and the relay's
        probe.until(lambda: probe.commands and probe.states and any(probe.states[-1].effort))
        probe.patience = 15.0  # all has started and compiled
        yield probe


@pytest.fixture
def probe(running):
    """A running arm, whatever the last test left. Nodes that cannot give one fail at once."""
    if running.is_broken:
        pytest.fail("an earlier test has left the nodes unable to run")
    running.is_broken = True
    assert send(running, "stop", "--clear") == 0
    assert running.set_parameters("simulator", camera_delay=0.0).successful
    reply = running.call(SetBool, "enable", data=True)
    assert reply.success, reply.message
    epoch = running.call(Trigger, "reset").message
    await_policy(running, epoch)
    running.statuses.clear()
    running.is_broken = False
    return running


def await_policy(probe, epoch):
    """Until the policy node has answered in `epoch`, it may refuse a goal for the last stop."""
    probe.until(lambda: probe.commands[-1].header.frame_id == epoch)
    probe.until(lambda: probe.states[-1].header.frame_id == epoch)
    probe.until(lambda: probe.arm_statuses and probe.arm_statuses[-1].name == "running")


def relay_of(probe):
    pid = probe.simulator.pid
    (relay,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return int(relay)


def is_pressed(probe):
    return "stop input is pressed" in probe.call(SetBool, "enable", data=True).message


def reply_to(probe, goal):
    probe.statuses.clear()
    probe.goals.publish(goal)
    return probe.until(lambda: probe.statuses)[0]


def send(probe, *words):
    return main(["send", *words, "--namespace", probe.namespace])


def disable(probe):
    probe.call(SetBool, "enable", data=False)
    return "disabled"


def stop_topic(probe):
    probe.button.publish(Bool(data=True))
    probe.until(lambda: probe.statuses[-1].name == "cleared")
    assert is_pressed(probe)
    probe.button.publish(Bool(data=False))
    return "stop input"


def frozen_policy(probe):
    probe.policy_node.send_signal(signal.SIGSTOP)
    try:
        probe.until(lambda: "no fresh command" in probe.arm_statuses[-1].message, every=0.02)
    finally:
        probe.policy_node.send_signal(signal.SIGCONT)
    return "no fresh command"


@pytest.mark.parametrize("stop", [disable, stop_topic, frozen_policy])
def test_a_stop_in_mid_move_brakes_and_the_goal_is_gone(probe, stop):
    assert reply_to(probe, FAR).name == "accepted"
    probe.until(lambda: abs(probe.states[-1].velocity[0]) > 1.5, every=0.005)
    began = np.array(probe.states[-1].position)
    cause = stop(probe)
    probe.until(lambda: np.abs([each.velocity for each in probe.states[-5:]]).max() < 0.1)
    rest = np.array(probe.states[-1].position)
    assert abs(rest - began).max() < 1.0
    probe.until(lambda: probe.statuses[-1].name == "cleared")
    assert cause in probe.statuses[-1].message
    assert cause in reply_to(probe, FAR).message
    probe.until(lambda: probe.call(SetBool, "enable", data=True).success)
    probe.spin(0.3)
    assert probe.states[-1].position == pytest.approx(rest, abs=0.03)


def test_a_reset_does_not_undo_a_stop_that_followed_missing_commands(probe):
    probe.spin(0.1)
    frozen_policy(probe)
    assert send(probe, "stop") == 0
    probe.call(Trigger, "reset")
    probe.spin(0.1)
    status = reply_to(probe, FAR)
    assert send(probe, "stop", "--clear") == 0
    assert status.name == "refused" and "stop input" in status.message


def test_a_point_in_the_camera_does_not_outlast_a_stop(probe):
    assert probe.set_parameters("simulator", camera_delay=0.5).successful
    probe.scene.publish(FAR)
    probe.spin(0.1)
    disable(probe)
    probe.scene.publish(FAR)
    probe.until(lambda: probe.statuses)
    probe.call(SetBool, "enable", data=True)
    probe.spin(0.6)
    assert [each.name for each in probe.statuses] == ["refused"]


def test_send_wait_ends_with_the_cause_of_a_stop(probe):
    words = ["send", "goal", "0", "0.8", "--wait", "--namespace", probe.namespace]
    client = probe.spawn([sys.executable, "-m", "sim2arm", *words])
    probe.until(lambda: probe.statuses)
    assert send(probe, "stop") == 0
    assert client.wait(probe.patience) == 1 and "the stop input was pressed" in client.output
    assert probe.call(Trigger, "reset").success
    assert not probe.call(SetBool, "enable", data=True).success
    assert send(probe, "stop", "--clear") == 0
    assert probe.call(SetBool, "enable", data=True).success


def test_send_stop_needs_no_middleware_that_can_see_the_node(probe, monkeypatch):
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_absent")
    assert send(probe, "stop") == 0
    assert "stop input" in probe.call(SetBool, "enable", data=True).message
    assert send(probe, "stop", "--clear") == 0


def test_an_idle_button_does_not_clear_a_stop_that_was_sent(probe):
    assert send(probe, "stop") == 0
    probe.button.publish(Bool(data=False))
    probe.spin(0.1)
    reply = probe.call(SetBool, "enable", data=True)
    assert send(probe, "stop", "--clear") == 0
    assert not reply.success and "--clear" in reply.message


def test_on_humble_a_relay_that_is_not_hidden_passes_a_stop_on_and_never_clears_it(probe):
    """This ROS hides nothing, so a second relay listens on a topic that the simulator does not."""
    relay = relay_of(probe)
    assert b"ROS_LOCALHOST_ONLY=0" in Path(f"/proc/{relay}/environ").read_bytes().split(b"\0")
    second = probe.start("stop_relay", "-r", "stop:=terminal", "-r", "__node:=second")
    terminal = probe.publisher(Bool, "terminal", subscribers=2)
    terminal.publish(Bool(data=True))
    probe.until(lambda: is_pressed(probe))
    terminal.publish(Bool(data=False))
    probe.spin(0.1)
    assert not probe.call(SetBool, "enable", data=True).success
    second.stop()
    assert send(probe, "stop", "--clear") == 0


def test_a_relay_that_is_late_does_not_press_a_released_button_again(probe):
    relay = relay_of(probe)
    os.kill(relay, signal.SIGSTOP)
    try:
        probe.button.publish(Bool(data=True))
        probe.until(lambda: is_pressed(probe))
        probe.button.publish(Bool(data=False))
        probe.until(lambda: not is_pressed(probe))
    finally:
        os.kill(relay, signal.SIGCONT)
    probe.spin(0.5)
    assert not is_pressed(probe)


def test_a_release_that_a_later_press_has_overtaken_does_not_clear_it(probe):
    assert send_stop(probe.namespace, RELAYED, sent=time.time_ns() + 60 * 10**9)
    probe.button.publish(Bool(data=False))
    probe.spin(0.1)
    assert is_pressed(probe)


def test_a_goal_beyond_the_workspace_is_refused(probe):
    status = reply_to(probe, PointStamped(point=Point(x=0.5, y=-0.6)))
    assert status.name == "refused" and "outside hardware.workspace" in status.message


def test_a_stop_that_was_latched_before_the_node_began_holds():
    with Probe() as probe:
        probe.node.create_publisher(Bool, "stop", messages.LATCHED).publish(Bool(data=True))
        child = probe.start("simulator_node")
        probe.until(lambda: "the stop input was pressed" in child.output)
        assert not probe.call(SetBool, "enable", data=True).success


@pytest.mark.parametrize("domain", ["nominal", "test"])
def test_a_vertical_arm_sinks(domain):
    experiment = load_experiment("vertical_arm")
    simulator = make_simulator(experiment, "pybullet")
    simulator.reset(experiment.domain(domain).sample(np.random.default_rng(0), 1), [1.2, 0.3])
    brake = SimulatedBrake(simulated_limits(experiment), simulator)
    speeds = []
    for _ in range(600):
        torque = brake.torque()
        simulator.step(torque)
        speeds.append(abs(simulator.state[0, 2]))
    assert max(speeds) < 1.0  # a fall reaches 6 rad/s
    assert abs(simulator.state[0, 0]) < 0.15 and not torque.any()


def test_a_goal_is_refused_by_limits_that_were_set_after_training():
    with Probe() as probe:
        probe.start("policy_node", policy="vertical_arm", set=["task.holding_share=0.2"])
        probe.statuses = probe.collect(DiagnosticStatus, "goal_status")
        probe.goals = probe.publisher(PointStamped, "goal", subscribers=2)
        goal = PointStamped(point=Point(x=0.4, z=-0.2))
        # Again and again: a node that has just started may not have found the subscription.
        status = probe.until(lambda: probe.statuses, lambda: probe.goals.publish(goal))[0]
        assert status.name == "refused" and "more torque" in status.message
