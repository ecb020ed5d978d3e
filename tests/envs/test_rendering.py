"""Pictures of the arm, against where a plain projection puts its tip and its goal."""

import shutil
import subprocess
from xml.etree import ElementTree

import gymnasium
import numpy as np
import pytest

from sim2arm import InputError, load_experiment
from sim2arm.arm.kinematics import tip_position
from sim2arm.arm.model import ArmSettings, build_arm
from sim2arm.sim.appearance import visible_urdf
from sim2arm.sim.bullet.scene import Scene

NAME = "sim2arm:Reach-v1"


def center_of(image, channel):
    """Of the pixels that are plainly red (0) or green (1): right and up, in reaches."""
    others = np.delete(image, channel, axis=2).max(axis=2)
    is_orange = image[..., 0] > np.maximum(image[..., 1], image[..., 2])
    is_orange &= image[..., 1] > image[..., 2]
    rows, columns = np.nonzero((image[..., channel] > 1.8 * others) & ~is_orange)
    return np.array([columns.mean() - 240, 240 - rows.mean()]) / 240 * 1.1


@pytest.mark.parametrize("engine", ["pybullet", "batched"])
@pytest.mark.parametrize(
    ("experiment", "goal", "seen"),
    [("lab_arm", [0.3, 0.6, 0], [0.3, 0.6]), ("vertical_arm", [0.3, 0, -0.2], [0.6, -0.4])],
)
def test_the_picture_shows_the_goal_and_the_tip_on_it(engine, experiment, goal, seen):
    env = gymnasium.make(NAME, experiment=experiment, engine=engine, render_mode="rgb_array")
    env.reset(seed=0, options={"goal": goal})
    image, task = env.render(), env.unwrapped.batch.task
    assert (image.shape, image.dtype) == ((480, 480, 3), np.uint8)
    assert env.metadata["render_fps"] == task.settings.rate
    assert center_of(image, 0) == pytest.approx(seen, abs=0.06)
    pose = task.ik.target_pose(*task.arm.to_plane(np.array(goal))[:2], 0.0, 0.0)
    env.reset(options={"goal": goal, "position": pose})
    assert center_of(env.render(), 1) == pytest.approx(seen, abs=0.06)
    env.close()


def test_a_batch_gives_a_picture_for_each_arm_and_drawing_changes_no_episode():
    drawn, plain = (gymnasium.make_vec(NAME, 2, render_mode=mode) for mode in ("rgb_array", None))
    for env in (drawn, plain):
        env.reset(seed=0)
    first, second = drawn.render()
    assert (first != second).any() and plain.render() is None
    assert (drawn.step(np.ones((2, 2)))[0] == plain.step(np.ones((2, 2)))[0]).all()
    with pytest.raises(InputError, match="rgb_array"):
        gymnasium.make_vec(NAME, 2, render_mode="ansi")


def bare_arm():
    """The lab arm as it is left of a URDF with only meshes, and with no limits in its joints."""
    tree = ElementTree.fromstring(load_experiment().arm.urdf)
    for element in tree:
        element[:] = [part for part in element if part.tag not in ("visual", "limit")]
    return build_arm(ArmSettings(urdf=ElementTree.tostring(tree, "unicode"), torque_limit=(5, 5)))


def test_links_without_shapes_are_drawn_as_rods():
    arm, pose = bare_arm(), np.array([0.0, np.pi / 2])
    scene = Scene(arm)
    scene.show(pose)
    rows, columns = np.nonzero((scene.image() < 250).any(axis=2))
    drawn = np.array([columns - 240, 240 - rows]) / 240 * 1.1
    assert drawn.min(axis=1) == pytest.approx([0, 0], abs=0.04)
    assert drawn.max(axis=1) == pytest.approx(tip_position(arm, pose)[:2], abs=0.05)
    assert len(rows) > 0.04 * (240 / 1.1) ** 2  # 1 m of rod, 0.05 m wide


@pytest.mark.skipif(not shutil.which("check_urdf"), reason="ROS's URDF parser is not installed")
def test_ros_parses_what_rviz_is_given(tmp_path):
    for arm in (bare_arm(), load_experiment("vertical_arm").nominal_arm):
        (tmp_path / "arm.urdf").write_bytes(ElementTree.tostring(visible_urdf(arm)))
        result = subprocess.run(["check_urdf", tmp_path / "arm.urdf"], capture_output=True)
        assert (result.returncode, result.stderr) == (0, b"")
