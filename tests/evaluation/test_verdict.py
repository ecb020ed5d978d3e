"""`sim2arm evaluate`: its verdict, its reasons, its advice and its files."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from sim2arm.cli.main import main
from sim2arm.control.baselines import BASELINES
from sim2arm.control.policy_file import load_policy, save_policy
from sim2arm.evaluation.evaluate import evaluate
from sim2arm.evaluation.gain_search import tune_baseline
from sim2arm.experiment import load_experiment, with_overrides

QUICK = ("evaluate.episodes=20", "evaluate.analyses=[causes]", "gate.confidence=0.5")


def run(out, *overrides, arguments=()):
    changes = [f"--set={each}" for each in (*QUICK, *overrides)]
    status = main(["evaluate", "--out", str(out), "--workers=1", *map(str, arguments), *changes])
    return status, json.loads((out / "report.json").read_text())


def failures(out):
    cases = ElementTree.parse(out / "junit.xml").iter("testcase")
    return {case.get("name"): case.findtext("failure") for case in cases}


def test_a_pass_has_status_0_and_green_junit_and_flags_an_easier_gate(tmp_path):
    status, report = run(tmp_path, "gate.success_rate=0.5")
    assert status == 0 and report["passed"] and not report["reasons"]
    assert report["transfer_gap"] == pytest.approx(report["j_test"] - report["j_sim"])
    assert failures(tmp_path) == dict.fromkeys(["training", "test", "worst_arm", "limits"])
    assert "easier" in report["cautions"][0]
    assert main(["evaluate", "--out", str(tmp_path)]) == 2  # an earlier run is kept


def test_a_long_delay_fails_for_the_delay_and_the_advice_covers_it(tmp_path):
    status, report = run(tmp_path, "test.delay=0.2", "gate.success_rate=0.8")
    assert status == 1 and report["failure_causes"][0]["parameter"] == "delay"
    assert "The delay causes" in report["reasons"][-1] and "200 ms" in report["reasons"][-1]
    assert "The delay causes" in failures(tmp_path)["test"]
    suggested = load_experiment(tmp_path / "suggested.yaml")
    judged = with_overrides(load_policy().experiment, ["test.delay=0.2"])
    assert suggested.training_domain.high["delay"] >= 0.2 and suggested.task.history > 10
    assert suggested.test_domain.distributions == judged.test_domain.distributions
    widened = with_overrides(judged, report["suggestion"]["set"])
    assert widened.randomization == suggested.randomization


def test_a_chattering_controller_fails_for_its_chatter(tmp_path):
    experiment = load_experiment(None, ["randomization.velocity_noise=0.06"])
    calm = tune_baseline(experiment, "computed_torque", generations=0)
    save_policy(type(calm)(experiment, calm.gains._replace(filter_time=0.0)), tmp_path / "p.npz")
    status, report = run(tmp_path, "gate.success_rate=0.5", arguments=[tmp_path / "p.npz"])
    assert status == 1 and "chatters" in report["reasons"][0]
    on_average = [reason for reason in report["reasons"] if "distribution" in reason]
    assert not any("episodes succeeded" in reason for reason in on_average)
    assert any("chatters" in action for action in report["suggestion"]["actions"])


def test_a_policy_trained_without_randomization_fails_a_wide_test(tmp_path):
    plain = ["--set=train.method=none", "--set=train.updates=0"]
    main(["train", "--out", str(tmp_path), *plain])
    wide = "test.mass={uniform: [0.5, 2.5], factor: true}", "test.delay={uniform: [0, 0.15]}"
    status, report = run(
        tmp_path, *wide, "evaluate.episodes=60", arguments=[tmp_path / "policy.npz"]
    )
    assert status == 1 and report["failure_causes"][0]["parameter"] in ("mass", "delay")
    assert "without randomization" in report["suggestion"]["actions"][0]
    suggested = load_experiment(tmp_path / "suggested.yaml")
    assert suggested.train.method == "bdr" and (suggested.training_domain.high["mass"] >= 2.5).all()


@pytest.mark.parametrize("analyses", ["[causes]", "[]"])
def test_an_encoder_offset_is_not_answered_with_retraining(tmp_path, analyses):
    settings = "gate.success_rate=0.8", f"evaluate.analyses={analyses}"
    status, report = run(tmp_path, "test.encoder_offset=0.03", *settings)
    assert status == 1 and not report["suggestion"]["set"]
    assert "The encoder_offset causes" in report["reasons"][-1]
    (action,) = report["suggestion"]["actions"]
    assert "calibrate" in action
    assert not (tmp_path / "suggested.yaml").exists()


def test_a_zero_that_fails_only_the_worst_arm_is_named_too(tmp_path):
    spread = "randomization={encoder_offset: {uniform: [-0.014, 0.014]}}", "test={}"
    status, report = run(tmp_path, *spread, "gate.success_rate=0.4", "evaluate.analyses=[]")
    assert status == 1 and all(each["passed"] for each in report["distributions"].values())
    assert re.match("The encoder_offset causes .* on the worst arm", report["reasons"][-1])
    assert not report["suggestion"]["set"]


def test_advice_with_no_analyses_says_that_it_did_not_look(tmp_path):
    _, report = run(tmp_path, "test.delay=0.2", "task.steps=60", "evaluate.analyses=[]")
    assert "not looked for" in report["suggestion"]["actions"][-1]


def test_a_nan_episode_is_a_failure_and_is_never_dropped(tmp_path):
    class Faulty(BASELINES["pd"]):
        def _torque(self, q1, q2, v1, v2):
            first, second = super()._torque(q1, q2, v1, v2)
            return np.where(self._state.planar_goal[1] > 0, np.nan, first), second

    experiment = load_experiment(None, QUICK)
    policy = Faulty(experiment, tune_baseline(experiment, "pd", generations=0).gains)
    result = evaluate(policy, experiment, None, "in process", tmp_path)
    outcome = result.transfer.outcomes["test"]
    faulty = outcome.episodes["goal"][:, 1] > 0
    test = json.loads((tmp_path / "report.json").read_text())["distributions"]["test"]
    assert f"{faulty.sum()} diverged" in result.transfer.verdicts["test"].reasons[0]
    assert test["episodes"] == len(test["returns"]) == 20 and test["diverged"] == faulty.sum() > 0
    assert not outcome.scores["success"][faulty].any()
    assert outcome.scores["return"][faulty].max() < outcome.scores["return"][~faulty].min()


def test_results_do_not_depend_on_the_workers_and_rivals_meet_the_same_episodes(tmp_path):
    save_policy(load_policy(), twin := tmp_path / "twin.npz")
    settings = "evaluate.episodes=45", "task.steps=40", "evaluate.analyses=[grid, causes, search]"
    one, two = (
        run(tmp_path / count, *settings, arguments=["--workers", count, "--compare", twin])[1]
        for count in "12"
    )
    assert one == two
    assert one["comparison"][str(twin)] == one["comparison"]["policy"]


@pytest.mark.parametrize("section", ["test", "randomization"])
def test_a_camera_that_is_off_is_named_and_is_not_answered_with_retraining(tmp_path, section):
    status, report = run(tmp_path, f"{section}.camera_rotation=0.04", "gate.success_rate=0.8")
    assert status == 1 and "The camera_rotation causes" in report["reasons"][-1]
    assert "calibrate the camera" in report["suggestion"]["actions"][0]
    assert not report["suggestion"]["set"]
