"""`sim2arm compare` on an arm's experiment."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from sim2arm import InputError, load_experiment, load_policy
from sim2arm.cli.main import main
from sim2arm.control.network import layer_arrays
from sim2arm.evaluation.rollouts.rollout import run_episodes
from sim2arm.evaluation.transfer import paired_episodes
from sim2arm.learning.studies.plan import load_study
from sim2arm.learning.studies.run import run_job
from sim2arm.learning.studies.run_file import load_run
from sim2arm.learning.training import Training


def load(tmp_path, text, *arguments, **options):
    (tmp_path / "study.yaml").write_text(text)
    return load_study(tmp_path / "study.yaml", *arguments, **options)


def experiments(study):
    return {row.name: row.settings.experiment for row in study.rows}


def test_a_users_task_and_reward_are_compared_and_resumed(arm_study, tmp_path, capsys):
    out = tmp_path / "out"
    command = [*arm_study, "--methods", "none", "bdr", "--workers", "1", "--out", str(out)]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert "J_test - J_sim" in printed
    assert f"sim2arm evaluate POLICY --import {tmp_path / 'touch.py'} --import" in printed
    methods = json.loads((out / "results.json").read_text())["methods"]
    row = methods["bdr"]
    assert row["domains"]["mass"] == [0.7, 0.9, 1.1, 1.3, 1.5]
    heavy_to_light = np.reshape(row["by_domain"], (5, 5))[::-1].mean(axis=1)
    assert (np.diff(heavy_to_light) > 0).all()  # mass is the slow index, and a light arm is quick
    assert len(row["success_by_domain"]) == len(row["weights_by_domain"]) == 25
    assert len(row["curve"]["mean"][0]) == 3  # the warm start, and two points
    drawn = {path.stem for path in (out / "figures").iterdir()}
    assert drawn == {"transfer", "returns", "success", "weights", "curves"}
    assert "mass (factor)" in (out / "figures/success.svg").read_text()
    assert "delay (s)" in (out / "figures/success.svg").read_text()
    with pytest.raises(InputError, match="policy"):
        load_run(next((out / "runs").iterdir())).episodes(1)

    # PyBullet, on `evaluate`'s episodes, finds what the study found.
    policy = load_policy(out / row["policies"][0])
    assert policy.experiment.train.reward.terms == {"jerk": -0.01}
    pairs = paired_episodes(policy.experiment)
    for key, name in (("j_sim", "training"), ("j_test", "test")):
        scores = run_episodes(policy, policy.experiment, pairs[name], "pybullet")
        assert row["transfer"][key] == pytest.approx(scores["return"].mean(), rel=0.01)
    assert row["transfer"]["transfer_gap"] == row["transfer"]["j_test"] - row["transfer"]["j_sim"]

    before = {path: path.stat().st_mtime_ns for path in (out / "runs").iterdir()}
    assert main(command) == 0
    assert before == {path: path.stat().st_mtime_ns for path in (out / "runs").iterdir()}
    assert load_policy(policy.path).sha256 == policy.sha256


@pytest.mark.parametrize("method", ["none", "adr"])
def test_a_run_learns_the_actor_that_train_ends_with(tiny_arm, tmp_path, method):
    (row,) = load_study("lab_arm", tiny_arm, [method], seeds=2).rows
    run = run_job(row.jobs[1][0])
    own = [each for each in tiny_arm if "." in each] + [f"train.method={method}", "train.seed=1"]
    training = Training(load_experiment("lab_arm", own), tmp_path)
    training.run()
    for name, array in layer_arrays(*training.learner.agent.actor.export()).items():
        assert np.array_equal(run.arrays[name], array), name


def test_an_experiment_is_a_study_of_every_method(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: wide_range\ntrain: {seed: 7, method: none}")
    rows = experiments(load_study(tmp_path / "mine.yaml"))
    assert list(rows) == ["none", "udr", "adr", "bdr", "udr/other_seeds"]
    assert rows["bdr"].model_dump() == load_experiment("wide_range").model_dump()
    for line in ("experiment", "extends"):
        study = load(tmp_path, f"{line}: mine.yaml\nmethods: bdr")
        assert experiments(study)["bdr"].model_dump() == rows["bdr"].model_dump()


def test_the_study_then_set_then_a_variant_change_the_experiment(tmp_path):
    text = """extends: classroom
methods: udr
randomization: {damping: {log_uniform: [0.01, 0.1]}}
train: {updates: 5, batch: 8}
variants:
  - {name: wide, set: {randomization.mass.uniform: [0.5, 2], train: {batch: 32}, episodes: 7}}
"""
    study = load(tmp_path, text, ["train.batch=16", "test.mass=2"])
    plain, _, wide = experiments(study).values()
    assert (plain.train.algorithm, plain.train.updates, plain.train.batch) == ("sac", 5, 16)
    assert plain.randomization["damping"].model_dump() == {"log_uniform": (0.01, 0.1)}
    assert wide.randomization["mass"].model_dump() == {"uniform": (0.5, 2), "factor": True}
    assert (wide.train.updates, wide.train.batch, wide.test["mass"].fixed) == (5, 32, 2)
    assert [row.settings.episodes for row in study.rows] == [100, 100, 7]


def test_the_classroom_lab_tests_the_edge_of_its_training_range():
    rows = experiments(load_study("classroom"))
    assert list(rows) == ["none", "udr", "bdr", "udr/other_seeds"]
    training, test = rows["udr"].training_domain, rows["udr"].test_domain
    assert training.high["mass"] == pytest.approx(test.low["mass"])
    assert training.high["damping"] == pytest.approx([0.075, 0.075])
    assert test.low["damping"] == pytest.approx([0.08, 0.08])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("experiment: lab_arn", "Did you mean 'lab_arm'"),
        ("randomisation: {mass: 1}", "Did you mean 'randomization'"),
        ("methods: [udr]\nrandomization: {mass: 1}", "names an arm's `experiment`"),
        ("experiment: lab_arm\ndomains: {mass: [1]}", "domains"),
        ("experiment: lab_arm\nmethods: [specialist]", "an arm's methods are"),
        ("experiment: lab_arm\ntrain: {seed: 1}", "`methods` and `seeds` set"),
        ("experiment: lab_arm\narm: {urdf: a.urdf}", "belongs in an experiment's file"),
        ("experiment: lab_arm\nvariants: [{name: a, set: {train.method: udr}}]", "`methods` and"),
        ("experiment: lab_arm\nvariants: [{name: a, set: {test.mas: 1}}]", "row none/a: .*mass"),
        ("experiment: lab_arm\nvariants: [{name: a, set: {experiment: push}}]", "not another one"),
        ("train: {algorithm: pd}", "compares learners"),
        ("task: {kind: unknown}", "--import"),
        ("train: {reward: {terms: {unknown: 1}}}", "--import"),
        ("train: {bdr: {balance_draws: true}}", "row bdr: BDR no longer trains with train.bdr.bal"),
        ("train: {bdr: {balance_draws: maybe}}", "balance_draws is true or false"),
        ("train:\n  updates:5", "train takes `key: value` lines"),
        ("experiment: lab_arm\ntrain: [1]", "train takes"),
        ("experiment: lab_arm\nvariants: [{name: a, set: {train: 1}}]", "none/a: train takes"),
        ("experiment: lab_arm\nvariants: [{name: a, set: {train.batch: 2024-01-01}}]", "a date"),
        ("experiment: {train: {updates: 5}}", "takes a file or a shipped name"),
        ("train: {device: 'cuda:9'}", "row none: train.device is 'cuda:9'"),
        (
            "hardware: {workspace: [[5, 6], [5, 6], [5, 6]]}",
            "row none: .*inside hardware.workspace",
        ),
    ],
)
def test_a_bad_study_is_refused_before_any_run(tmp_path, capsys, monkeypatch, text, cause):
    monkeypatch.chdir(tmp_path)
    Path("study.yaml").write_text(text)
    assert main(["compare", "study.yaml"]) == 2
    assert re.search(cause, capsys.readouterr().err)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("study", "override", "cause"),
    [
        ("lab_arm", "train=3", "train takes"),
        ("pendulum", "train=3", "train takes"),
        ("lab_arm", "experiment.train.updates=5", "without `experiment` before them"),
    ],
)
def test_a_bad_override_is_refused_though_a_later_one_would_hide_it(study, override, cause):
    with pytest.raises(InputError, match=cause):
        load_study(study, [override, "train.batch=8"])
