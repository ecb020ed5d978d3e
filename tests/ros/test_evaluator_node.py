"""Evaluation in lockstep through the three nodes, as real processes."""

import json
import random
import signal

import pytest
from ros_harness import PATIENCE, Probe

from sim2arm.cli.main import main

pytest.importorskip("rclpy")
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from sim2arm.ros.interface import messages

SHORT = ["evaluate.episodes=7", "task.steps=30", "evaluate.analyses=[]"]
ENDLESS = ["evaluate.episodes=5000", "evaluate.analyses=[]"]


def returns(out):
    distributions = json.loads((out / "report.json").read_text())["distributions"]
    return distributions["training"]["returns"] + distributions["test"]["returns"]


def relay(probe, kind, source, target, loss):
    """Pass messages on, but lose the first and then a share of them. Returns those lost."""
    publisher, lost = probe.node.create_publisher(kind, target, messages.EVENTS), []
    dice = random.Random(0)

    def forward(message):
        if lost and dice.random() > loss:
            publisher.publish(message)
        else:
            lost.append(message)

    probe.node.create_subscription(kind, source, forward, messages.EVENTS)
    return lost


def test_a_lossy_graph_gives_the_returns_of_the_evaluation_in_process(tmp_path):
    main(["evaluate", "--out", str(tmp_path / "here"), *(f"--set={each}" for each in SHORT)])
    with Probe() as probe:
        losses = [
            relay(probe, JointState, "joint_states", "states_in", 0.1),
            relay(probe, JointState, "commands_out", "torque_command", 0.1),
            relay(probe, PointStamped, "goal", "goal_in", 0.1),
            relay(probe, DiagnosticStatus, "status_out", "goal_status", 0.1),
            relay(probe, Float64MultiArray, "trace_out", "trace", 0.1),
        ]
        probe.start("simulator_node", "-r", "trace:=trace_out", set=SHORT, lockstep=True, steps=1)
        remaps = ["joint_states:=states_in", "torque_command:=commands_out", "goal:=goal_in"]
        remaps.append("goal_status:=status_out")
        probe.start("policy_node", *(word for each in remaps for word in ("-r", each)), set=SHORT)
        evaluator = probe.start(
            "evaluator_node", set=SHORT, out=str(tmp_path / "nodes"), timeout=60
        )
        probe.until(lambda: evaluator.poll() is not None)
    assert evaluator.returncode == 1  # so few episodes prove nothing
    assert all(losses)
    assert returns(tmp_path / "nodes") == pytest.approx(returns(tmp_path / "here"), abs=1e-8)


@pytest.fixture(scope="module")
def graph():
    with Probe() as probe:
        probe.children = {
            "simulator": probe.start("simulator_node", lockstep=True, steps=1),
            "policy": probe.start("policy_node"),
        }
        yield probe


def evaluating(probe, out, **parameters):
    """An evaluator whose first episode has begun."""
    evaluator = probe.start("evaluator_node", set=ENDLESS, out=str(out), **parameters)
    probe.until(lambda: "evaluating" in evaluator.output)
    return evaluator


@pytest.mark.parametrize("victim", ["policy", "simulator"])
def test_a_frozen_node_ends_the_run_with_an_error(graph, tmp_path, victim):
    evaluator = evaluating(graph, tmp_path, timeout=3)
    graph.children[victim].send_signal(signal.SIGSTOP)
    try:
        assert evaluator.wait(PATIENCE) == 1
    finally:
        graph.children[victim].send_signal(signal.SIGCONT)
    assert f"the {victim} node" in evaluator.output and "Traceback" not in evaluator.output
    assert not list(tmp_path.iterdir())


def test_someone_elses_goal_is_an_error_and_not_a_wrong_result(graph, tmp_path):
    evaluator, goals = evaluating(graph, tmp_path), graph.publisher(PointStamped, "goal")
    goal = PointStamped(point=Point(x=0.4, y=0.4))
    graph.until(lambda: evaluator.poll() is not None, lambda: goals.publish(goal))
    assert evaluator.returncode == 1 and "someone else sent a goal" in evaluator.output


def test_it_vouches_only_for_the_policy_that_ran(graph, tmp_path):
    from sim2arm.control.policy_file import load_policy, save_policy

    other = load_policy()
    other.notes["changed"] = True
    save_policy(other, tmp_path / "other.npz")
    evaluator = graph.start("evaluator_node", policy=str(tmp_path / "other.npz"), out=str(tmp_path))
    assert evaluator.wait(PATIENCE) == 2
    assert "another policy" in evaluator.output
