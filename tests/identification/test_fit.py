"""Fits recover hidden arms, and never pass on logs that cannot support them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from generated_arms import coverage, generated_experiment, record, save
from scipy.signal import lfilter

from sim2arm.arm.dynamics import holding_torque
from sim2arm.cli.main import main
from sim2arm.errors import InputError
from sim2arm.experiment import load_experiment
from sim2arm.identification.fit.prediction import Model, prediction_rms
from sim2arm.identification.fit.uncertainty import confounded
from sim2arm.identification.identify import identify
from sim2arm.identification.logs.log import Table, tidy


def as_log(experiment, rows):
    return tidy("log", Table(rows, np.arange(len(rows)), False), experiment.nominal_arm)


def fit(experiment, *tables):
    return identify(experiment, [as_log(experiment, rows) for rows in tables])


def assert_recovered(result, truth, within=0.03):
    assert not result.problems
    true = Model(result.fit.solver.unknowns.arm, truth)
    for (name, _), quantity in result.found.items():
        if name in ("joint_inertia", "first_moment"):
            assert quantity.value == pytest.approx(quantity.of(true), rel=within)
    assert result.fit.model.parameters["delay"] == pytest.approx(truth["delay"], abs=0.003)


def test_the_prediction_agrees_with_pybullet(truth):
    experiment = load_experiment("vertical_arm", ["task.substeps=40"])
    exact = truth.copy()
    exact["position_noise"] = exact["velocity_noise"] = 0
    exact["motor_lag"], exact["stiffness"], exact["motor_gain"] = 0.004, 0.1, [0.9, 1.1]
    log = as_log(experiment, record(experiment, exact, 8.0, engine="pybullet")[0])
    arm = experiment.nominal_arm
    assert prediction_rms(Model(arm, exact), log) < 1e-3
    assert prediction_rms(Model(arm, arm.nominal), log) > 0.02


def test_a_hidden_arm_is_recovered(experiment, truth, rows):
    result = fit(experiment, rows)
    assert_recovered(result, truth, within=0.02)
    fitted = result.fit.model.parameters
    assert fitted["friction"] == pytest.approx(truth["friction"], abs=0.015)
    assert fitted["damping"] == pytest.approx(truth["damping"], abs=0.01)
    assert fitted["load_friction"] == pytest.approx(truth["load_friction"], abs=0.02)
    assert not fitted["stiffness"].any()
    assert result.fit.noise == pytest.approx([3e-4, 3e-4, 0.02, 0.02], rel=0.25)
    written = result.experiment.nominal_arm
    assert Model(written, written.nominal).body == pytest.approx(result.fit.model.body, abs=1e-5)
    assert not result.found["mass", 0].determined
    alike = {(each.name, each.joint): others for each, others in confounded(result.fit)}
    assert alike["rotor_inertia", 0]
    assert ("friction", 0) not in alike


@pytest.mark.parametrize("seed", [0, 4, 5])
def test_the_ranges_cover_a_generated_arm_and_are_narrow(seed):
    experiment = generated_experiment(seed)
    truth = experiment.training_domain.sample(np.random.default_rng(seed), 1)[0]
    rows, limit_reached = record(experiment, truth, 40.0, seed)
    inside, width = np.transpose(list(coverage(experiment, fit(experiment, rows), truth).values()))
    assert not limit_reached
    assert len(inside) >= 8
    assert inside.sum() >= len(inside) - 1
    assert np.median(width) < 1 / 3


def test_placeholder_inertias_do_not_mislead_the_fit(experiment, truth, rows, tmp_path):
    urdf = experiment.arm.urdf.replace("0.00296", "1.0").replace("0.00322", "1.0")
    (tmp_path / "arm.urdf").write_text(urdf)
    wrong = load_experiment("vertical_arm", [f"arm.urdf={tmp_path / 'arm.urdf'}"])
    body = fit(wrong, rows).fit.model.body
    true = Model(experiment.nominal_arm, truth).body
    assert body.inertia2 + body.rotor2 == pytest.approx(true.inertia2 + true.rotor2, rel=0.03)


def test_gaps_glitches_a_push_and_missing_speeds_are_survived(experiment, truth, rows):
    rows[:, 3:5] = np.nan
    rows[400:460, 1] = np.nan
    rows[700, 2] += 0.5
    rows[1000:1040, 5] -= 2.0
    assert_recovered(fit(experiment, rows), truth, within=0.05)


def test_effort_that_only_echoes_the_command_is_fitted_with_its_delay(experiment, truth, rows):
    result = identify(experiment, [replace(as_log(experiment, rows), measured_torque=True)])
    assert not result.problems
    assert result.found["sensor_delay", None].value == pytest.approx(truth["delay"], abs=0.003)
    assert result.experiment.training_domain.high["delay"] >= 0.02


def test_filtered_speeds_do_not_bias_the_fit(experiment, truth, rows):
    rows[:, 3:5] = lfilter([0.4], [1, -0.6], rows[:, 3:5], axis=0)
    result = fit(experiment, rows)
    assert_recovered(result, truth)
    assert result.experiment.training_domain.high["delay"] > truth["delay"] + 0.01


def test_each_log_may_have_its_own_zero(experiment, truth, rows):
    rows[:1000, 2] += 0.06
    rows[1000:, 2] -= 0.06
    result = fit(experiment, rows[:1000], rows[1000:])
    assert_recovered(result, truth)
    assert any("'elbow' differs by 0.12 rad" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows * [1, 1, 1, 1, 1, -1, -1], "--unit tau=-1"),
        (lambda rows: rows * [1, 1, 1, 1, 1, 1, -1], "--unit tau2=-1"),
        (lambda rows: rows * [1, 1, -1, 1, -1, 1, -1], "'elbow' turned the other way"),
        (lambda rows: rows * [1, 57.3, 57.3, 57.3, 57.3, 1, 1], "--unit pos=deg"),
        (lambda rows: rows[:, [0, 2, 1, 4, 3, 6, 5]], "joints changed places"),
        (lambda rows: rows + np.eye(7)[1] * np.pi, "180 degrees were added to 'shoulder'"),
        (lambda rows: rows * [1, 1, 1, 1, 1, 0, 0], "torques are all zero"),
        (lambda rows: rows * [1, 1, 0, 1, 0, 1, 1], "too little motion: joint 'elbow'"),
        (lambda rows: rows * [1, 0, 0, 0, 0, 1, 1], "too little motion"),
    ],
)
def test_a_wrong_log_is_refused_by_its_cause(experiment, rows, change, cause):
    with pytest.raises(InputError, match=cause):
        fit(experiment, change(rows))


@pytest.mark.parametrize("exactly", [True, False])
def test_motors_that_hold_the_weight_themselves_are_named(experiment, truth, rows, exactly):
    arm = experiment.nominal_arm
    rows[:, 5:] -= holding_torque(Model(arm, truth if exactly else arm.nominal).body, rows[:, 1:3])
    with pytest.raises(InputError, match="held the weight themselves"):
        fit(experiment, rows)


@pytest.mark.parametrize(("factors", "cause"), [([0.1, 0.1], "as heavy"), ([1, 3], "as much at")])
def test_torque_in_another_unit_fails_the_checks(experiment, rows, factors, cause):
    rows[:, 5:] *= factors
    result = fit(experiment, rows)
    assert cause in result.problems[0]
    assert result.experiment is None


def test_the_command_writes_an_experiment_that_keeps_the_users_settings(rows, tmp_path):
    log, out = save(tmp_path / "<b>&.csv", rows), tmp_path / "out"
    command = ["identify", "vertical_arm", str(log), "--out", str(out)]
    assert main([*command, "--set", "hardware.cubemars.channel='a #7: x'"]) == 0
    report = json.loads((out / "fit.json").read_text())
    (held_back,) = report["validation"]
    assert held_back["file"] == str(log)
    assert held_back["prediction_rms"] < min(0.01, held_back["urdf_prediction_rms"] / 5)
    assert "<b>&" not in (out / "fit.html").read_text()
    fitted = load_experiment(out / "experiment.yaml")
    assert fitted.hardware.cubemars.channel == "a #7: x"
    assert fitted.training_domain.high["payload"] == 0.3
    assert fitted.training_domain.low["delay"] < 0.013 < fitted.training_domain.high["delay"]
    assert main(command) == 2
    assert main([*command, "--overwrite", "--validate", str(log)]) == 2


def test_unrelated_torque_gives_no_experiment(rows, tmp_path, capsys):
    rows[:, 5:] = np.roll(rows[:, 5:], 700, axis=0)
    log = save(tmp_path / "log.csv", rows)
    assert main(["identify", "vertical_arm", str(log), "--out", str(tmp_path)]) == 1
    assert "unexplained" in capsys.readouterr().out
    assert not json.loads((tmp_path / "fit.json").read_text())["passed"]
    assert not (tmp_path / "experiment.yaml").exists()


def test_a_failed_fit_never_lies_beside_an_earlier_experiment(rows, tmp_path):
    good, out = save(tmp_path / "good.csv", rows[:1000]), tmp_path / "out"
    rows[:, 5:] *= 0.1
    bad = save(tmp_path / "bad.csv", rows[:1000])
    assert main(["identify", "vertical_arm", str(good), f"--out={out}"]) == 0
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    again = [str(bad), f"--out={out}", "--overwrite"]

    # The experiment that the command was given stays where it is.
    assert main(["identify", str(out / "experiment.yaml"), *again]) == 1
    assert {name: (out / name).read_bytes() for name in before} == before
    assert not json.loads((out / "failed-fit/fit.json").read_text())["passed"]

    assert main(["identify", "vertical_arm", *again]) == 1
    assert {path.name for path in out.glob("*.*")} == {"fit.json", "fit.html"}
    assert {path.name: path.read_bytes() for path in (out / "earlier").iterdir()} == before
