"""An imported policy is a policy like any other. The stored one is docs/python.md's PPO example."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sim2arm import InputError, load_experiment, load_policy
from sim2arm.cli.main import main

STORED = Path(__file__).parents[1] / "stored/imported_v2.npz"


def test_it_runs_on_numpy_alone():
    program = (
        f"import sys, sim2arm; sim2arm.load_policy({str(STORED)!r})([0, 0], [0, 0], [0.5, 0.3, 0]);"
        "print(sorted({'torch', 'numba', 'onnx', 'gymnasium'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_it_gets_a_report_whose_advice_is_for_its_own_trainer(tmp_path, capsys):
    quick = ["evaluate.episodes=20", "evaluate.analyses=[]"]
    changes = [f"--set={each}" for each in quick]
    assert main(["evaluate", str(STORED), f"--out={tmp_path}", "--workers=1", *changes]) == 1
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["policy"]["kind"] == "imported"
    assert report["distributions"]["training"]["successes"] >= 18
    assert "on Reach-v1 with roaming=True" in report["suggestion"]["actions"][-1]
    assert not [each for each in report["suggestion"]["set"] if each.startswith("train.")]
    assert load_experiment(tmp_path / "suggested.yaml").task.observation == "adaptive"
    assert "Next: sim2arm import NEW_MODEL --env Reach-v1" in capsys.readouterr().out
    assert "sim2arm train" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (["load", 0], "unknown operation 'load'"),
        (["tanh", 0, 0], "unknown operation 'tanh'"),
        (["tanh", 5], "does not follow from the observation"),
        (["add", 0, "actor.0"], "cannot take the shapes"),
    ],
)
def test_a_file_with_a_step_that_cannot_run_is_refused(tmp_path, step, cause):
    arrays = dict(np.load(STORED))
    header = json.loads(arrays["header"].tobytes())
    header["settings"]["steps"][0] = step
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(tmp_path / "policy.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        load_policy(tmp_path)


def test_each_use_of_an_array_counts_towards_the_limit(tmp_path):
    arrays = dict(np.load(STORED))
    header = json.loads(arrays["header"].tobytes())
    header["settings"]["steps"] = [["matmul", index, "square"] for index in range(1000)]
    arrays["square"] = np.eye(67, dtype=np.float32)
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(tmp_path / "policy.npz", **arrays)
    with pytest.raises(InputError, match="limit of 4,000,000 numbers"):
        load_policy(tmp_path)
