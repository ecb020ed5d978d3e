"""Small Stable-Baselines3 models, and `sim2arm import` as a function."""

import gymnasium
import numpy as np
import torch

from sim2arm import load_policy
from sim2arm.cli.main import main
from sim2arm.envs.sb3 import Sb3VecEnv


def arms(name="Reach-v0", experiment=None, count=2):
    return Sb3VecEnv(gymnasium.make_vec(f"sim2arm:{name}", count, experiment=experiment))


def model_of(algorithm, env, steps=0, gain=2.0, options=None, **settings):
    """Its weights are random, and `gain` times the size that keeps a layer's variance."""
    if algorithm.__name__ in ("SAC", "TD3", "DDPG"):
        settings |= {"buffer_size": 1000, "learning_starts": 1000}
    options = {"net_arch": [8, 8]} | (options or {})
    model = algorithm("MlpPolicy", env, policy_kwargs=options, seed=0, **settings)
    model.learn(steps)
    with torch.no_grad():
        for tensor in model.policy.parameters():
            tensor.normal_(0.0, gain / tensor.shape[-1] ** 0.5)
    return model


def run_import(path, env="Reach-v0", *options):
    out = path.parent / "out"
    return main(["import", str(path), "--env", env, "--out", str(out), "--overwrite", *options])


def imported(path, env="Reach-v0", *options):
    assert run_import(path, env, *options) == 0
    return load_policy(path.parent / "out")


def refusal(capsys, path, env="Reach-v0", *options):
    assert run_import(path, env, *options) == 2
    assert not (path.parent / "out").exists()
    return capsys.readouterr().err


def random_observations(size, count=200):
    return np.random.default_rng(0).normal(0.0, 1.0, (count, size)).astype(np.float32)
