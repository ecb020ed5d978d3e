"""Gravity shows where the joints' zeros are, and the fitted experiment corrects them once."""

import json
import re

import numpy as np
import pytest
from generated_arms import record, save

from sim2arm import load_experiment
from sim2arm.cli.main import main
from sim2arm.hardware.clearance.admission import AdmittedArms


def run(source, log, out, *options):
    """The command's status. A scrap of the log to validate on saves the second fit's time."""
    lines = (log / "recording.csv" if log.is_dir() else log).read_text().splitlines()
    scrap = out.with_suffix(".csv")
    scrap.write_text("\n".join([lines[0], *lines[-500:-400]]) + "\n")
    return main(
        ["identify", str(source), str(log), f"--validate={scrap}", f"--out={out}", *options]
    )


def identify(source, log, out, *options):
    """The fitted experiment, and fit.json."""
    assert run(source, log, out, *options) == 0
    return load_experiment(out / "experiment.yaml"), json.loads((out / "fit.json").read_text())


def off_by(rows, error):
    return rows[:900] + np.r_[0, error, 0, 0, 0, 0]


def tip_error(experiment, left):
    """How far (m) from its goal the tip is at worst, if the angles read `left` (2,) too high."""
    poses = np.random.default_rng(0).uniform(-1, 1, (50, 2))
    tip = experiment.loaded_task.tip
    return np.linalg.norm(tip(poses - left) - tip(poses), axis=1).max()


@pytest.mark.parametrize("error", [(0.05, 0.0), (0.1, -0.1)])
def test_a_zero_that_is_off_is_corrected_and_the_tip_is_where_it_should_be(
    experiment, truth, tmp_path, capsys, error
):
    arm = truth.copy()
    arm["encoder_offset"] = error
    log = save(tmp_path / "log.csv", record(experiment, arm, 12.0)[0])
    fitted, report = identify("vertical_arm", log, tmp_path / "fit")
    assert tip_error(experiment, np.array(error)) > 0.02
    assert tip_error(experiment, np.add(error, fitted.hardware.offset)) < 0.001
    assert [zero["error"] for zero in report["zeros"]] == pytest.approx(error, abs=0.002)
    assert "a tilted base" in capsys.readouterr().out
    assert "a tilted base" in (tmp_path / "fit/fit.html").read_text()
    assert fitted.nominal_arm.sideways_center == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("spread", [0.0, 0.02, 0.08])
def test_a_zero_that_differs_between_logs_reaches_the_arms_that_the_verdict_searches(
    rows, tmp_path, capsys, spread
):
    first = save(tmp_path / "first.csv", rows[:900])
    second = save(tmp_path / "second.csv", off_by(rows[900:], [0.0, spread]))
    scrap = save(tmp_path / "scrap.csv", rows[-100:])
    command = ["identify", "vertical_arm", str(first), str(second), f"--validate={scrap}"]
    assert main([*command, f"--out={tmp_path / 'fit'}"]) == 0
    admitted = AdmittedArms(load_experiment(tmp_path / "fit/experiment.yaml"))
    assert admitted.high["encoder_offset"] == pytest.approx([0, spread], rel=0.15)
    assert admitted.low["encoder_offset"] == pytest.approx([0, -spread], rel=0.15)
    assert ("The zero of joint 'elbow' differs" in capsys.readouterr().out) == bool(spread)


def test_a_recordings_zero_is_corrected_once_whatever_the_wiring(tmp_path):
    wiring = ["--set=hardware.sign=[-1,1]", "--set=hardware.offset=[0.3,-0.2]"]
    error = "--set=randomization.encoder_offset={per_joint: [0.05, -0.04]}"
    log = tmp_path / "log"
    command = ["record", "vertical_arm", "--simulate", "--duration=12", f"--out={log}"]
    assert main([*command, *wiring, error, "--set=randomization.velocity_noise=0.02"]) == 0
    first, _ = identify("vertical_arm", log, tmp_path / "first", *wiring)
    assert first.hardware.offset == pytest.approx([0.25, -0.16], abs=0.002)
    second, _ = identify(tmp_path / "first/experiment.yaml", log, tmp_path / "second")
    assert second.hardware == first.hardware


def test_another_tools_log_is_never_corrected_twice_or_on_a_guess(rows, tmp_path, capsys):
    log = save(tmp_path / "log.csv", off_by(rows, [0.0, 0.08]))
    first, _ = identify("vertical_arm", log, tmp_path / "first")
    assert first.hardware.offset == pytest.approx([0, -0.08], abs=0.002)
    second, _ = identify(tmp_path / "first/experiment.yaml", log, tmp_path / "second")
    assert second.hardware.offset == first.hardware.offset

    offset = "--set=hardware.offset=[0,0.2]"
    assert run("vertical_arm", log, tmp_path / "unsaid", offset) == 1
    assert "--angles" in capsys.readouterr().out
    joint, _ = identify("vertical_arm", log, tmp_path / "joint", offset, "--angles=joint")
    assert joint.hardware.offset == pytest.approx([0, 0.12], abs=0.002)


def test_a_fit_keeps_a_urdf_that_it_displaces_and_did_not_make(rows, tmp_path):
    (tmp_path / "arm.urdf").write_text("the only copy")
    identify("vertical_arm", save(tmp_path / "log.csv", rows), tmp_path, "--overwrite")
    assert (tmp_path / "earlier/arm.urdf").read_text() == "the only copy"


def test_a_log_of_the_drivers_angles_gets_the_experiments_wiring(rows, tmp_path):
    raw = off_by(rows, [-1.55, 0.0]) * [1, -1, 1, -1, 1, -1.7, 1.7]
    wiring = ["--set=hardware.sign=[-1,1]", "--set=hardware.offset=[1.5,0]", "--angles=driver"]
    wiring.append("--set=hardware.torque_scale=[1.7,1.7]")
    fitted, _ = identify("vertical_arm", save(tmp_path / "log.csv", raw), tmp_path / "fit", *wiring)
    assert fitted.hardware.offset == pytest.approx([1.55, 0], abs=0.002)
    mass = load_experiment("vertical_arm").nominal_arm.nominal["mass"]
    assert fitted.nominal_arm.nominal["mass"].sum() == pytest.approx(mass.sum(), rel=0.25)


def test_the_gravity_that_is_advised_for_a_tilted_base_is_the_true_one(truth, tmp_path, capsys):
    level = load_experiment("vertical_arm").nominal_arm
    gravity = np.cos(0.17) * level.gravity + np.sin(0.17) * np.cross(level.axes[2], level.gravity)
    tilted = load_experiment("vertical_arm", [f"arm.gravity={gravity.tolist()}"])
    log = save(tmp_path / "log.csv", record(tilted, truth, 12.0)[0])
    identify("vertical_arm", log, tmp_path / "fit")
    advised = re.search(r"arm\.gravity=(\[.*?\])", capsys.readouterr().out)[1]
    assert json.loads(advised) == pytest.approx(gravity, abs=0.02)


def test_a_level_arms_zero_does_not_show_and_stays(tmp_path, capsys):
    level = load_experiment("lab_arm")
    arm = level.nominal_arm.nominal.copy()
    arm["encoder_offset"] = 0.1
    log = save(tmp_path / "log.csv", record(level, arm, 12.0)[0])
    fitted, report = identify("lab_arm", log, tmp_path / "fit", "--set=hardware.offset=[0.3,0]")
    assert fitted.hardware.offset == (0.3, 0)
    assert [zero["error"] for zero in report["zeros"]] == [None, None]
    assert capsys.readouterr().out.count("does not show against gravity") == 2
