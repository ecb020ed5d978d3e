import numpy as np
import pytest

from sim2arm import InputError, load_experiment


@pytest.fixture(scope="module")
def task():
    return load_experiment().loaded_task


def test_starts_and_goals_fill_the_reference_region(task):
    random = np.random.default_rng(0)
    goals, starts = task.sample_goals(random, 20_000), task.sample_starts(random, 20_000)
    quartiles = np.linspace(0, 1, 5)
    radius = np.linalg.norm(goals, axis=1)
    assert np.quantile(radius, quartiles) == pytest.approx(0.3 + 0.6 * quartiles, abs=0.01)
    for angle in (np.arctan2(goals[:, 1], goals[:, 0]), *starts.T):
        assert np.quantile(angle, quartiles) == pytest.approx(np.pi * (quartiles - 0.5), abs=0.03)


def test_the_target_pose_reaches_the_goal_inside_the_limits(task):
    random = np.random.default_rng(0)
    goals, poses = task.sample_goals(random, 1000), task.ik.sample_poses(random, 1000)
    target = np.transpose(task.ik.target_pose(goals[:, 0], goals[:, 1], *poses.T))
    assert task.tip(target) == pytest.approx(goals)
    assert (abs(target) < task.arm.upper - 0.1).all()


@pytest.mark.parametrize("elbow", [1.2, -1.2])
def test_an_arm_on_its_goal_keeps_its_elbow_side(task, elbow):
    x, y, _ = task.tip(np.array([0.4, elbow]))
    assert task.ik.target_pose(x, y, 0.4, elbow) == pytest.approx((0.4, elbow))


@pytest.mark.parametrize(
    ("goal", "cause"),
    [
        ([1.5, 0, 0], "reaches from 0 to 1 m"),
        ([0.5, 0, 0.3], "off the arm's plane"),
        ([0.02, 0, 0], "past its stop"),
        ([0.5, np.nan, 0], "not finite"),
    ],
)
def test_an_unreachable_goal_is_refused_by_its_cause(task, goal, cause):
    with pytest.raises(InputError, match=cause):
        task.ik.check_goal(np.array(goal, float))
