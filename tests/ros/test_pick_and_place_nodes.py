"""Picks, places, the gripper and the camera, on the real nodes."""

import json
import sys

import numpy as np
import pytest
from ros_harness import PATIENCE, Probe

from sim2arm import load_policy
from sim2arm.cli.main import main

pytest.importorskip("rclpy")
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray
from std_srvs.srv import SetBool

from sim2arm.ros.interface import messages
from sim2arm.ros.interface.arm_status import SIMULATOR, ArmStatus

SIM2ARM = [sys.executable, "-m", "sim2arm"]
POLICY = "pick_and_place"
PICK, PLACE = (0.3, 0.0, -0.2), (0.1, 0.0, -0.4)


def test_the_nodes_give_the_results_of_the_evaluation_in_process(tmp_path):
    # So short that some episodes end with the object in hand, which the next must not inherit.
    changes = ["evaluate.episodes=7", "task.steps=125", "evaluate.analyses=[]"]
    changes += ["test.camera_delay={uniform: [0, 0.2]}", "test.camera_rotation=0.002"]
    options = [POLICY, *(f"--set={each}" for each in changes)]
    main(["evaluate", *options, "--out", str(tmp_path / "here")])
    with Probe() as probe:
        sources = {"policy": POLICY, "set": changes}
        probe.start("simulator_node", lockstep=True, steps=1, **sources)
        probe.start("policy_node", **sources)
        signals = probe.collect(Bool, "gripper")
        evaluator = probe.start("evaluator_node", out=str(tmp_path / "nodes"), **sources)
        probe.until(lambda: evaluator.poll() is not None)
    here, nodes = (
        json.loads((tmp_path / name / "report.json").read_text())["distributions"]
        for name in ("here", "nodes")
    )
    assert any(signal.data for signal in signals) and here["training"]["largest_jump"] > 0
    for name in here:
        for figure in ("returns", "largest_jump", "median_pick_error"):
            assert nodes[name][figure] == pytest.approx(here[name][figure], abs=1e-8)


@pytest.fixture(scope="module")
def graph():
    """In lockstep, so that a busy machine changes nothing."""
    with Probe() as probe:
        probe.start("simulator_node", policy=POLICY, lockstep=True, paced=True, payload=0.3)
        probe.start("policy_node", policy=POLICY)
        probe.statuses = probe.collect(DiagnosticStatus, "goal_status")
        probe.signals = probe.collect(Bool, "gripper", messages.LATCHED)
        probe.states = probe.collect(JointState, "joint_states", messages.SUBSCRIBE)
        probe.until(lambda: len(probe.states) > 50 and probe.node.count_publishers("goal_status"))
        yield probe


def send(probe, *words):
    command = [*SIM2ARM, "send", *map(str, words)]
    child = probe.spawn([*command, "--namespace", probe.namespace])
    probe.until(lambda: child.poll() is not None, timeout=PATIENCE)
    return child.returncode, child.output


def shoulder_torque(probe):
    probe.spin(0.3)
    probe.states.clear()
    probe.until(lambda: len(probe.states) > 30)
    return np.mean([state.effort[0] for state in probe.states])


def test_an_object_is_picked_kept_through_an_enable_and_placed(graph):
    assert not graph.signals  # a node that starts leaves the gripper alone
    status, output = send(graph, "pick", *PICK, "--wait")
    assert status == 0 and "picked: the tip is" in output
    loaded = shoulder_torque(graph)
    graph.call(SetBool, "enable", data=True)
    graph.until(lambda: graph.statuses[-1].name == "cleared")
    picks = graph.publisher(PointStamped, "pick", subscribers=2)
    picks.publish(PointStamped(point=Point(x=0.1, z=-0.4)))
    graph.until(lambda: "the gripper is closed" in graph.statuses[-1].message)
    assert [signal.data for signal in graph.signals] == [False, True]
    status, output = send(graph, "place", *PICK, "--wait")
    assert status == 0 and "placed: the tip is" in output
    assert [signal.data for signal in graph.signals] == [False, True, False]
    assert loaded - shoulder_torque(graph) == pytest.approx(0.3 * 9.81 * PICK[0], abs=0.3)


def test_a_node_that_starts_beside_a_running_arm_does_not_drop_its_object():
    running = ArmStatus(SIMULATOR, None, gripper_closed=True, mode="running").to_message()
    with Probe() as probe:
        statuses = probe.collect(DiagnosticStatus, "goal_status")
        requests = probe.collect(JointState, "gripper_request")
        probe.start("policy_node", policy=POLICY)
        arm = probe.publisher(DiagnosticStatus, "arm_status", messages.LATCHED)
        picks = probe.publisher(PointStamped, "pick", subscribers=2)
        probe.node.create_timer(0.1, lambda: arm.publish(running))
        probe.spin(0.5)
        pick = PointStamped(point=Point(x=0.1, z=-0.4))
        probe.until(
            lambda: any("gripper is closed" in s.message for s in statuses),
            lambda: picks.publish(pick),
        )
        assert not requests


def test_the_simulators_camera_reports_a_point_late_and_off(graph):
    assert graph.set_parameters("simulator", camera_offset_y=0.02, camera_delay=0.5).successful
    goals, scene = (
        graph.collect(PointStamped, "goal"),
        graph.publisher(PointStamped, "scene/goal", subscribers=2),
    )
    graph.until(lambda: graph.node.count_publishers("goal") and graph.states)
    graph.spin(0.5)
    before = messages.stamp_of(graph.states[-1])
    scene.publish(PointStamped(point=Point(x=PLACE[0], z=PLACE[2])))
    graph.until(lambda: graph.statuses[-1].name == "reached")
    assert messages.stamp_of(graph.states[-1]) - before > (0.5 + 0.5) * 1e9  # the delay, the hold
    assert goals[0].point.x == pytest.approx(PLACE[0] + 0.02)
    tip = load_policy(POLICY).task.tip(np.array(graph.states[-1].position))
    assert tip == pytest.approx([PLACE[0] + 0.02, 0, PLACE[2]], abs=0.005)


def test_the_emulated_arm_feels_the_object_while_the_gripper_is_closed():
    """A steady 1 N m lifts the hanging arm until gravity balances it; the elbow is stuck."""
    changes = ["hardware.driver=ros2_control", "hardware.emulator.dynamics=nominal"]
    changes += ["hardware.ros2_control.states=states", "hardware.ros2_control.commands=commands"]
    changes += ["randomization.payload=0.3", "randomization.load_friction=0"]
    changes += ["randomization.friction={per_joint: [0, 5]}", "randomization.damping=1.5"]
    with Probe() as probe:
        probe.start("emulator_node", experiment=POLICY, set=changes)
        states = probe.collect(JointState, "states", messages.SUBSCRIBE)
        commands, gripper = (
            probe.publisher(Float64MultiArray, "commands"),
            probe.publisher(Bool, "gripper"),
        )
        moment = 0.5268 * 0.3005 + 0.6516 * (0.3 + 0.1787)  # kg m, from the URDF
        for closed in (False, True, False):
            angle = np.arcsin(1 / (9.81 * (moment + closed * 0.3 * 0.5)))

            def push(closed=closed):
                commands.publish(Float64MultiArray(data=[1.0, 0.0]))
                gripper.publish(Bool(data=closed))

            def rests(angle=angle):
                latest = [state.position[0] for state in states[-40:]]
                return len(latest) == 40 and np.allclose(latest, angle, atol=0.005)

            probe.until(rests, push)


@pytest.mark.realtime
def test_picks_and_places_are_measured_on_emulated_motors(tmp_path):
    """Near points and a wide tolerance, because a busy machine stalls the loop."""
    changes = ["task.kind=pick_and_place", "task.steps=100", "task.tolerance=0.08"]
    changes += ["task.hold_time=0.1", "task.goal=[0.8, 0.3, 0]", "task.place=[0.7, 0.4, 0]"]
    changes += ["hardware.timeout=1", "randomization.damping=0.6"]
    with Probe() as probe:
        options = ["--namespace", probe.namespace, *(f"--set={each}" for each in changes)]
        probe.spawn([*SIM2ARM, "up", "hil", *options], cwd=tmp_path)
        probe.until(lambda: probe.call(SetBool, "enable", data=True).success)
        options += ["--goals=1", "--out", str(tmp_path)]
        child = probe.spawn([*SIM2ARM, "evaluate", "--hardware", *options])
        probe.until(lambda: child.poll() is not None)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["goals"][0]["place"] == [0.7, 0.4, 0] and report["goals"][0]["success"]
    assert 0 < report["measured"]["largest_jump"] < 0.14  # from the place, not from the pick
