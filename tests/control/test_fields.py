"""The names of an observation's fields say what is in them."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest

from sim2arm import load_experiment
from sim2arm.control.fields import STATES
from sim2arm.control.network import NetworkPolicy


@pytest.mark.parametrize("layout", STATES)
def test_the_fields_tile_the_observation_and_hold_what_they_name(layout):
    experiment = load_experiment(None, [f"task.observation={layout}", "task.history=3"])
    env = gymnasium.make("sim2arm:Reach-v1", experiment=experiment, engine="batched")
    fields = env.unwrapped.observation_fields
    env.reset(seed=0, options={"position": [0.3, 0.8], "goal": [0.5, 0.3, 0.0]})
    observation, *_, info = env.step(np.array([0.01, -0.02]))
    assert np.r_[tuple(fields.values())].tolist() == list(range(len(observation)))
    envs = gymnasium.make_vec("sim2arm:Reach-v1", 2, experiment=experiment)
    assert envs.observation_fields == fields == NetworkPolicy(experiment, [], []).observation_fields

    setup = experiment.setup
    expected = {"joint_position": info["position"], "joint_velocity": info["velocity"]}
    expected["tip_error"] = (setup.tip(info["position"]) - info["goal"])[:2]
    expected["elbow"] = np.sin(0.8), np.cos(0.8)
    expected["last_action"] = info["torque"] / setup.torque_scale
    expected["error"] = (setup.ik.target_pose(0.5, 0.3, 0.3, 0.8) - info["position"]) / 2
    for name in expected.keys() & fields.keys():
        assert observation[fields[name]] == pytest.approx(expected[name], abs=0.005), name
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    assert not [name for name in fields if f"`{name}`" not in manual]
