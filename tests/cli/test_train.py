import signal
import subprocess
import sys
import time

import pytest
from core_arms import TINY_TRAINING

from sim2arm import load_policy
from sim2arm.cli.main import main
from sim2arm.learning.checkpoint import load_checkpoint

TINY = [word for override in TINY_TRAINING for word in ("--set", override)]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_help_imports_no_heavy_library():
    program = "import sys, sim2arm.cli.main as m; m.build_parser(); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


def test_the_status_says_whether_the_gate_was_passed(tmp_path):
    assert main(["train", "--until-gate", "--seed", "3"]) == 0
    assert load_policy("runs/train/policy.npz").experiment.train.seed == 3
    assert main(["train", *TINY]) == 1


def test_an_earlier_run_is_replaced_only_when_asked(tmp_path, capsys):
    main(["train", *TINY])
    policy = tmp_path / "runs/train/policy.npz"
    first = policy.read_bytes()
    main(["train", *TINY, "--seed", "1"])
    assert (tmp_path / "runs/train-2/policy.npz").exists()
    assert main(["train", *TINY, "--seed", "1", "--out", "runs/train"]) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert policy.read_bytes() == first
    main(["train", *TINY, "--seed", "1", "--out", "runs/train", "--overwrite"])
    assert policy.read_bytes() != first
    assert len(list((tmp_path / "runs/train/curves").iterdir())) == 1


def test_ctrl_c_keeps_the_best_policy_and_resume_goes_on(tmp_path):
    command = [sys.executable, "-m", "sim2arm", "train", *TINY, "--set", "train.updates=10000000"]
    checkpoint = tmp_path / "runs/train/checkpoint.npz"
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        deadline = time.monotonic() + 120
        while not checkpoint.exists() and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        output = process.communicate(timeout=60)[0]
    assert process.returncode == 130
    assert "--resume" in output
    assert "Traceback" not in output
    assert load_policy("runs/train/policy.npz").period == 0.02
    goal = load_checkpoint(checkpoint).updates + 20
    main(["train", "--resume", "--set", f"train.updates={goal}"])
    assert load_checkpoint(checkpoint).updates == goal


def test_resume_refuses_another_experiment(capsys):
    main(["train", *TINY])
    assert main(["train", "--resume", "--set", "randomization.delay=0.1"]) == 2
    assert "randomization.delay" in capsys.readouterr().err


def test_a_baseline_is_trained_like_a_policy():
    main(["train", "--set", "train.algorithm=pd", "--set", "task.steps=30", "--out", "pd"])
    assert load_policy("pd/policy.npz").kind == "pd"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.yaml"], "missing.yaml"),
        (["lab_arn"], "Did you mean 'lab_arm'"),
        (["--set", "train.updates"], "dotted.key=value"),
        (["--set", "randomisation.mass=1"], "Did you mean 'randomization'"),
        (["--set", "randomization.mass=-1"], "must be positive"),
        (["--set", "train.device=tpu"], "train.device"),
        (["--seed", "-1"], "train.seed"),
        (["--resume"], "no run to resume"),
    ],
)
def test_bad_input_gives_status_2_and_writes_nothing(tmp_path, capsys, arguments, cause):
    assert main(["train", *arguments]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
