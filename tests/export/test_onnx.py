import json
from pathlib import Path

import numpy as np
import pytest

from sim2arm import load_experiment, load_policy
from sim2arm.cli.main import main
from sim2arm.control.adaptation.layout import STATE_SIZE
from sim2arm.control.adaptation.records import AdaptiveGains
from sim2arm.control.baselines import BASELINES, Gains
from sim2arm.control.fields import observation_fields
from sim2arm.control.network import NetworkPolicy
from sim2arm.control.observation import observation_size
from sim2arm.export.onnx_model import to_onnx
from sim2arm.files import SHARE
from sim2arm.sim.engines import make_simulator

onnxruntime = pytest.importorskip("onnxruntime")

HANGING = ["arm.gravity=[9.81,0,0]", "arm.torque_limit=[20,20]"]


def worst_difference(policy, model, arms=24, steps=240):
    """In closed loop, with goals that change on the way and reach round behind the arm."""
    session, task = onnxruntime.InferenceSession(model), policy.task
    random = np.random.default_rng(0)
    simulator = make_simulator(policy.experiment, "batched", arms)
    parameters = policy.experiment.training_domain.sample(random, arms)
    state = simulator.reset(parameters, task.ik.sample_poses(random, arms), np.arange(arms))
    memory = np.zeros((arms, session.get_inputs()[3].shape[1]))
    goal, worst = task.sample_goals(random, arms), 0.0
    policy.reset()
    for step in range(steps):
        if step % 40 == 39:
            other = task.tip(0.8 * task.ik.sample_poses(random, arms))
            goal = np.where(
                (task.ik.can_hold(other) & (random.random(arms) < 0.5))[:, None], other, goal
            )
        position, velocity = state[:, :2].copy(), state[:, 2:].copy()
        inputs = {"position": position, "velocity": velocity, "goal": goal, "memory": memory}
        torque, memory = session.run(["torque", "next_memory"], inputs)
        expected = policy(position, velocity, goal)
        assert np.isfinite(torque).all()
        worst = max(worst, abs(torque - expected).max())
        state = simulator.step(expected)
    return worst


@pytest.mark.parametrize("path", sorted((SHARE / "policies").glob("*.npz")), ids=lambda p: p.stem)
def test_the_exported_file_gives_a_shipped_policys_torques(path, tmp_path):
    assert main(["export", str(path), "--out", str(tmp_path)]) == 0
    policy, model = load_policy(path), (tmp_path / "policy.onnx").read_bytes()
    assert worst_difference(policy, model) < 1e-5
    facts = onnxruntime.InferenceSession(model).get_modelmeta().custom_metadata_map
    assert json.loads(facts["period"]) == policy.period
    assert json.loads(facts["joint_names"]) == list(policy.joint_names)


@pytest.mark.parametrize("kind", BASELINES)
def test_a_baseline_on_a_hanging_arm(kind):
    gains = Gains(5.0, 5.0, 8.0, 8.0, 4.0, 4.0, 0.01, 1.0, 1.0, 0.05)
    gains = AdaptiveGains() if kind == "adaptive" else gains
    policy = BASELINES[kind](load_experiment(None, HANGING), gains)
    assert worst_difference(policy, to_onnx(policy), steps=100) < 1e-5


@pytest.mark.parametrize("layout", ["adaptive", "unguided"])
def test_a_network_that_rings(layout):
    weights = np.zeros((STATE_SIZE, 2))
    experiment = load_experiment(None, [f"task.observation={layout}"])
    weights[observation_fields(experiment.task)["last_action"]] = -30 * np.eye(2)
    policy = NetworkPolicy(experiment, [], [(weights, np.full(2, 0.1))])
    assert worst_difference(policy, to_onnx(policy), arms=4, steps=60) < 1e-5


def test_the_workspace_of_the_export_is_in_its_limit_filter(tmp_path):
    box = "hardware.workspace=[[-0.5, 0.9], [-0.4, 1.2], [0, 0]]"
    assert main(["export", "--out", str(tmp_path), "--set", box]) == 0
    model = (tmp_path / "policy.onnx").read_bytes()
    confined = load_policy().confined_to(load_experiment(None, [box]))
    assert worst_difference(confined, model, steps=60) < 1e-5
    assert worst_difference(load_policy(), model, steps=60) > 1


def test_a_policy_of_version_1():
    policy = load_policy(Path(__file__).parents[1] / "stored" / "lab_policy_v1.npz")
    assert worst_difference(policy, to_onnx(policy), steps=60) < 1e-5


def test_a_network_without_an_encoder():
    experiment, random = load_experiment(None, ["task.observation=lab"]), np.random.default_rng(1)
    shapes = [(observation_size(experiment.loaded_task), 16), (16, 2)]
    actor = [(random.normal(0, 0.3, shape), random.normal(0, 0.1, shape[1])) for shape in shapes]
    policy = NetworkPolicy(experiment, [], actor)
    assert worst_difference(policy, to_onnx(policy), steps=50) < 1e-5


def test_an_earlier_export_is_kept(tmp_path, capsys):
    (tmp_path / "policy.onnx").write_text("earlier")
    assert main(["export", "--out", str(tmp_path)]) == 2
    assert (tmp_path / "policy.onnx").read_text() == "earlier"
    assert "--overwrite" in capsys.readouterr().err
