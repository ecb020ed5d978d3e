"""The camera's error and delay, against closed forms, and wherever they act."""

import gymnasium
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sim2arm import load_experiment, load_policy
from sim2arm.evaluation.rollouts.episodes import draw_episodes
from sim2arm.evaluation.rollouts.rollout import run_episodes, trace_episodes
from sim2arm.evaluation.transfer import paired_episodes
from sim2arm.tasks.camera import sight

POLICY = load_policy()


def test_a_point_is_turned_about_the_first_axis_and_shifted_in_the_plane():
    task = load_experiment("vertical_arm").loaded_task  # it hangs along -z, and turns about -y
    parameters = task.arm.nominal_batch(5)
    parameters["camera_rotation"], parameters["camera_offset_x"] = 0.3, 0.01
    parameters["camera_offset_y"] = 0.02
    points = task.draw_points(np.random.default_rng(0), 5)
    expected = Rotation.from_rotvec([0, -0.3, 0]).apply(points[:, 0]) + np.array([0.02, 0, -0.01])
    assert sight(task.arm, parameters, points)[:, 0] == pytest.approx(expected)
    assert (sight(task.arm, task.arm.nominal_batch(5), points) == points).all()


@pytest.mark.parametrize("engine", ["batched", "pybullet"])
def test_the_arm_goes_to_the_seen_goal_and_is_scored_on_the_true_one(engine):
    experiment = load_experiment(None, ["test.camera_offset_y=-0.03"])
    scores = run_episodes(POLICY, experiment, paired_episodes(experiment)["test"][:6], engine)
    assert scores["final_error"] == pytest.approx(0.03, abs=0.004)
    assert not scores["success"].any()


def test_each_arm_stays_until_its_own_camera_reports():
    experiment = POLICY.experiment
    episodes = draw_episodes(experiment.loaded_task, experiment.nominal_domain, 1, 0).repeat(3)
    episodes["parameters"]["camera_delay"] = 0, 0.2, 0.61
    (trace,) = trace_episodes(POLICY, experiment, "batched", episodes)
    assert (abs(trace.torque).max(axis=2) > 1).argmax(axis=0).tolist() == [0, 10, 31]
    assert (trace.distance[-1] < 0.005).all()


def test_a_goal_that_is_seen_out_of_reach_fails_only_its_own_episode():
    experiment = POLICY.experiment
    episodes = paired_episodes(experiment)["training"][:2]
    episodes["goal"], episodes["parameters"]["camera_offset_x"] = (0.9, 0, 0), (0.2, 0)
    assert run_episodes(POLICY, experiment, episodes, "batched")["success"].tolist() == [0, 1]


def test_gymnasium_shows_the_seen_goal_late_and_measures_the_true_one():
    camera = ["randomization.camera_offset_x=0.03", "randomization.camera_delay=0.1"]
    envs = gymnasium.make_vec("sim2arm:Reach-v1", 8, experiment=load_experiment(None, camera))
    observation, _ = envs.reset(seed=0)
    for step in range(150):
        assert (abs(observation[:, :2]).max() < 0.02) == (step < 5) or step > 20
        observation, *_, info = envs.step(POLICY.action(observation))
        assert info["goal_changed"].tolist() == [step < 5] * 8
    assert info["distance"] == pytest.approx(0.03, abs=0.004)


def test_a_camera_changes_no_other_draw():
    camera = load_experiment(None, ["randomization.camera_rotation={uniform: [-0.01, 0.01]}"])
    without, having = (paired_episodes(each)["test"] for each in (POLICY.experiment, camera))
    assert np.ptp(having["parameters"]["camera_rotation"]) > 0.019
    having["parameters"]["camera_rotation"] = 0
    assert (having == without).all()
    # A seed's episodes are part of what stored reports mean.
    assert without["parameters"]["payload"][1] == pytest.approx(0.04077563)
