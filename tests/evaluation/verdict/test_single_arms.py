"""The verdict on a policy that passes on average, but fails on light, late arms."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from sim2arm.cli.main import main
from sim2arm.control.policy_file import load_policy
from sim2arm.evaluation.report.case_file import load_case, save_case
from sim2arm.evaluation.report.clips import film
from sim2arm.evaluation.validation import Validator
from sim2arm.evaluation.verdict.any_goal import AnyGoal

FILE = Path(__file__).parents[2] / "stored/lab_policy_v1.npz"
POLICY = load_policy(FILE)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    options = ["--set=evaluate.episodes=80", "--set=evaluate.analyses=[]"]
    assert main(["evaluate", str(FILE), "--out", str(out), *options]) == 1
    return out


def test_it_is_a_no_go_that_names_a_light_late_arm_and_the_joint_and_its_limit(out):
    report = json.loads((out / "report.json").read_text())
    assert all(each["passed"] for each in report["distributions"].values())
    assert report["version"] == 2 and not report["passed"] and not report["clears_hardware"]
    worst = report["worst_arm"]
    arm = worst["parameters"]
    assert arm["mass"][1] < 0.8 and arm["payload"] < 0.05
    assert arm["motor_gain"][1] > 1.1 and arm["delay"] >= 0.03
    assert worst["success_rate"] <= worst["success_interval"][1] < 0.75
    assert worst["description"] in report["reasons"][0]
    assert any("'elbow' reaches its speed limit of 10" in each for each in report["reasons"])
    assert report["limits"]["joints"][1]["peak_speed"] > 10
    cases = ElementTree.parse(out / "junit.xml").iter("testcase")
    failed = {case.get("name") for case in cases if case.findtext("failure")}
    assert failed == {"worst_arm", "limits"}


def test_the_report_says_how_fast_and_how_far_the_arm_moves(out):
    report = json.loads((out / "report.json").read_text())
    task, anywhere = report["motion"]["task"], report["motion"]["any_goal"]
    assert 1 < task["peak_tip_speed"] <= anywhere["peak_tip_speed"]
    assert np.pi / 2 * 0.9**2 < task["swept_area"] <= anywhere["swept_area"] <= np.pi
    trace = report["worst_case"]["trace"]
    assert np.shape(trace["position"]) == np.shape(trace["torque"]) == (2, len(trace["time"]))
    assert "limit" in report["worst_case"]["outcome"]


def test_validation_foresees_the_no_go():
    experiment = POLICY.experiment
    figures = Validator(experiment, experiment.training_domain, 0)(POLICY)
    assert figures.success_rate > 0.98 and not figures.passed and not figures.passed_with_margin


def test_a_pass_is_taken_back_once_the_searches_find_what_that_policy_fails_on():
    experiment = POLICY.experiment
    policy = load_policy().confined_to(experiment)
    validate = Validator(experiment, experiment.training_domain, 0)
    assert validate(policy).passed
    # A weakness that they had not come upon, and that the next policy shares.
    policy.limits["lower"] -= 0.1
    policy.limits["upper"] += 0.1
    assert not validate(policy).passed
    assert not validate.best.passed


@pytest.mark.parametrize("name", [FILE, "pick_and_place"])
def test_changes_of_goal_and_of_grip_replay_alike_here_and_on_the_nodes(tmp_path, capfd, name):
    policy = load_policy(name)
    experiment = policy.experiment
    episodes = AnyGoal(policy, experiment, np.random.default_rng(0)).draw(20)
    episode = episodes[[(episodes["changes"]["step"] > 0).sum(axis=1).argmax()]]
    save_case(policy, experiment, episode, tmp_path / "case.npz")
    assert load_case(tmp_path / "case.npz").episode["changes"].tobytes() == (
        episode["changes"].tobytes()
    )
    clip = film(policy, experiment, "", episode)
    assert len(clip["changes"]) == 12
    pytest.importorskip("rclpy")
    assert main(["replay", str(tmp_path / "case.npz"), "--ros"]) == 0
    assert clip["outcome"] in capfd.readouterr().out
