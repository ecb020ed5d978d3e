"""The shipped arms, with their shipped settings, on belts."""

import csv
from itertools import product

import numpy as np
import pytest
from simulated_arm import HANGING, Bench
from unkind_plants import flexible

from sim2arm import load_experiment
from sim2arm.cli.main import main
from sim2arm.hardware.controller import Mode
from sim2arm.hardware.safety.brake import Brake
from sim2arm.hardware.safety.limits import Fault, Response

LAB = load_experiment().nominal_arm


def on_belts(hertz, damping_ratio=0.02, rotor_share=0.1):
    return [*flexible(LAB, hertz, rotor_share, damping_ratio), "delay=0.02"]


def nudge(bench, velocity):
    """A push on the links, which the rotors feel through their springs."""
    bench.plant.simulator.state[0, 2:] += velocity


def driven_for(bench, since):
    rows = bench.commands(since)
    return rows[rows[:, 1:3].any(axis=1), 0].max(initial=since) - since


@pytest.mark.parametrize(("hertz", "damping_ratio"), list(product([10, 14, 20], [0.01, 0.1])))
def test_preflight_notices_the_flex_and_the_brake_calms_a_nudged_arm(hertz, damping_ratio):
    bench = Bench(truth=on_belts(hertz, damping_ratio)).enable()
    assert "flexes" in bench.arm_controller.message
    nudge(bench, [1.0, -1.0])
    bench.arm_controller.disable()
    stopped = bench.now
    assert abs(bench.run(4)[-100:, 2:]).max() < 0.1
    assert driven_for(bench, stopped) < 3 and bench.arm_controller.mode is Mode.DISABLED


@pytest.mark.parametrize("hertz", [8, 12, 20, 40])
def test_a_brake_that_was_told_of_no_flex_finds_it_out(hertz):
    bench = Bench("hardware.emulator.rate=200", truth=on_belts(hertz))
    state_filter = bench.arm_controller.state_filter
    brake = Brake(state_filter, Response(0.02, 1.1, 1.1))
    nudge(bench, [1.5, 0.0])
    for _ in range(800):
        bench.driver.sleep(0.005)
        state_filter.receive()
        brake.apply()
    assert state_filter.feedback.lag > 0 or brake.failure
    assert driven_for(bench, 0.0) < 3


@pytest.mark.parametrize("arm", [(), HANGING])
@pytest.mark.parametrize("hertz", [12, 20])
def test_record_stays_gentle(tmp_path, arm, hertz):
    truth = [f"randomization.{each}" for each in on_belts(hertz)]
    options = [f"--set={each}" for each in (*arm, *truth)]
    assert main(["record", "--simulate", "--duration=12", f"--out={tmp_path}", *options]) == 0
    with (tmp_path / "recording.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["mode"] == "running"]
    angles, torques = (
        np.array([[float(row[f"{name}{joint}"]) for joint in (1, 2)] for row in rows])
        for name in ("pos", "tau")
    )
    assert np.ptp(angles, axis=0).min() > 0.3
    limit = load_experiment(None, arm).nominal_arm.torque_limit
    assert (np.diff(torques[::4], axis=0).std(axis=0) < 0.1 * limit).all()


def test_a_policy_that_never_met_a_belt_is_refused_on_one():
    truth = on_belts(20)
    bench = Bench(truth=truth, cleared=load_experiment())
    assert not bench.try_enable() and "the ranges have neither" in bench.arm_controller.message
    Bench(truth=truth, cleared=load_experiment(None, [f"test.{each}" for each in truth])).enable()


def test_a_controller_that_shakes_the_arm_is_stopped():
    bench = Bench().enable()
    shake = lambda state: np.array([3.0, 0.0]) * np.sign(np.sin(70 * state.time))  # noqa: E731
    began = bench.now
    assert "shakes shoulder" in bench.run_to_fault(shake) and bench.now - began < 2


@pytest.mark.parametrize("fault", ["reversed_torque", "swapped_commands"])
def test_a_brake_that_feeds_the_motion_lets_go_and_says_so(fault):
    bench = Bench().enable()
    bench.run(0.7, bench.toward([1.4, 1.0]))
    bench.plant.set_faults([fault])
    bench.arm_controller.trip(Fault("pressed"))
    stopped = bench.now
    bench.run(1)
    assert driven_for(bench, stopped) < 0.3
    assert bench.arm_controller.message.startswith("pressed; ")
    assert "the brake did not slow the arm" in bench.arm_controller.message
