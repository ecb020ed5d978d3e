"""Pick-and-place through Gymnasium."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from sim2arm import InputError, load_policy

POLICY = load_policy("pick_and_place")
PICK, PLACE = [0.3, 0.0, -0.2], [-0.3, 0.0, -0.25]


def test_one_arm_carries_the_payload_from_the_pick_to_the_place():
    env = gymnasium.make("sim2arm:PickAndPlace-v1")
    check_env(env.unwrapped, skip_render_check=True)
    observation, info = env.reset(seed=1, options={"goal": PICK, "place": PLACE})
    events, truncated, rewards = [], False, []
    while not truncated:
        was_gripping = info["gripping"]
        observation, reward, _, truncated, info = env.step(POLICY.action(observation))
        rewards.append(reward)
        assert (env.unwrapped.batch.simulator.parameters["payload"][0] > 0) == info["gripping"]
        if info["gripping"] != was_gripping:
            events.append((info["goal"].tolist(), info["progress"], info["distance"] < 0.005))
    assert events == [(PICK, 1, True), (PLACE, 2, True)] and len(rewards) == 600
    # Staying at the pick point must not pay better than the way to the place.
    assert min(rewards[np.argmax(np.array(rewards) > 0.26) :]) > 0.25


def test_any_experiment_can_carry_and_each_episode_starts_empty():
    envs, policy = (
        gymnasium.make_vec("sim2arm:PickAndPlace-v1", 16, experiment="lab_arm"),
        load_policy(),
    )
    observation, info = envs.reset(seed=0)
    for _ in range(2):
        assert not info["gripping"].any() and not info["progress"].any()
        for _ in range(400):
            observation, _, _, truncated, info = envs.step(policy.action(observation))
        assert truncated.all() and (info["progress"] == 2).all()
        observation, *_, info = envs.step(policy.action(observation))


def test_in_training_the_payload_comes_and_goes_whatever_the_policy_does():
    envs = gymnasium.make_vec("sim2arm:PickAndPlace-v1", 32, roaming=True)
    envs.reset(seed=0)
    infos = [envs.step(np.zeros((32, 2)))[-1] for _ in range(300)]
    gripping = np.array([info["gripping"] for info in infos])
    assert np.diff(gripping, axis=0).sum() > 32 and 0.3 < gripping.mean() < 0.7
    assert (
        np.diff([info["context"] for info in infos], axis=0).any(axis=2)
        == np.diff(gripping, axis=0)
    ).all()


def test_reaching_has_no_place():
    with pytest.raises(InputError, match="unknown option 'place'"):
        gymnasium.make("sim2arm:Reach-v1").reset(options={"place": [0.5, 0, 0]})
