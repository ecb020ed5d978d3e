"""The shipped pick-and-place policy, and its report."""

import json

import numpy as np
import pytest

from sim2arm import InputError, load_experiment, load_policy
from sim2arm.cli.main import main
from sim2arm.evaluation.report.case_file import load_case
from sim2arm.evaluation.rollouts.rollout import run_episodes
from sim2arm.evaluation.rollouts.trials import run_trials
from sim2arm.evaluation.transfer import paired_episodes
from sim2arm.hardware.clearance.check import check_task
from sim2arm.tasks.gate import judge

POLICY = load_policy("pick_and_place")
EXPERIMENT = load_experiment("pick_and_place")


def test_it_passes_the_gate_and_pybullet_agrees():
    assert POLICY.experiment.task == EXPERIMENT.task
    for episodes in paired_episodes(EXPERIMENT).values():
        scores = run_episodes(POLICY, EXPERIMENT, episodes[:500], "batched")
        assert judge(EXPERIMENT.loaded_task, EXPERIMENT.gate, scores).reasons == ()
    judged = run_episodes(POLICY, EXPERIMENT, episodes[:20], "pybullet")
    assert judged["success"].sum() >= 19
    assert np.median(abs(judged["jump"] - scores["jump"][:20])) < 1e-4


def test_letting_go_of_the_heaviest_object_cannot_throw_a_joint_into_a_stop():
    """A goal's pose is 0.1 rad from any stop."""
    episodes, states, gripping = paired_episodes(EXPERIMENT)["test"][:200], [], []
    episodes["parameters"]["payload"] = 0.3

    def watch(loop):
        states.append(loop.simulator.state.copy())
        gripping.append(loop.simulator.gripping.copy())

    scores = run_trials(POLICY, EXPERIMENT, episodes, watch)
    states, gripping = np.array(states), np.array(gripping)
    done = np.flatnonzero(~scores["unfinished"])
    assert len(done) > 180 and np.median(scores["jump"]) > 0.004  # the load was felt
    for arm in done:
        after = states[np.flatnonzero(gripping[:, arm])[-1] :, arm]
        assert abs(after[:, :2] - after[0, :2]).max() < 0.08 and abs(after[:, 2:]).max() < 2


def test_a_reaching_policy_that_fails_it_gets_a_report_a_case_and_advice(tmp_path, capsys):
    changes = ["task.kind=Pick-and-place", "task.steps=60", "evaluate.episodes=6", "test.payload=0"]
    options = [f"--set={each}" for each in (*changes, "evaluate.analyses=[search]")]
    assert main(["evaluate", "--out", str(tmp_path), "--workers=1", *options]) == 1
    report = json.loads((tmp_path / "report.json").read_text())
    assert "did not finish in time" in report["reasons"][0]
    assert "task.steps" in report["suggestion"]["actions"][0]
    assert "weighed nothing" in report["cautions"][0]
    assert load_experiment(tmp_path / "suggested.yaml").loaded_task.has_gripper
    assert "Jump on release" in (tmp_path / "report.html").read_text()
    case = load_case(tmp_path / "worst_case.npz")
    assert case.episode["place"][0].tolist() == report["worst_case"]["place"]
    capsys.readouterr()
    assert main(["replay", str(tmp_path / "worst_case.npz"), "--out", str(tmp_path)]) == 0
    assert capsys.readouterr().out.startswith("Fails")


def test_a_report_on_reaching_does_not_clear_an_arm_to_carry():
    reaching = load_experiment("vertical_arm")
    check_task(EXPERIMENT, reaching)
    with pytest.raises(InputError, match="for `reach` only"):
        check_task(reaching, EXPERIMENT)
