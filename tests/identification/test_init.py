"""`sim2arm init`, from awkward files to a policy that passes the gate."""

import re

import numpy as np
import pytest
from generated_arms import generated_urdf

from sim2arm import load_policy
from sim2arm.arm.dynamics import holding_torque, rigid_body
from sim2arm.cli.main import main
from sim2arm.evaluation.rollouts.confinement import resting_poses
from sim2arm.evaluation.rollouts.rollout import run_episodes
from sim2arm.evaluation.transfer import paired_episodes
from sim2arm.experiment import load_experiment
from sim2arm.files import SHARE
from sim2arm.hardware.clearance.admission import AdmittedArms
from sim2arm.hardware.safety.limits import SafetyLimits
from sim2arm.tasks.gate import judge

LAB = (SHARE / "urdf" / "lab_arm.urdf").read_text()
NO_TIP = re.sub(r'<joint name="tip_mount".*</robot>', "</robot>", LAB, flags=re.DOTALL)


@pytest.fixture
def init(tmp_path, capsys):
    def init(text, *options, name="arm.urdf"):
        (tmp_path / name).write_text(text)
        status = main(["init", str(tmp_path / name), *options, "--out", str(tmp_path / "out")])
        if status:
            assert status == 2
            assert not (tmp_path / "out").exists()
            return capsys.readouterr().err
        return load_experiment(tmp_path / "out" / "experiment.yaml")

    return init


@pytest.mark.parametrize(
    "text",
    [
        LAB.replace("<robot ", '<robot xmlns="http://www.ros.org" '),
        re.sub(r"<(/?)(?=[a-z])", r"<\1u:", LAB).replace("<u:robot ", '<u:robot xmlns:u="u" '),
        LAB.replace("<axis", '<drake:rotor value="1"/><axis drake:note="undeclared"'),
        LAB.replace('<cylinder radius="0.02" length="0.5"/>', '<mesh filename="package://x.stl"/>'),
        LAB.replace('ixx="0.0002"', 'ixx="5"'),
        "\n  " + LAB,
    ],
)
def test_the_lab_arm_in_other_words_is_the_same_arm(init, text):
    assert init(text).nominal_arm.nominal == load_experiment().nominal_arm.nominal


def test_xacro_is_expanded_by_init_alone(init, tmp_path):
    text = LAB.replace('<mass value="1"/>', '<xacro:weigh kg="$(arg kg)"/>').replace(
        '<robot name="lab_arm">',
        '<robot name="a" xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:macro name="weigh" '
        'params="kg"><mass value="${2 * kg}"/></xacro:macro>',
    )
    assert "--xacro-arg" in init(text)
    assert init(text, "--xacro-arg", "kg:=0.4").nominal_arm.nominal["mass"].tolist() == [0.8, 0.8]
    with pytest.raises(ValueError, match="sim2arm init"):
        load_experiment(None, [f"arm.urdf={tmp_path / 'arm.urdf'}"])


def test_it_asks_at_once_for_all_that_the_urdf_lacks(init):
    text = NO_TIP.replace('effort="5"', 'effort="0"')
    message = init(text)
    assert "--tip-offset" in message
    assert "0.5 0 0" in message
    assert "--torque-limit" in message
    arm = init(text, "--tip-offset", "0.4", "0", "0", "--torque-limit", "3", "2").nominal_arm
    assert (arm.reach, *arm.torque_limit) == (0.9, 3, 2)


def test_among_several_frames_the_tip_is_found_by_its_name(init):
    camera = (
        '<link name="camera"/><joint name="c" type="fixed"><parent link="forearm"/>'
        '<child link="camera"/><origin xyz="0.2 0.1 0"/></joint></robot>'
    )
    text = LAB.replace("</robot>", camera)
    assert "--tip LINK (end, camera)" in init(text.replace('"tip"', '"end"'))
    assert init(text).arm.tip == "tip"


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (LAB.replace('xyz="0 0 1"', 'xyz="0 1 0"', 1), [], "not planar"),
        (LAB.replace('"tip_mount" type="fixed"', '"wrist" type="continuous"'), [], "has 3"),
        (LAB.replace('"elbow" type="revolute"', '"elbow" type="prismatic"'), [], "prismatic"),
        (LAB.replace("<dynamics", '<mimic joint="shoulder"/><dynamics'), [], "mimics"),
        (LAB.replace('xyz="0 0 1"', 'xyz="0 1 0"'), ["--torque-limit", ".1", ".1"], "too weak"),
        (LAB, ["--torque-limit", "nan", "1"], "torque_limit"),
        (LAB, ["--tip", "upper_arm"], "--tip: unknown link"),
    ],
)
def test_an_arm_that_cannot_work_is_refused_by_its_cause(init, text, options, cause):
    assert cause in init(text, *options)


def test_the_users_own_urdf_is_never_replaced(tmp_path):
    (tmp_path / "arm.urdf").write_text(LAB)
    assert main(["init", str(tmp_path / "arm.urdf"), "--out", str(tmp_path), "--overwrite"]) == 0
    assert (tmp_path / "arm.urdf").read_text() == LAB
    assert load_experiment(tmp_path / "experiment.yaml").nominal_arm.reach == 1.0


def heaviest_holding_torque(experiment):
    """For the starts and goals of the test distribution."""
    task, episodes = experiment.loaded_task, paired_episodes(experiment)["test"]
    x, y, _ = task.arm.to_plane(episodes["goal"]).T
    goals = np.transpose(task.ik.target_pose(x, y, *episodes["start"].T))
    body, gain = rigid_body(task.arm, episodes["parameters"]), episodes["parameters"]["motor_gain"]
    return [
        abs(holding_torque(body, poses) / gain).max(axis=0) for poses in (episodes["start"], goals)
    ]


@pytest.mark.parametrize("limit", ["4", "12", "18"])
def test_a_weak_arm_is_only_asked_for_what_it_can_hold(init, limit):
    experiment = init(LAB.replace('xyz="0 0 1"', 'xyz="0 1 0"'), "--torque-limit", limit, "5")
    assert (heaviest_holding_torque(experiment) < experiment.nominal_arm.torque_limit).all()


@pytest.mark.parametrize("limits", [("12", "5"), ("18", "5"), ("30", "5"), ("38", "12")])
def test_the_heaviest_admitted_arm_holds_any_goal_without_overheating(init, limits):
    experiment = init(LAB.replace('xyz="0 0 1"', 'xyz="0 1 0"'), "--torque-limit", *limits)
    admitted = AdmittedArms(experiment)
    poses = resting_poses(experiment, np.random.default_rng(0), 4000)
    weight = holding_torque(rigid_body(experiment.nominal_arm, admitted.high), poses)
    assert (
        abs(weight) / admitted.low["motor_gain"] < SafetyLimits(experiment).continuous_torque
    ).all()


def test_the_vertical_arm_holds_its_goals_within_the_continuous_torque(experiment):
    assert np.max(heaviest_holding_torque(experiment)[1]) < 6.0


def assert_passes(policy, experiment):
    for episodes in paired_episodes(experiment).values():
        scores = run_episodes(policy, experiment, episodes, "batched")
        assert judge(experiment.loaded_task, experiment.gate, scores).reasons == ()


def test_the_shipped_vertical_policy_passes_with_any_payload(experiment):
    policy = load_policy(SHARE / "policies" / "vertical_arm.npz")
    assert (policy.experiment.training_domain.high["payload"], policy.period) == (0.3, 0.01)
    assert_passes(policy, experiment)


@pytest.mark.parametrize("seed", [3, 13])
def test_a_generated_arm_trains_to_the_gate_untouched(init, tmp_path, seed):
    experiment, out = init(generated_urdf(seed)), tmp_path / "out"
    assert main(["train", str(out / "experiment.yaml"), "--until-gate", "--out", str(out)]) == 0
    assert_passes(load_policy(out / "policy.npz"), experiment)


@pytest.mark.parametrize(
    ("pattern", "options", "reach"),
    [
        ("ros2_control_rrbot/*.urdf", "", 1.9),
        ("example_robot_data/double_pendulum.urdf", "--tip-offset 0 0 .2 --torque-limit 2 2", 0.3),
        ("drake_acrobot/*.urdf", "--tip-offset 0 0 -2.1 --torque-limit 60 30", 3.1),
        ("planar_2R_scara/*.urdf", "--tip-offset 0 -0.8 0", 1.8),
    ],
)
def test_other_peoples_arms_are_imported(init, shared_data, pattern, options, reach):
    (path,) = (shared_data / "urdf").glob(pattern)
    assert init(path.read_text(), *options.split()).nominal_arm.reach == pytest.approx(reach)
