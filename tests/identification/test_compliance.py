"""A spring between rotor and link is fitted and named, and nothing else is taken for one."""

import json
import math

import numpy as np
import pytest
from compliant_logs import ROW_TIME, as_log, swing
from generated_arms import save

from sim2arm import load_experiment
from sim2arm.cli.main import main
from sim2arm.identification.fit.fitting import fit_logs
from sim2arm.identification.fit.prediction import Model, prediction_rms
from sim2arm.identification.fit.uncertainty import quantities
from sim2arm.identification.verdict import flex_notes, warnings
from sim2arm.sim.batched import BatchedSimulator

LINKS = np.array([5 / 12, 1 / 12])  # kg m^2: the lab arm's, without rotors


def lab_arm(**values):
    experiment = load_experiment("lab_arm")
    arm = experiment.nominal_arm.nominal.copy()
    usual = {"friction": 0.05, "delay": 0.008, "position_noise": 3e-4, "velocity_noise": 0.02}
    for name, value in (usual | values).items():
        arm[name] = value
    return experiment, arm


def test_the_prediction_of_a_compliant_arm_agrees_with_the_simulator():
    compliance = 1 / (LINKS * (math.tau * 6) ** 2)
    experiment, arm = lab_arm(compliance=compliance, rotor_inertia=0.1 * LINKS)
    arm["position_noise"] = arm["velocity_noise"] = 0
    simulator = BatchedSimulator(experiment.nominal_arm, ROW_TIME, 200)
    measured, rows = simulator.reset(arm.reshape(1), [[0.3, 0.8]], 0), []
    steps = np.random.default_rng(0).normal(0, [2.0, 0.6], (25, 2))
    for torque in np.repeat([(0, 0), *steps[1:]], 4, axis=0):
        rows.append([len(rows) * ROW_TIME, *measured[0], *torque])
        measured = simulator.step(torque[None])
    rigid = arm.copy()
    rigid["compliance"] = 0
    log = as_log(experiment, np.array(rows))
    flexible_error = prediction_rms(Model(experiment.nominal_arm, arm), log)
    assert flexible_error < prediction_rms(Model(experiment.nominal_arm, rigid), log) / 5


def test_compliance_is_fitted_named_and_trained_on(experiment, truth, tmp_path, capsys):
    arm = truth.copy()
    arm["compliance"] = 1 / np.array([130.0, 280.0])
    true = Model(experiment.nominal_arm, arm)
    frequency = np.sqrt([130, 280] / (true.joint_inertia - arm["rotor_inertia"])) / math.tau
    assert frequency == pytest.approx([5, 20], rel=0.1)
    rows = swing(experiment, arm, 16.0)
    logs = [str(save(tmp_path / "a.csv", rows[:2600])), str(save(tmp_path / "b.csv", rows[2600:]))]
    assert (
        main(["identify", "vertical_arm", logs[0], "--validate", logs[1], f"--out={tmp_path}"]) == 0
    )

    report = json.loads((tmp_path / "fit.json").read_text())
    assert [each["stiffness"] for each in report["compliance"]] == pytest.approx([130, 280], 0.1)
    assert [each["frequency"] for each in report["compliance"]] == pytest.approx(frequency, 0.05)
    inertias = [each["value"] for each in report["quantities"][:2]]
    assert inertias == pytest.approx(true.joint_inertia, rel=0.02)
    for text in (capsys.readouterr().out, (tmp_path / "fit.html").read_text()):
        assert text.count("is compliant") == 2
    fitted = load_experiment(tmp_path / "experiment.yaml")
    assert fitted.hardware.offset == (0, 0)  # the sag is no zero
    for name in ("compliance", "compliance_damping", "rotor_inertia"):
        assert (fitted.training_domain.low[name] < arm[name]).all(), name
        assert (fitted.training_domain.high[name] > arm[name]).all(), name


def test_only_the_joint_that_has_a_spring_gets_one():
    compliance = 1 / (LINKS[1] * (math.tau * 8) ** 2)
    experiment, arm = lab_arm(compliance=[0, compliance], rotor_inertia=0.1 * LINKS)
    fit = fit_logs(experiment.nominal_arm, [as_log(experiment, swing(experiment, arm, 14.0))])
    assert fit.model.parameters["compliance"] == pytest.approx([0, compliance], rel=0.1)
    assert fit.model.joint_inertia == pytest.approx(1.1 * LINKS, rel=0.02)


def test_backlash_does_not_hide_a_spring():
    compliance = 1 / (LINKS * (math.tau * 6) ** 2)
    experiment, arm = lab_arm(compliance=compliance, rotor_inertia=0.05 * LINKS, backlash=0.02)
    fit = fit_logs(experiment.nominal_arm, [as_log(experiment, swing(experiment, arm, 14.0))])
    assert fit.model.parameters["compliance"].all()
    assert fit.model.joint_inertia == pytest.approx(1.05 * LINKS, rel=0.1)


@pytest.mark.parametrize(
    "flaw",
    [
        {"backlash": 0.02, "rotor_inertia": 0.05 * LINKS},
        {"motor_lag": 0.015},
        {"position_noise": 0.003, "velocity_noise": 0.15, "process_noise": 0.05},
    ],
    ids=lambda flaw: next(iter(flaw)),
)
def test_a_rigid_arms_flaws_are_not_taken_for_compliance(flaw):
    experiment, arm = lab_arm(**flaw)
    fit = fit_logs(experiment.nominal_arm, [as_log(experiment, swing(experiment, arm, 12.0))])
    assert not fit.model.parameters["compliance"].any()
    said = " ".join(warnings(fit, quantities(fit), experiment))
    assert ("randomization.backlash" in said) == ("backlash" in flaw)


def test_ringing_that_no_spring_explains_is_named(experiment, rows):
    angle = math.tau * 22 * rows[:, 0]  # as of a base that shakes by itself
    rows[:, 1] += 0.003 * np.sin(angle)
    rows[:, 3] += 0.003 * math.tau * 22 * np.cos(angle)
    fit = fit_logs(experiment.nominal_arm, [as_log(experiment, rows[:900])], may_flex=False)
    (note,) = flex_notes(fit)
    assert "'shoulder' rings at about 22 Hz" in note
