"""No command loses an earlier run, shares its folder, or leaves old files beside new ones."""

import json
import resource
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from core_arms import TINY_TRAINING

from sim2arm import load_policy
from sim2arm.cli.main import main
from sim2arm.errors import InputError
from sim2arm.files import SHARE, claim_output
from sim2arm.folder_lock import running_command
from sim2arm.hardware.recorder import Recorder
from sim2arm.hardware.state_filter import State

TINY = [f"--set={override}" for override in TINY_TRAINING]
TRAIN = ["train", *TINY, "--out=run"]
EVALUATE = [
    *("evaluate", "--out=run", "--workers=1"),
    *("--set=evaluate.episodes=4", "--set=evaluate.analyses=[]"),
]
INIT = ["init", str(SHARE / "urdf/lab_arm.urdf"), "--out=run"]
RECORD = ["record", "--simulate", "--duration=5", "--out=run"]
WRITER = """
import sys
from contextlib import nullcontext
from pathlib import Path
from sim2arm.errors import InputError
from sim2arm.files import claim_output
from sim2arm.folder_lock import running_command
kind, out, file = sys.argv[1:]
print("ready", flush=True)
input()
with running_command() if kind == "command" else nullcontext():
    try:
        print(claim_output(Path(out) if out else None, "train", [file]), flush=True)
    except InputError:
        print("refused", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "run"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def names(folder):
    return {path.name for path in folder.iterdir()}


def fill(folder, *files):
    for name in files:
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_text(f"the earlier {name}")
    return contents(folder)


@contextmanager
def writers(*claims):
    """Processes that claim (kind, folder, file) at the same moment, and what each one got."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    children = [subprocess.Popen([sys.executable, "-c", WRITER, *each], **pipes) for each in claims]
    try:
        for child in children:
            assert child.stdout.readline() == "ready\n"
        for child in children:
            print(file=child.stdin, flush=True)
        yield [child.stdout.readline().strip() for child in children]
    finally:
        for child in children:
            child.kill()
            child.communicate()


@contextmanager
def files_of_at_most(size):
    """As on a disk that fills up."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    "command",
    [
        TRAIN,
        ["train", "--resume", "--out=run"],
        ["identify", "lab_arm", "log.csv", "--out=run"],
        ["export", "--out=run"],
        ["compare", "pendulum", "--out=run"],
        ["preflight", "--simulate", "--out=run"],
        INIT,
        EVALUATE,
        RECORD,
    ],
    ids=lambda command: command[0],
)
def test_a_second_writer_is_refused(run, command, capsys):
    with writers(("command", "run", "policy.npz")):
        assert main([*command, "--overwrite"]) == 2
    assert "another sim2arm process is writing to run" in capsys.readouterr().err
    assert names(run) == set()


@pytest.mark.parametrize("kind", ["command", "node"])
def test_a_killed_writer_leaves_no_lock(kind):
    with writers((kind, "run", "experiment.yaml")):
        assert main(INIT) == 2
    assert main(INIT) == 0
    with writers((kind, "run", "other")) as got:
        assert got == ["run"]


def test_commands_that_start_together_never_share_a_folder():
    with writers(*[("command", "", "policy.npz")] * 4) as got:
        assert sorted(got) == ["runs/train", "runs/train-2", "runs/train-3", "runs/train-4"]
    with writers(*[("command", "run", "policy.npz")] * 3) as got:
        assert sorted(got) == ["refused", "refused", "run"]


def test_nodes_share_a_folder_but_never_a_file():
    files = ("recording.csv", "recording.csv", "report.json")
    with writers(*[("node", "run", file) for file in files]) as got:
        assert sorted(got[:2]) == ["refused", "run"]
        assert got[2] == "run"


def test_a_command_and_its_own_nodes_may_claim_its_folder_again(run):
    with running_command():
        claim_output(run, "deploy", ["recording.csv"])
        assert claim_output(run, "deploy", ["recording.csv"]) == run
        with writers(("node", "run", "recording.csv")) as got:
            assert got == ["run"]
    assert not run.exists()  # nothing was written


def test_an_output_folder_that_cannot_be_made_is_named(run):
    run.write_text("a file")
    for out in (run, run / "below"):
        with pytest.raises(InputError, match="cannot create the output folder"):
            claim_output(out, "train", [])


def test_a_training_that_cannot_start_loses_nothing(run):
    before = fill(run, "policy.npz", "checkpoint.npz", "curves/events.out.tfevents.1")
    assert main([*TRAIN, "--overwrite", "--set=train.device=cuda:9"]) == 2
    assert contents(run) == before


def test_a_training_that_fails_midway_keeps_the_earlier_run(run):
    main(TRAIN)
    before = contents(run)
    with files_of_at_most(len(before["checkpoint.npz"]) // 2):  # the policy still fits
        assert main([*TRAIN, "--overwrite", "--seed=1"]) == 1
    assert names(run) == {"policy.npz", "curves", "earlier"}
    assert contents(run / "earlier") == before


def test_a_new_policy_never_lies_beside_what_was_made_of_the_old_one(run, capsys):
    before = fill(run, "policy.npz", "checkpoint.npz", "report.json", "junit.xml", "policy.onnx")
    fill(run, "experiment.yaml", "curves/notes.txt")
    main([*TRAIN, "--overwrite"])
    assert names(run) == {"policy.npz", "checkpoint.npz", "curves", "experiment.yaml", "earlier"}
    assert (run / "curves/notes.txt").exists()
    assert contents(run / "earlier") == before
    assert "run/earlier" in capsys.readouterr().out


def test_a_resumed_run_keeps_the_report_with_the_policy_that_it_is_of(run):
    main([*TRAIN, "--set=train.updates=0"])
    before = fill(run, "report.json")
    main(["train", "--resume", "--out=run", "--set=train.updates=60"])
    assert load_policy(run / "policy.npz").notes["updates"] > 0
    assert not (run / "report.json").exists()
    assert contents(run / "earlier") == {
        name: before[name] for name in ("policy.npz", "report.json")
    }


def test_a_new_experiment_never_lies_beside_an_old_fit_or_policy(run, capsys):
    before = fill(run, "fit.json", "policy.npz", "report.json")
    assert main(INIT) == 2
    assert "policy.npz" in capsys.readouterr().err
    assert main([*INIT, "--overwrite"]) == 0
    assert names(run) == {"experiment.yaml", "arm.urdf", "earlier"}
    assert contents(run / "earlier") == before


def test_an_evaluation_that_cannot_be_written_loses_nothing(run):
    before = fill(run, "report.json", "report.html", "junit.xml", "worst_case.npz")
    with files_of_at_most(10_000):
        assert main([*EVALUATE, "--overwrite"]) == 1
    assert contents(run) == before
    main([*EVALUATE, "--overwrite"])
    assert json.loads((run / "report.json").read_text())["format"] == "sim2arm report"
    assert "earlier" not in names(run)
    assert contents(run)["worst_case.npz"] != before["worst_case.npz"]


def test_a_recording_stays_as_it_is_if_the_arm_never_answers(run):
    before = fill(run, "recording.csv", "events.csv")
    recorder = Recorder(run, 0.0)
    recorder.event(0.1, "fault", "no state")
    assert (run / "recording.csv").read_bytes() == before["recording.csv"]
    recorder.close()
    assert contents(run) == before


def test_a_recording_is_deleted_only_for_one_that_ends_without_a_fault(run):
    before = fill(run, "recording.csv", "events.csv")
    assert main([*RECORD, "--overwrite", "--set=randomization.motor_gain=0"]) == 1
    assert contents(run / "earlier") == before
    assert "fault" in (run / "events.csv").read_text()
    assert main([*RECORD, "--overwrite"]) == 0
    assert names(run) == {"recording.csv", "events.csv", "earlier"}


@pytest.mark.parametrize(("kind", "stays"), [("hardware report", False), ("report", True)])
def test_a_replacing_recording_reaches_the_disk_as_it_runs_and_displaces_its_report(
    run, kind, stays
):
    fill(run, "recording.csv", "events.csv")
    (run / "report.json").write_text(json.dumps({"format": f"sim2arm {kind}"}, indent=1))
    recorder = Recorder(run, 0.0)
    for now in (1.0, 2.0):
        recorder.measured(State(now, now, np.zeros(2), np.zeros(2)), None, "running")
    deadline = time.monotonic() + 30
    while not (run / "earlier").exists() or names(run) & {".recording.csv.partial"}:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    while "running" not in (run / "recording.csv").read_text():
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert (run / "report.json").exists() == stays
    recorder.close()
