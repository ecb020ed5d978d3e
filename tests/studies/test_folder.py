"""What a study keeps, replaces and refuses in its folder."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from sim2arm import InputError, load_policy
from sim2arm.cli.main import main
from sim2arm.control.network import layer_arrays
from sim2arm.learning.studies import compare as comparing
from sim2arm.learning.studies.plan import load_study
from sim2arm.learning.studies.results import FORMAT, policy_file
from sim2arm.learning.studies.run_file import Run, load_run, save_run

STORED = Path(__file__).parents[1] / "stored"


def test_policies_of_other_settings_go_and_those_of_this_study_stay(tmp_path, monkeypatch):
    policy = load_policy(STORED / "policy_v2.npz")
    arrays = layer_arrays(policy.encoder, policy.actor)
    task = f"task={policy.experiment.task.model_dump_json()}"

    def summarize(study, runs, errors):
        done = [row for row in study.rows if row.jobs[0][0].key in runs]
        return {"methods": {row.name: {"policies": [policy_file(row, 0)]} for row in done}}

    def policies_after(rows, batch, failing=None):
        def run(jobs, *_):
            for job in jobs:
                fails = job.settings.train.method == failing
                yield job, "failed" if fails else Run(job.settings, "", 1, 1.0, arrays)

        monkeypatch.setattr(comparing, "run_locally", run)
        comparing.compare(load_study("lab_arm", [task, f"train.batch={batch}"], rows, 1), tmp_path)
        return {path.name.partition("-")[0] for path in (tmp_path / "policies").iterdir()}

    monkeypatch.setattr(comparing, "summarize", summarize)
    monkeypatch.setattr(comparing, "write_report", lambda *_: None)
    (tmp_path / "runs").mkdir()
    (tmp_path / "policies").mkdir()
    (tmp_path / "policies/mine-seed0.npz").write_text("mine")
    assert policies_after(["none", "udr", "bdr"], 8) == {"mine", "none", "udr", "bdr"}
    assert policies_after(["udr"], 8) == {"mine", "none", "udr", "bdr"}
    assert policies_after(["udr", "adr"], 16, failing="udr") == {"mine", "adr"}


@pytest.mark.parametrize("after_a_failed_study", [False, True])
def test_someone_elses_policy_is_kept(tmp_path, capsys, after_a_failed_study):
    (tmp_path / "runs").mkdir()
    (tmp_path / "policies").mkdir()
    (tmp_path / "policies/udr-seed0.npz").write_text("mine")
    if after_a_failed_study:
        (tmp_path / "results.json").write_text(json.dumps({"format": FORMAT, "methods": {}}))
    assert main(["compare", "classroom", "--out", str(tmp_path)]) == 2
    assert "already holds" in capsys.readouterr().err


@pytest.mark.parametrize("setting", ["train.bdr.rarity=estimate", "train.device=cuda:9"])
def test_a_finished_study_is_reported_though_it_could_not_train_here(tmp_path, capsys, setting):
    (row,) = load_study("pendulum", [setting], ["bdr"], 1).rows
    (tmp_path / "runs").mkdir()
    run = replace(load_run(STORED / "run_v1.npz"), settings=row.jobs[0][0].settings)
    save_run(run, tmp_path / "runs")
    command = ["compare", "pendulum", "--methods", "bdr", "--set", setting, "--out", str(tmp_path)]
    assert main([*command, "--seeds", "1"]) == 0
    assert main([*command, "--seeds", "2"]) == 2
    assert "row bdr: " in capsys.readouterr().err


def test_a_clusters_devices_are_not_looked_for_here(tmp_path):
    study = load_study("pendulum", ["train.device=cuda:9"], ["bdr"], 1)
    comparing.study_folder(study, tmp_path, is_local=False)
    with pytest.raises(InputError, match="CUDA"):
        comparing.study_folder(study, tmp_path, is_local=True)
