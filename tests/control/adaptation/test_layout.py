"""What a network sees of the estimate, and what becomes of its action."""

import gymnasium
import numpy as np
import pytest

from sim2arm import load_experiment
from sim2arm.control.network import NetworkPolicy
from sim2arm.evaluation.rollouts.episodes import draw_episodes
from sim2arm.evaluation.verdict.runs import trace_batch
from sim2arm.hardware.safety.guard import shaking_amplitude
from sim2arm.hardware.safety.limits import SafetyLimits

ARMS = 32


def environment(*changes):
    return gymnasium.make_vec("sim2arm:Reach-v1", ARMS, experiment=load_experiment(None, changes))


def test_the_unguided_layout_lacks_the_guide_and_nothing_else():
    guide = environment().observation_fields["guide"]
    guided, _ = environment().reset(seed=0)
    unguided, _ = environment("task.observation=unguided").reset(seed=0)
    assert abs(guided[:, guide]).max(axis=1).min() > 0.1
    guided[:, guide] = 0.0
    assert (guided == unguided).all()


def test_random_actions_do_not_have_the_task_done_for_them():
    env = environment()
    env.reset(seed=0)
    random = np.random.default_rng(0)
    for _ in range(199):
        *_, info = env.step(random.uniform(-1, 1, (ARMS, 2)).astype(np.float32))
    assert np.median(info["distance"]) > 0.2


class Ringing(NetworkPolicy):
    def action(self, inputs):
        return np.tanh(0.1 - 30 * inputs[..., self.observation_fields["last_action"]])


@pytest.mark.parametrize(("layout", "is_relieved"), [("adaptive", True), ("unguided", False)])
def test_the_guide_relieves_a_network_that_rings_for_as_long_as_its_goal_lasts(layout, is_relieved):
    experiment = load_experiment(None, ["task.steps=500", f"task.observation={layout}"])
    episodes = draw_episodes(experiment.loaded_task, experiment.training_domain, ARMS, 0)
    trace = trace_batch(Ringing(experiment, [], []), experiment, episodes, "batched")
    is_calm = np.ptp(trace.torque[300:], axis=0) < shaking_amplitude(SafetyLimits(experiment))
    assert (is_calm.all(axis=1) & (trace.distance[-1] < 0.01) == is_relieved).all()
