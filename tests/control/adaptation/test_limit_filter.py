"""Controllers that do their worst, behind the limit filter, on the corners of the ranges."""

import subprocess
import sys

import numpy as np
import pytest
from generated_arms import generated_experiment

from sim2arm import InputError, load_experiment, load_policy
from sim2arm.control.adaptation.adapter import Adapter
from sim2arm.control.adaptation.records import AdaptiveGains
from sim2arm.control.baselines import AdaptiveComputedTorque
from sim2arm.control.policy import Policy
from sim2arm.control.policy_file import experiment_for
from sim2arm.control.workspace import outside
from sim2arm.evaluation.rollouts.confinement import resting_poses
from sim2arm.evaluation.verdict.any_goal import run_any_goal
from sim2arm.sim.engines import make_simulator

BOX = "hardware.workspace=[[-0.5, 0.9], [-0.4, 1.2], [0, 0]]"


class Reckless(Policy):
    """Full torque in random directions, for anything from a period to seconds."""

    kind = "reckless"

    def _begin(self, q1, q2, v1, v2):
        self.random = np.random.default_rng(1)
        self.chance = np.exp(self.random.uniform(np.log(0.01), np.log(0.6), len(q1)))
        self.push = self.random.choice([-1.0, 1.0], (2, len(q1)))

    def _torque(self, q1, q2, v1, v2):
        other = self.random.choice([-1.0, 0.0, 1.0], self.push.shape)
        self.push = np.where(self.random.random(len(q1)) < self.chance, other, self.push)
        return tuple(self.push * self.torque_limit[:, None])

    def contents(self):
        raise NotImplementedError

    from_contents = contents


def breaches(policy, experiment, count, engine="batched"):
    random = np.random.default_rng(0)
    domain = experiment.training_domain
    corners = domain.quantile(random.random((count, domain.dimensions)).round())
    simulator = make_simulator(experiment, engine, count, domain.max_delay)
    measured = simulator.reset(corners, resting_poses(experiment, random, count), np.arange(count))
    breached = np.zeros(count, bool)
    for _ in range(200):
        if experiment.loaded_task.has_gripper:
            simulator.grip(simulator.gripping ^ (random.random(count) < 0.01))
        torque = policy(measured[:, :2], measured[:, 2:], None)
        assert (abs(torque) <= experiment.hardware.torque_fraction * policy.torque_limit).all()
        simulator.step(torque)
        breached |= simulator.limit_reached | outside(experiment, simulator.state[:, :2], 0.0)
    return breached.sum()


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("lab_arm", []),
        ("lab_arm", [BOX]),
        ("lab_arm", ["hardware.torque_fraction=0.3"]),
        ("lab_arm", ["arm.speed_limit=[3, 4]"]),
        ("vertical_arm", []),
        ("pick_and_place", []),
    ],
    ids=str,
)
def test_no_torque_reaches_a_limit_that_was_set_before_or_after_training(name, changes):
    experiment = load_experiment(name, changes)
    policy = Reckless(load_experiment(name)).confined_to(experiment)
    assert breaches(policy, experiment, 600) == 0


def test_it_holds_in_pybullet_and_without_it_nearly_every_arm_breaks_a_limit():
    experiment = load_experiment(None, [BOX])
    policy = Reckless(experiment)
    assert breaches(policy, experiment, 40, "pybullet") == 0
    policy.reset()
    policy.model = None
    assert breaches(policy, experiment, 40) > 35


@pytest.mark.parametrize("seed", [112, 116])
def test_an_arm_that_falls_quickly_starts_under_its_speed_limits_and_is_not_shaken(seed):
    experiment = generated_experiment(seed)
    policy = AdaptiveComputedTorque(experiment, AdaptiveGains())
    assert experiment.task.rate >= 200
    assert run_any_goal(policy, experiment, 512).breaches == 0


def test_slowing_the_shoulder_does_not_whip_the_elbow():
    experiment = load_experiment()
    policy = Reckless(experiment)
    adapter = Adapter(policy.model, policy.limits, AdaptiveGains())
    adapter.read((2.6, 0.5, 1.65, 0.0), (2.6, 0.5))
    state = adapter.state
    state.doubt = 0.0
    wanted = np.array(state.bias) + np.array(state.mass) @ [4.0, 0.0]
    accelerations = np.linalg.solve(state.mass, np.subtract(adapter.send(wanted), state.bias))
    assert accelerations[0] < 0
    assert accelerations[1] == pytest.approx(0, abs=1e-3)


def test_it_leaves_a_gentle_torque_alone():
    class Gentle(Reckless):
        def _torque(self, q1, q2, v1, v2):
            return 0.3 - v1, -0.1 - v2

    experiment = load_experiment(None, [BOX])
    policy = Gentle(experiment)
    simulator = make_simulator(experiment, "batched")
    measured = simulator.reset(experiment.nominal_arm.nominal_batch(), [0.0, 1.5])
    for _ in range(50):
        torque = policy(measured[:, :2], measured[:, 2:], None)
        assert torque[0] == pytest.approx([0.3, -0.1] - measured[0, 2:], abs=1e-12)
        simulator.step(torque)


@pytest.mark.parametrize("changes", [[], [BOX]], ids=["stops", "walls"])
def test_an_arm_that_was_parked_at_a_limit_stays_there_without_a_goal(changes):
    experiment = load_experiment(None, changes)
    arm = experiment.nominal_arm
    random = np.random.default_rng(0)
    poses = random.uniform(arm.lower, arm.upper, (40_000, 2))
    near = (np.minimum(poses - arm.lower, arm.upper - poses) < 0.06).any(axis=1)
    if changes:
        near = outside(experiment, poses, 0.03) & ~outside(experiment, poses, 0.0)
    poses = poses[near][:300]
    simulator = make_simulator(experiment, "batched", len(poses))
    arms = experiment.training_domain.sample(random, len(poses))
    measured = simulator.reset(arms, poses, np.arange(len(poses)))
    policy = load_policy().confined_to(experiment)
    for _ in range(200):
        simulator.step(policy(measured[:, :2], measured[:, 2:], None))
        assert abs(simulator.state[:, :2] - poses).max() < 0.02


def test_a_batch_gives_the_same_torques_without_numba():
    program = (
        "import sim2arm; policy = sim2arm.load_policy()\n"
        "for k in range(5):\n"
        "    torque = policy([[0, k / 9], [1, 1]], [[0, 0], [0, 1]], [[0.5, 0.3, 0]] * 2)\n"
        "print(torque.round(9).tolist())"
    )
    compiled, interpreted = (
        subprocess.check_output([sys.executable, "-c", start + program])
        for start in ("", "import sys; sys.modules['numba'] = None\n")
    )
    assert compiled == interpreted


def test_a_policy_keeps_the_share_of_the_speed_limit_that_it_was_trained_with():
    policy = Reckless(load_experiment(None, ["task.speed_share=0.3"]))
    slow = load_experiment(None, ["arm.speed_limit=[4, 4]"])
    assert breaches(policy.confined_to(load_experiment()), slow, 200) == 0
    with pytest.raises(InputError, match="speed_share is part of the policy"):
        experiment_for(load_policy(), None, ["task.speed_share=0.3"])
    assert experiment_for(policy, None, ["task.speed_share=0.6"])


def test_a_goal_that_is_cancelled_at_once_leaves_an_arm_calm_beside_its_wall():
    experiment = load_experiment(None, [BOX])
    random = np.random.default_rng(0)
    poses = random.uniform(experiment.nominal_arm.lower, experiment.nominal_arm.upper, (60_000, 2))
    poses = poses[outside(experiment, poses, 0.02) & ~outside(experiment, poses, 0.002)][:300]
    simulator = make_simulator(experiment, "batched", len(poses))
    arms = experiment.training_domain.sample(random, len(poses))
    measured = simulator.reset(arms, poses, np.arange(len(poses)))
    policy = load_policy().confined_to(experiment)
    goals = np.tile([0.5, 0.3, 0.0], (len(poses), 1))
    torques = []
    for step in range(200):
        torques.append(policy(measured[:, :2], measured[:, 2:], goals if step == 20 else None))
        simulator.step(torques[-1])
    assert np.diff(torques[100:], axis=0).std(axis=0).max() < 0.25


def test_cancelling_a_goal_beside_a_wall_does_not_open_the_workspace():
    class Cancelled(Reckless):
        def __call__(self, position, velocity, goal):
            waiting = np.arange(len(position)) % 2 == self.calls % 20 // 10
            self.calls += 1
            goals = np.tile([0.5, 0.3, 0.0], (len(position), 1))
            return super().__call__(position, velocity, goals, waiting)

    experiment = load_experiment(None, [BOX])
    policy = Cancelled(experiment)
    policy.calls = 0
    assert breaches(policy, experiment, 600) == 0
