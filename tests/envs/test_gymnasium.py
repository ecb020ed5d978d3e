import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from sim2arm import InputError, load_experiment, load_policy
from sim2arm.envs.sb3 import Sb3VecEnv
from sim2arm.sim.bullet.simulator import BulletSimulator

NAME = "sim2arm:Reach-v1"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("experiment", [None, "lab_exercise"])
def test_the_checker_passes(experiment):
    env = gymnasium.make(NAME, experiment=experiment).unwrapped
    assert isinstance(env.batch.simulator, BulletSimulator)
    check_env(env)


@pytest.mark.parametrize("imports", ["gymnasium", "sim2arm, gymnasium", "gymnasium, sim2arm"])
def test_it_is_registered_whatever_the_order_of_imports(imports):
    program = f"import {imports}; print(gymnasium.make_vec({NAME!r}, 3).reset()[0].shape[0])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "3"


def test_both_environments_give_the_same_episode():
    single, batch = gymnasium.make(NAME), gymnasium.make_vec(NAME, 1)
    assert single.reset(seed=3)[0] == pytest.approx(batch.reset(seed=3)[0][0])
    for action in np.random.default_rng(0).uniform(-0.2, 0.2, (40, 2)):
        one, many = single.step(action), batch.step(action[None])
        assert one[0] == pytest.approx(many[0][0], abs=1e-4)
        assert one[1] == pytest.approx(many[1][0], abs=1e-6)


def test_episodes_time_out_and_restart_with_new_dynamics():
    env = gymnasium.make_vec(NAME, 4)
    first = env.reset(seed=0)[1]["context"]
    for step in range(1, 402):
        _, reward, terminated, truncated, info = env.step(np.zeros((4, 2)))
        assert not terminated.any()
        assert truncated.tolist() == [step in (200, 401)] * 4
        assert (info["context"] == first).all() == (step <= 200)
        assert reward.any() == (step != 201)


def test_the_labs_task_has_its_observation_reward_and_end():
    env = gymnasium.make(NAME, experiment="lab_exercise")
    observation, _ = env.reset(options={"position": [0, np.pi / 2]})
    assert observation == pytest.approx([0, np.pi / 2, 0, 0, 0.1, 0.1])
    _, reward, terminated, _, info = env.step(np.array([0.2, 0.0]))
    assert reward == pytest.approx(-(info["distance"] ** 2 + 0.001))
    assert not terminated
    env.reset(options={"position": [0, np.pi / 2], "goal": [0.51, 0.5, 0]})
    assert env.step(np.zeros(2))[2]


def test_roaming_changes_goals_in_mid_episode():
    env = gymnasium.make_vec(NAME, 64, roaming=True)
    env.reset(seed=0)
    changes = 0
    for _ in range(199):
        before = env.batch.loop.true_goal.copy()
        changed = env.step(np.zeros((64, 2)))[4]["goal_changed"]
        assert (changed == (env.batch.loop.true_goal != before).any(axis=1)).all()
        changes += changed.sum()
    assert changes > 64


def test_a_nan_action_and_an_unreachable_goal_are_refused():
    env = gymnasium.make(NAME).unwrapped
    with pytest.raises(InputError, match="unreachable"):
        env.reset(options={"goal": [3, 0, 0]})
    env.reset(seed=0)
    with pytest.raises(InputError, match="not finite"):
        env.step(np.array([np.nan, 0]))


@pytest.mark.parametrize("make", [lambda: gymnasium.make(NAME), lambda: make_vec_env(NAME, 2)])
def test_stable_baselines_runs_on_the_pybullet_environment(make):
    model = TD3("MlpPolicy", make(), learning_starts=400, policy_kwargs={"net_arch": [16]}).learn(
        420
    )
    assert [episode["l"] for episode in model.ep_info_buffer] == [200, 200]


def test_stable_baselines_learns_on_the_batched_environment():
    experiment = load_experiment(None, ["task.steps=100", "train.reward.distance=1"])
    env = VecNormalize(
        Sb3VecEnv(gymnasium.make_vec(NAME, 128, experiment=experiment)), norm_obs=False
    )
    model = PPO(
        "MlpPolicy", env, 3e-3, 32, 1024, 5, 0.95, seed=0, policy_kwargs={"log_std_init": -1}
    )

    def final_distance():
        observations = env.reset()
        for _ in range(99):
            observations = env.step(model.predict(observations, deterministic=True)[0])[0]
        return np.median(env.venv.env.batch.distance)

    before = final_distance()
    model.learn(120_000)
    assert final_distance() < before / 4


@pytest.mark.filterwarnings("ignore:.*out of date")
def test_version_0_has_the_observation_and_the_action_that_its_policies_were_trained_on():
    policy = load_policy(Path(__file__).parents[1] / "stored" / "lab_policy_v1.npz")
    env = gymnasium.make("sim2arm:Reach-v0")
    observation, info = env.reset(seed=0)
    for _ in range(100):
        torque = policy(info["position"], info["velocity"], info["goal"])
        observation, _, _, _, info = env.step(policy.action(observation))
        assert info["torque"] == pytest.approx(torque, abs=1e-4)
    assert info["distance"] < 0.01
