import subprocess
import sys

import numpy as np
import pytest

from sim2arm import InputError, load_policy
from sim2arm.evaluation.rollouts.episodes import draw_episodes
from sim2arm.evaluation.rollouts.rollout import run_chained, run_episodes
from sim2arm.sim.engines import make_simulator
from sim2arm.tasks.gate import judge

GOAL = [0.5, 0.3, 0.0]


@pytest.fixture
def policy():
    return load_policy()


def test_the_shipped_policy_passes_the_gate_in_pybullet(policy):
    experiment = policy.experiment
    for domain in (experiment.training_domain, experiment.test_domain):
        scores = run_episodes(
            policy, experiment, draw_episodes(policy.task, domain, 200, 7), "pybullet"
        )
        assert judge(policy.task, experiment.gate, scores).reasons == ()


def test_the_shipped_policy_passes_on_goals_that_follow_one_another(policy):
    experiment = policy.experiment
    episodes = draw_episodes(policy.task, experiment.test_domain, 1000, 7)
    scores = run_chained(policy, make_simulator(experiment, "batched", 50), episodes, experiment)
    assert judge(policy.task, experiment.gate, scores).reasons == ()


def test_without_a_goal_it_holds_the_arm_where_it_is(policy):
    simulator = make_simulator(policy.experiment, "batched", 50)
    episodes = draw_episodes(policy.task, policy.experiment.training_domain, 50, 0)
    measured = simulator.reset(episodes["parameters"], episodes["start"], velocity=0.3)
    for _ in range(100):
        simulator.step(policy(measured[:, :2], measured[:, 2:], None))
    assert np.linalg.norm(simulator.tip() - policy.task.tip(episodes["start"]), axis=1).max() < 0.01


def test_one_arm_and_a_batch_get_the_same_torques(policy):
    readings = np.random.default_rng(0).normal(0, 0.3, (20, 3, 4))
    goals = np.tile(GOAL, (20, 3, 1))
    goals[10:, 0] = [0.2, -0.6, 0.0]  # another arm's new goal must not touch this one's
    together = [policy(r[:, :2], r[:, 2:], g)[2] for r, g in zip(readings, goals, strict=True)]
    policy.reset()
    alone = [policy(r[2, :2], r[2, 2:], GOAL) for r in readings]
    assert np.array(alone) == pytest.approx(np.array(together), abs=1e-10)


def test_torques_stay_within_the_limits_for_wild_readings(policy):
    for reading in np.random.default_rng(0).standard_cauchy((200, 4)) * 100:
        assert (abs(policy(reading[:2], reading[2:], GOAL)) <= 5).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([0, np.nan], [0, 0], GOAL), "position is not finite"),
        (([0, 0], [np.inf, 0], GOAL), "velocity is not finite"),
        (([0, 0], [1e200, 0], GOAL), "velocity is not finite"),
        (([0, 0, 0], [0, 0], GOAL), "one value a joint"),
        (([0, 0], [0, 0], [0.5, 0.3]), "x y z"),
        (([0, 0], [0, 0], [2, 0, 0]), "unreachable"),
        (([0, 0], [0, 0], [0.5, np.nan, 0]), "goal is not finite"),
        (([0, 0], "fast", GOAL), "must be numbers"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_history_alone(policy, arguments, cause):
    undisturbed = load_policy()
    for each in (policy, undisturbed):
        each([0.1, 0.2], [0.3, 0.1], GOAL)
    with pytest.raises(InputError, match=cause):
        policy(*arguments)
    assert (policy([0.1, 0.3], [0.2, 0.2], GOAL) == undisturbed([0.1, 0.3], [0.2, 0.2], GOAL)).all()


def test_running_a_policy_needs_no_heavy_library():
    program = (
        "import sys, sim2arm; sim2arm.load_policy()([0, 0], [0, 0], [0.5, 0.3, 0]);"
        "print(sorted({'torch', 'numba', 'pybullet', 'scipy', 'gymnasium'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
