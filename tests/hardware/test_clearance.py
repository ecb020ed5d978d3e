"""Which reports clear a policy, and for which settings."""

import json
import os
import shutil

import pytest

from sim2arm import InputError, load_experiment, load_policy
from sim2arm.cli.main import main
from sim2arm.control.baselines import ComputedTorque, Gains
from sim2arm.control.policy_file import SHIPPED_POLICY, experiment_for, save_policy
from sim2arm.files import SHARE
from sim2arm.hardware.clearance.check import check_deployment, check_fit, read_clearance

GAINS = Gains(4, 4, 10, 10, 1.5, 1.5, 0.01, 1, 1, 0.1)


def passing_report(folder, policy, *changes):
    experiment = experiment_for(policy, None, changes).model_dump(mode="json")
    report = {
        "version": 2,
        "passed": True,
        "policy": {"sha256": policy.sha256},
        "experiment": experiment,
    }
    (folder / "report.json").write_text(json.dumps(report))
    return folder / "report.json"


def test_only_a_report_that_passed_the_very_file_clears_it(tmp_path):
    policy, path = load_policy(), tmp_path / "report.json"
    experiment = load_experiment(None, ["test.delay=0.05"])
    good = {"version": 2, "passed": True, "policy": {"sha256": policy.sha256}}
    good["experiment"] = experiment.model_dump(mode="json")
    path.write_text(json.dumps(good))
    assert read_clearance(policy, path) == read_clearance(policy, tmp_path) == experiment
    for content, cause in (
        (json.dumps(good | {"passed": False}), "did not pass"),
        (json.dumps(good | {"passed": "false"}), "did not pass"),
        (json.dumps(good | {"policy": {"sha256": "0" * 64}}), "another policy file"),
        (json.dumps(good | {"format": "sim2arm hardware report"}), "report of the gate"),
        (json.dumps(good | {"version": 1}), "evaluate the policy again"),
        ("[]", "not a report"),
        ("<html>", "not a report"),
    ):
        path.write_text(content)
        with pytest.raises(InputError, match=cause):
            read_clearance(policy, path)


@pytest.mark.parametrize("change", ["arm.torque_limit=[3,3]", "arm.gravity=[1,0,0]"])
def test_a_policy_is_refused_on_another_arm(change):
    with pytest.raises(InputError, match="the policy"):
        check_fit(load_policy(), load_experiment(None, [change]))


@pytest.mark.parametrize(
    "change",
    [
        "gate.success_rate=0.9",
        "gate.chatter=9",
        "gate.confidence=0.5",
        "task.tolerance=0.02",
        "task.hold_time=0.3",
        "task.steps=400",
        "task.substeps=1",
        "task.stop_distance=0.01",
        "task.start=[[0, 0.1], [0, 0.1]]",
        "task.goal=[0.5, 0.4, 0]",
        "task.goal_radius=[0.5, 0.9]",
        "task.goal_bearing=[0, 1]",
        "task.holding_share=0.5",
        "arm.torque_limit=[50, 50]",
        "arm.speed_limit=[100, 100]",
        "arm.gravity=[0, 0, 0]",
        "randomization.mass={uniform: [0.9, 1.3], factor: true}",
        "randomization.mass={normal: {mean: 1, std: 0.01, low: 0.7, high: 1.3}, factor: true}",
        "randomization.delay={grid: [0, 0, 0, 0, 0.03]}",
        "randomization.velocity_noise=0",
        "randomization.velocity_noise={grid: [0, 0, 0, 0, 0.02]}",
        "randomization.damping={uniform: [0.5, 50], factor: true}",
        "test.damping=1",
        "test.friction=0.5",
        "test.position_noise={uniform: [0, 0.001]}",
        "test.delay=0.02",
        "test.delay={uniform: [0, 0.035]}",
        "test.mass=1",
        "test.motor_gain=1",
        "test.payload=0",
        "test.position_noise=0",
        "test={}",
        "evaluate.seed=1",
        "evaluate.episodes=199",
    ],
)
def test_an_easier_evaluation_clears_nothing(tmp_path, change):
    policy = load_policy()
    with pytest.raises(InputError, match=f", in .*{change.partition('=')[0]}"):
        read_clearance(policy, passing_report(tmp_path, policy, change))


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [('mass value="1', 'mass value="0.5', "mass"), ('upper="', 'upper="1', "upper limits")],
)
def test_an_evaluation_on_another_urdf_clears_nothing(tmp_path, old, new, key):
    policy, urdf = load_policy(), tmp_path / "other.urdf"
    urdf.write_text((SHARE / "urdf/lab_arm.urdf").read_text().replace(old, new))
    with pytest.raises(InputError, match=f"arm.urdf's {key}"):
        read_clearance(policy, passing_report(tmp_path, policy, f"arm.urdf={urdf}"))


@pytest.mark.parametrize(
    "change",
    [
        "gate.success_rate=0.99",
        "task.tolerance=0.005",
        "task.steps=150",
        "task.goal_radius=[0.2, 0.95]",
        "randomization.payload={uniform: [0, 1]}",
        "randomization.velocity_noise=0.04",
        "randomization.encoder_offset={uniform: [-0.002, 0.002]}",
        "randomization.damping={uniform: [0.2, 1.8], factor: true}",
        "test.delay=0.05",
        "test.motor_gain=0.8",
        "test.payload=0.4",
        "test.camera_rotation=-0.002",
        "evaluate.episodes=400",
        "hardware.continuous_torque=[1, 1]",
    ],
)
def test_a_stricter_evaluation_clears_the_policys_own_settings(tmp_path, change):
    policy = load_policy()
    cleared = read_clearance(policy, passing_report(tmp_path, policy, change))
    check_deployment(policy, cleared, policy.experiment)
    assert cleared == experiment_for(policy, None, [change])


def test_a_report_with_the_grippers_slower_limit_filter_does_not_clear_the_faster_one(tmp_path):
    policy = load_policy()
    cleared = read_clearance(policy, passing_report(tmp_path, policy, "task.kind=pick_and_place"))
    assert (policy.confined_to(cleared).limits["speed"] < policy.limits["speed"]).all()
    check_deployment(policy, cleared, cleared)
    with pytest.raises(InputError, match=r"task\.kind=reach"):
        check_deployment(policy, cleared, policy.experiment)
    carrier = load_policy("pick_and_place")  # its filter is the gripper's in either task
    check_deployment(
        carrier, carrier.experiment, experiment_for(carrier, None, ["task.kind=reach"])
    )


@pytest.mark.parametrize("name", ["lab_arm", "vertical_arm", "pick_and_place"])
def test_a_shipped_policy_is_cleared_by_its_shipped_experiment(tmp_path, name):
    policy, experiment = load_policy(name), load_experiment(name)
    report = passing_report(tmp_path, policy)
    report.write_text(
        json.dumps(
            json.loads(report.read_text()) | {"experiment": experiment.model_dump(mode="json")}
        )
    )
    cleared = read_clearance(policy, report)
    check_deployment(policy, cleared, policy.experiment)
    assert cleared == experiment


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        ("gate.success_rate=0", "gate.success_rate=0.95"),
        ("gate.chatter=9", "gate.chatter=0.05"),
        ("gate.confidence=0.01", "gate.confidence=0.95"),
        ("task.tolerance=3", "task.tolerance=0.1"),
        ("task.hold_time=0.02", "task.hold_time=0.2"),
        ("task.stop_distance=0.02", "task.stop_distance=null"),
    ],
)
def test_a_gate_that_was_meaningless_in_training_must_be_raised(tmp_path, change, remedy):
    save_policy(ComputedTorque(load_experiment(None, [change]), GAINS), tmp_path / "policy.npz")
    policy = load_policy(tmp_path)
    with pytest.raises(InputError, match=f"real arm needs, in {change.partition('=')[0]}"):
        read_clearance(policy, passing_report(tmp_path, policy))
    assert read_clearance(policy, passing_report(tmp_path, policy, remedy))


@pytest.mark.parametrize(
    "change",
    [
        "arm.torque_limit=[9, 9]",
        "arm.speed_limit=[20, 20]",
        "task.goal_radius=[0.1, 0.99]",
        "task.goal_bearing=[-3, 3]",
        "task.goal=[-0.5, 0.4, 0]",
        "randomization.damping=0.6",
        "test.delay=0.2",
        "hardware.torque_fraction=0.5",
        "hardware.workspace=[[0, 1], [-1, 1], [0, 0]]",
        "hardware.continuous_torque=[1, 1]",
        "hardware.thermal_time=1",
    ],
)
def test_deploy_refuses_settings_beyond_the_report(tmp_path, capsys, change):
    passing_report(tmp_path, load_policy(shutil.copy(SHIPPED_POLICY, tmp_path / "policy.npz")))
    options = ["--port", str(tmp_path / "none"), "--out", str(tmp_path / "run"), "--set", change]
    assert main(["deploy", str(tmp_path), *options]) == 2
    assert f"passed the policy, in {change.partition('=')[0]}" in capsys.readouterr().err


def test_real_objects_may_have_fixed_points_but_no_looser_grip():
    policy = load_policy("pick_and_place")
    fixed = ["task.goal=[0.3, 0, -0.2]", "task.place=[-0.3, 0, -0.25]", "task.grip_time=1"]
    check_deployment(policy, policy.experiment, experiment_for(policy, None, fixed))
    loose = experiment_for(policy, None, ["task.tolerance=0.1"])
    with pytest.raises(InputError, match=r"task\.tolerance"):
        check_deployment(policy, policy.experiment, loose)


def test_evaluate_says_that_an_eased_go_clears_nothing_and_deploy_refuses_it(tmp_path, capsys):
    policy = shutil.copy(SHIPPED_POLICY, tmp_path / "policy.npz")
    changes = ["gate.success_rate=0", "gate.chatter=9", "evaluate.episodes=2"]
    options = [f"--set={each}" for each in (*changes, "evaluate.analyses=[]")]
    assert main(["evaluate", str(policy), "--out", str(tmp_path), *options]) == 0
    said = capsys.readouterr().out
    assert "does not clear" in said.splitlines()[0] and "sim2arm deploy" not in said
    assert "does not clear the policy" in (tmp_path / "report.html").read_text()
    options = ["--port", str(tmp_path / "none"), "--out", str(tmp_path / "run")]
    assert main(["deploy", str(tmp_path), *options]) == 2
    assert "gate.success_rate (0, against 0.95); gate.chatter" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words", [["deploy", "--report=.", "--port=./none"], ["evaluate", "--hardware"]]
)
def test_a_few_real_goals_never_replace_the_gates_report(tmp_path, monkeypatch, capfd, words):
    pytest.importorskip("rclpy")
    monkeypatch.chdir(tmp_path)
    passing_report(tmp_path, load_policy(shutil.copy(SHIPPED_POLICY, "policy.npz")))
    options = ["--goals=2", "--out=.", "--overwrite", f"--namespace=/gate_{os.getpid()}"]
    assert main([*words, "policy.npz", *options]) == 2
    assert "would replace the report" in capfd.readouterr().err
