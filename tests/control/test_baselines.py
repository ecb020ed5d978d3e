import numpy as np
import pytest
from core_arms import HANGING

from sim2arm import load_experiment, load_policy
from sim2arm.control.baselines import ComputedTorque, Gains, PdController
from sim2arm.control.policy_file import save_policy
from sim2arm.evaluation.gain_search import tune_baseline
from sim2arm.evaluation.rollouts.episodes import draw_episodes
from sim2arm.evaluation.rollouts.rollout import run_episodes
from sim2arm.sim.engines import make_simulator

GAINS = Gains(2.5, 2.5, 10.0, 10.0, 5.0, 5.0, 0.0, 1.0, 1.0, 0.1)


def hold_or_move(controller, start, goal, steps, **values):
    simulator = make_simulator(controller.experiment, "pybullet")
    parameters = controller.arm.nominal_batch()
    for name, value in values.items():
        parameters[name] = value
    measured = simulator.reset(parameters, start)[0]
    for _ in range(steps):
        simulator.step(controller(measured[:2], measured[2:], goal)[None])
    return simulator.state[0, :2]


def test_computed_torque_makes_each_joint_a_critically_damped_spring():
    experiment = load_experiment(None, [*HANGING, "task.rate=1000", "task.steps=1000"])
    controller = ComputedTorque(experiment, GAINS._replace(integral1=0.0, integral2=0.0))
    start, target = np.array([0.2, 1.0]), np.array([0.6, 1.3])
    position = hold_or_move(controller, start, experiment.loaded_task.tip(target), 400)
    remaining = (1 + 5 * 0.4) * np.exp(-5 * 0.4)
    assert position == pytest.approx(target + remaining * (start - target), abs=2e-3)


def test_integral_action_removes_the_sag_that_pd_keeps():
    experiment, start = load_experiment(None, HANGING), np.array([1.0, 0.5])
    unfiltered = PdController(experiment, GAINS)
    unfiltered.model = None  # the limit filter would at first doubt the nominal weight
    assert hold_or_move(unfiltered, start, None, 50) == pytest.approx(start)
    for kind, low, high in ((PdController, 0.02, 1), (ComputedTorque, 0, 1e-3)):
        position = hold_or_move(kind(experiment, GAINS), start, None, 500, payload=0.05)
        assert low <= abs(position - start).max() < high


def test_a_tuned_baseline_is_a_policy_file_that_reaches_its_goals(tmp_path):
    experiment = load_experiment()
    save_policy(
        tune_baseline(experiment, "computed_torque", generations=6), tmp_path / "policy.npz"
    )
    episodes = draw_episodes(experiment.loaded_task, experiment.training_domain, 200, 0)
    scores = run_episodes(load_policy(tmp_path / "policy.npz"), experiment, episodes, "batched")
    assert scores["success"].mean() > 0.9
