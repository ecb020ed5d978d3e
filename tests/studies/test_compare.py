"""`sim2arm compare`, with real worker processes."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest

from sim2arm.cli.main import main
from sim2arm.learning.studies.run_file import load_run
from sim2arm.randomization.grid import Grid

HELD = "variants: [{name: held, methods: [udr], set: {domains.trouble: 3}}]\n"


def results(out):
    return json.loads((out / "results.json").read_text())


def figures(out):
    return {name: row["by_seed"] for name, row in results(out)["methods"].items()}


def stamps(out):
    return {path.name: path.stat().st_mtime_ns for path in (out / "runs").glob("*.npz")}


def test_a_users_environment_is_learned_and_compared(small_study, tmp_path, capsys):
    more = "unseen: {gain: [-0.7, 0.7], trouble: 0}\n"
    budget = ["--set", "train.updates=1200", "--set", "episodes=20"]
    rows = ["--methods", "none,bdr", "--seeds", "1"]
    assert main([*small_study(more), *budget, *rows, "--out", str(tmp_path)]) == 0
    fixed, varied = (results(tmp_path)["methods"][name] for name in ("none", "bdr"))
    assert varied["minimum"] > -4  # standing still returns -10
    assert varied["unseen"]["minimum"] > -4
    assert fixed["by_domain"][1] > -4 > -8 > fixed["by_domain"][0]  # it never met a reversed sled
    assert fixed["cost"]["maximum"] > 1
    assert sum(varied["weights_by_domain"]) == pytest.approx(2, abs=0.1)
    drawn = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert drawn == {"returns", "costs", "unseen", "weights", "curves"}
    assert "Worst 10%" in capsys.readouterr().out


def test_a_shipped_study_runs_by_name(tmp_path):
    quick = ["--set", "train.updates=100", "--set", "episodes=2", "--set", "unseen_episodes=1"]
    command = ["compare", "pendulum", "--seeds", "2", "--methods", "adr", "bdr", *quick]
    assert main([*command, "--set", "curve_points=0", "--out", str(tmp_path)]) == 0
    methods = results(tmp_path)["methods"]
    assert list(methods) == ["adr", "bdr"]
    for row in methods.values():
        assert -3300 < row["minimum"] < row["mean"] < 0
        assert row["mean"] == pytest.approx(sum(row["by_domain"]) / 25, abs=0.01)
        assert row["worst_10_percent"] == pytest.approx(sum(row["by_seed"]["worst_10_percent"]) / 2)


def test_a_run_that_fails_or_dies_is_reported_and_the_rest_go_on(small_study, tmp_path, capsys):
    more = """variants:
  - {name: raises, methods: [udr], seeds: 1, set: {domains.trouble: 1}}
  - {name: dies, methods: [udr], seeds: 1, set: {domains.trouble: 2}}
"""
    assert main([*small_study(more), "--out", str(tmp_path)]) == 1
    assert list(figures(tmp_path)) == ["udr", "bdr"]
    assert [(f["method"], f["error"]) for f in results(tmp_path)["failures"]] == [
        ("udr/raises", "ZeroDivisionError: <b>the sled broke</b>"),
        ("udr/dies", "its process died with status 77"),
    ]
    assert "udr/dies, seed 0, failed" in capsys.readouterr().err
    assert "&lt;b&gt;the sled broke" in (tmp_path / "report.html").read_text()


def test_a_study_grows_in_its_folder_and_another_leaves_it_alone(
    small_study, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    out = Path("runs/small")
    assert main([*small_study(), "--seeds", "1", "--workers", "1"]) == 0
    first, before = stamps(out), figures(out)
    assert main([*small_study(), "--workers", "2"]) == 0
    assert len(stamps(out)) == 4
    assert first.items() < stamps(out).items()
    assert figures(out)["bdr"]["mean"][:1] == before["bdr"]["mean"]

    kept, other = (out / "results.json").read_bytes(), ["--set", "episodes=2", "--seeds", "1"]
    assert main([*small_study(), *other, "--out", str(out)]) == 2
    assert "already holds" in capsys.readouterr().err
    assert main([*small_study(), *other]) == 0
    assert len(stamps(Path("runs/small-2"))) == 2
    assert (out / "results.json").read_bytes() == kept


@pytest.mark.parametrize("name", ["results.json", "report.html"])
def test_someone_elses_file_is_kept_though_a_runs_folder_is_beside_it(small_study, tmp_path, name):
    (tmp_path / "runs").mkdir()
    (tmp_path / name).write_text("mine")
    assert main([*small_study(), "--out", str(tmp_path)]) == 2
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_keeps_the_finished_runs_and_leaves_no_process(
    small_study, tmp_path, start, until, interruption
):
    (gate := tmp_path / "gate").touch()
    out, environment = tmp_path / "out", os.environ | {"SLED_GATE": str(gate)}
    command = ["sim2arm", *small_study(HELD), "--seeds", "1", "--workers", "1", "--out", out]
    process = start(*command, env=environment)
    until(lambda: list(tmp_path.glob("waiting-*")))
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(interruption)
    assert process.wait(60) in (130, -signal.SIGKILL)
    alive = psutil.wait_procs(children, timeout=10)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    finished = stamps(out)
    assert len(finished) == 2
    if interruption == signal.SIGKILL:
        gate.unlink()
        assert start(*command, env=environment).wait(120) == 0
        assert finished.items() < stamps(out).items()
        assert list(figures(out)) == ["udr", "bdr", "udr/held"]


def test_a_cluster_gives_the_same_figures_though_a_worker_is_killed(
    small_study, arm_study, tmp_path, start, until
):
    (gate := tmp_path / "gate").touch()
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    notice = tmp_path / "scheduler.json"
    start("dask", "scheduler", *loopback, "--port", 0, "--scheduler-file", notice)
    until(lambda: notice.exists() and notice.read_text().endswith("}"))
    address, workers = json.loads(notice.read_text())["address"], {}
    for name in "ab":
        (home := tmp_path / name).mkdir()
        options = [address, *loopback, "--no-nanny", "--nthreads", 1, "--local-directory", home]
        worker = start(
            "dask", "worker", *options, cwd=home, env=os.environ | {"SLED_GATE": str(gate)}
        )
        workers[f"waiting-{worker.pid}"] = worker

    # The workers never see the user's files: these are gone by the time that they run the job.
    (own := tmp_path / "own.py").write_bytes(Path(small_study()[-1]).read_bytes())
    study = [*small_study(HELD)[:-1], own]
    client = start("sim2arm", *study, "--scheduler", address, "--out", tmp_path / "far")
    held = until(lambda: list(tmp_path.glob("waiting-*")))[0]
    own.unlink()
    Path(study[1]).unlink()
    workers[held.name].kill()
    gate.unlink()
    assert client.wait(180) == 0

    assert main([*small_study(), "--out", str(tmp_path / "near")]) == 0
    near = figures(tmp_path / "near")
    assert figures(tmp_path / "far") == near | {"udr/held": near["udr"]}

    for name, where in (("far", ["--scheduler", address]), ("near", ["--workers", "1"])):
        out = tmp_path / f"arm-{name}"
        assert main([*arm_study, "--methods", "udr", *where, "--out", str(out)]) == 0
    far, near = (tmp_path / f"arm-{name}/policies/udr-seed0.npz" for name in ("far", "near"))
    assert far.read_bytes() == near.read_bytes()
    assert not list(tmp_path.glob("[ab]/**/*.npz"))


def test_a_run_stored_in_version_1_opens_and_acts_as_it_did():
    run = load_run(Path(__file__).parents[1] / "stored" / "run_v1.npz")
    assert (run.settings.task, run.settings.train.method) == ("pendulum", "bdr")
    assert run.arrays["returns"].shape == (25, 2)
    domains, random = Grid(run.settings.domains).domains.repeat(2, 0), np.random.default_rng([1, 0])
    returns = run.episodes(50).play(random, domains, run.act)[0]  # its test episodes, again
    assert np.median(abs(returns - run.arrays["returns"].ravel())) < 0.01
