"""The paper's three tasks, each against the original."""

import os
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from sim2arm.envs.contextual.navigation import Navigation
from sim2arm.envs.contextual.pendulum import Pendulum
from sim2arm.envs.contextual.walker import Walker


def started(kind, parameters, count=1, seed=0):
    systems, random = kind(count), np.random.default_rng(seed)
    systems.parameters[:] = parameters
    systems.start(random, np.arange(count))
    return systems, random


@pytest.mark.parametrize("parameters", [(0.1, 0.1), (0.1, 2), (1, 1), (2, 0.1), (2, 2)])
def test_the_pendulum_follows_gymnasiums_through_a_whole_episode(parameters):
    ours, random = started(Pendulum, parameters)
    env = gymnasium.make("Pendulum-v1", g=10.0)
    env.reset()
    env.unwrapped.m, env.unwrapped.l = parameters
    env.unwrapped.state = np.array([ours.angle[0], ours.speed[0]])
    for step in range(1, ours.episode_steps + 1):
        action = random.uniform(-1, 1, (1, 1))
        observation, reward, _, truncated, _ = env.step(2 * action[0])
        assert ours.step(random, action)[0][0] == pytest.approx(reward, abs=1e-9)
        assert ours.observe()[0] == pytest.approx(observation, abs=1e-6)
        assert truncated == (step == ours.episode_steps)


def dm_walker(gravity, friction, seed):
    os.environ.setdefault("MUJOCO_GL", "disable")
    from dm_control import suite

    env = suite.load("walker", "walk", task_kwargs={"random": seed})
    env.physics.model.opt.gravity[2] = -gravity
    env.physics.model.geom_friction[:, 0] *= friction
    return env


@pytest.mark.parametrize("parameters", [(10, 1), (1, 0.1), (1, 2), (20, 0.1), (20, 2)])
def test_each_of_the_walkers_steps_is_dm_controls(parameters):
    """The walker is chaotic, so each step starts from dm_control's state."""
    ours, random = started(Walker, parameters)
    env = dm_walker(*parameters, seed=1)
    env.physics.model.opt.tolerance = 0  # its solver then runs to the end, as ours does
    step, contacts = env.reset(), 0
    for count in range(1, ours.episode_steps + 1):
        ours.states[0, :2] = env.physics.data.qpos, env.physics.data.qvel
        action = random.uniform(-1, 1, (1, 6)) * (count % 200 < 150)  # it lies still at times
        step = env.step(action[0])
        assert ours.step(random, action)[0][0] == pytest.approx(step.reward, abs=1e-9)
        observation = np.hstack(list(step.observation.values()))
        assert abs(ours.observe()[0] - observation).max() < 1e-6
        contacts += env.physics.data.ncon > 0
    assert step.last()
    assert contacts > 100


def test_the_walker_starts_as_dm_controls_does():
    env = dm_walker(10, 1, seed=2)
    theirs = np.array([env.reset() and env.physics.get_state()[:18] for _ in range(400)])
    ours = started(Walker, (10, 1), 4000)[0].states[:, :2].reshape(-1, 18)
    for level in (0, 0.5, 1):
        gap = np.quantile(ours, level, axis=0) - np.quantile(theirs, level, axis=0)
        assert (abs(gap) <= 0.08 * np.ptp(theirs, axis=0)).all()


def test_navigations_steps_are_safety_gymnasiums():
    theirs = np.load(Path(__file__).with_name("safety_gymnasium_steps.npz"))
    ours, random = started(Navigation, theirs["parameters"], len(theirs["states"]))
    ours.states[:], ours.layouts[:] = theirs["states"], theirs["layouts"]
    rewards, costs = ours.step(random, theirs["actions"])
    assert rewards == pytest.approx(theirs["rewards"], abs=1e-9)
    assert costs.tolist() == theirs["costs"].tolist()
    errors = abs(ours.observe() - theirs["observations"])
    errors[theirs["arrived"], 12:28] = 0  # the new goal is drawn at random
    assert errors.max() < 1e-6
    assert min(theirs["arrived"].sum(), costs.sum()) > 5
    moved = (ours.layouts != theirs["layouts"]).any(axis=2)
    assert moved[:, 0].tolist() == theirs["arrived"].tolist()
    assert not moved[:, 1:].any()


def test_navigation_lays_things_out_apart_and_inside_the_square():
    ours, _ = started(Navigation, (1, 1), 500)
    points = np.concatenate([ours.states[:, None, :2], ours.layouts], axis=1)
    keepouts = np.array([0.4, 0.305, *[0.18] * 8, 0.15])
    gaps = np.linalg.norm(points[:, None] - points[:, :, None], axis=3) + 9 * np.eye(11)
    assert (gaps >= keepouts + keepouts[:, None]).all()
    assert abs(points).max(axis=(0, 2)) == pytest.approx(1.5 - keepouts, abs=0.02)
