"""The running arm's estimate, and its fault. benchmarks/drift.py runs more arms."""

import re

import numpy as np
import pytest
from drifting_arms import ADMITTED, Run, drive_case
from simulated_arm import Bench

from sim2arm import load_experiment
from sim2arm.arm.dynamics import holding_torque, inertia_at, rigid_body
from sim2arm.hardware.controller import Mode
from sim2arm.hardware.state_filter import State


def estimate_of(run):
    return {quantity.key: quantity for quantity in run.arm_controller.drift.estimate()}


@pytest.mark.parametrize(
    ("source", "change"),
    [
        ("vertical_arm", "hardware.ramp_time=0.01"),
        ("lab_arm", "hardware.ramp_time=10"),
        ("lab_arm", "hardware.emulator.rate=50"),
    ],
)
def test_the_estimate_is_the_true_arm_whatever_the_ramp_and_the_readings_age(source, change):
    run = Run(2, change, source=source).enable()
    run.move(2)
    truth = run.plant.parameters[0]
    body = rigid_body(run.experiment.nominal_arm, truth)
    inertia = inertia_at(body, run.position).diagonal() / truth["motor_gain"]
    holding = holding_torque(body, run.position) / truth["motor_gain"]
    estimate = estimate_of(run)
    expected = [*inertia, *holding, truth["delay"]]
    stiction = [0.0, 0.0, *truth["friction"], 0.0]  # it holds some of a resting arm's weight
    for quantity, value, room in zip(estimate.values(), expected, stiction, strict=True):
        assert quantity.value == pytest.approx(value, abs=3 * quantity.deviation + room), quantity
    assert estimate["inertia1"].deviation < 0.15 * inertia[0] and not run.faulted


@pytest.mark.parametrize(
    ("case", "seed", "cause"),
    [
        ("1 kg", 0, r"inertia of elbow is 0\.[34]\d* kg m\^2, and the range is 0.0461 to 0.243"),
        ("60 ms", 2, r"the delay is [56]\d(\.\d)? ms, and the range is 0 to 40"),
        ("half the torque", 1, r"inertia of \w+ is [\d.]+ kg m\^2, and the range is"),
    ],
)
def test_an_arm_that_leaves_its_ranges_is_braked_and_needs_preflight(case, seed, cause):
    run, _ = drive_case(case, seed, moves=4)
    assert run.has_drifted and re.search(cause, run.arm_controller.message), (
        run.arm_controller.message
    )
    run.settle()
    assert not run.try_enable() and "was not tested on such an arm" in run.arm_controller.message


def test_once_the_object_is_gone_the_arm_runs_again():
    run, _ = drive_case("1 kg", 0, moves=4)
    run.settle()
    run.change(payload=0.0)
    assert run.start() and run.move(2) == 2 and not run.faulted


@pytest.mark.parametrize("case", ADMITTED)
def test_an_admitted_arm_does_not_drift(case):
    results = [drive_case(case, seed, moves=3) for seed in (4, 5)]
    assert not any(run.has_drifted for run, _ in results)
    assert any(moves == 3 and not run.faulted for run, moves in results)


def test_a_long_rest_is_no_evidence():
    """Two minutes of a resting arm's readings, in which the filter forgets what it has seen."""
    run = Run(1)
    assert run.start() and run.move(1)
    watch, pose, torque = (
        run.arm_controller.drift,
        run.position,
        run.arm_controller.state_filter.applied(),
    )
    for noise in run.random.normal(0, [[0.001], [0.02]], (6000, 2, 2)):
        watch.note(State(0.0, 0.0, pose + noise[0], noise[1]), torque, 0.0)
        watch.check()
    assert not any(quantity.is_outside for quantity in watch.estimate())
    assert run.move(2) == 2 and not run.faulted


def test_a_command_reaches_the_motors_before_the_estimator_runs():
    run = Run(0)
    assert run.start()
    run.run(run.period)
    before = estimate_of(run)
    seen = []
    run.plant.on_command = lambda _: seen.append(estimate_of(run))
    run.arm_controller.command(np.zeros(2))
    assert seen == [before] and estimate_of(run) != before


def test_shadow_mode_has_no_estimate():
    bench = Bench("hardware.shadow=true", cleared=load_experiment(), truth=["payload=2"])
    bench.arm_controller.enable()
    for _ in range(20):
        bench.run(bench.period)
        bench.arm_controller.command(np.ones(2))
    assert bench.arm_controller.mode is Mode.SHADOW and not bench.arm_controller.drift.estimate()
