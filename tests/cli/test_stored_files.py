"""Files that each version of each format left on users' disks still open.

The policies, the checkpoint and the study's run are opened beside the code that reads them.
"""

import json
import shutil
from pathlib import Path

import pytest

from sim2arm import load_experiment, load_policy
from sim2arm.cli.main import main
from sim2arm.errors import InputError
from sim2arm.evaluation.real_gap import real_summary
from sim2arm.hardware.clearance.check import read_clearance
from sim2arm.identification.ranges import range_ends
from sim2arm.learning.studies.compare import study_folder
from sim2arm.learning.studies.plan import load_study
from sim2arm.learning.studies.tables import tables

STORED = Path(__file__).parents[1] / "stored"


def test_a_report_that_never_looked_for_the_worst_arm_opens_but_clears_nothing():
    with pytest.raises(InputError, match=r"format version 1.*evaluate the policy again"):
        read_clearance(load_policy(STORED / "baseline_v1.npz"), STORED / "report_v1.json")


def test_a_report_of_version_2_still_clears_its_policy():
    policy = load_policy(STORED / "policy_v2.npz")
    assert read_clearance(policy, STORED / "report_v2.json").evaluate.episodes == 1000


def test_a_case_of_version_2_still_replays(tmp_path):
    assert main(["replay", str(STORED / "case_v2.npz"), f"--out={tmp_path}"]) == 0
    assert (tmp_path / "replay.html").exists()


def test_a_hardware_report_is_still_known_and_clears_nothing():
    path = STORED / "hardware_report_v1.json"
    assert "100% of 2 succeeded" in real_summary(json.loads(path.read_text()), STORED)
    with pytest.raises(InputError, match=r"is not a report\.json of|a few goals"):
        read_clearance(load_policy(), path)


def test_a_case_still_replays_to_the_limit_that_it_met(tmp_path, capsys):
    assert main(["replay", str(STORED / "case_v1.npz"), f"--out={tmp_path}"]) == 0
    assert "limit" in capsys.readouterr().out.splitlines()[0]


def test_a_fit_still_gives_the_ranges_that_it_reported():
    report = json.loads((STORED / "fit_v1/fit.json").read_text())
    body = range_ends(load_experiment(STORED / "fit_v1/experiment.yaml")).body
    shoulder = report["quantities"][0]
    assert shoulder["name"] == "joint_inertia"
    assert body.inertia1 + body.inertia2 == pytest.approx(shoulder["range"])


def test_a_studys_results_still_make_its_tables_and_mark_its_folder(tmp_path):
    path = Path(shutil.copy(STORED / "study_results_v1.json", tmp_path / "results.json"))
    (_, (_, first_row, *_)), *_ = tables(json.loads(path.read_text()))
    assert list(first_row[:4]) == ["udr", "-2136", "-2129", "-1430"]
    assert study_folder(load_study("pendulum"), tmp_path) == tmp_path
