"""Zeros that move at a power-up, and zeros that gravity shows to be wrong."""

import math

import numpy as np
import pytest
from simulated_arm import HANGING, Bench, constant

from sim2arm import load_experiment
from sim2arm.hardware.controller import ArmController
from sim2arm.hardware.safety.brake import Brake
from sim2arm.hardware.safety.limits import Fault
from sim2arm.hardware.state_filter import StateFilter

ROTOR_TURN = math.tau / 6


class Geared:
    """An arm whose encoders are on its rotors. `turns` is what the last power-up forgot."""

    def __init__(self, turns, *overrides):
        self.bench, self.turns = Bench("hardware.emulator.start=[0.04, -0.03]", *overrides), turns
        driver, read = self.bench.driver, self.bench.driver.read
        driver.zero_step, driver.address = (ROTOR_TURN, ROTOR_TURN), lambda settings: "a port"
        driver.read = lambda: [self._report(each) for each in read()]
        self.next_run()

    def _report(self, reading):
        return reading._replace(position=reading.position + ROTOR_TURN * np.array(self.turns))

    def next_run(self):
        self.bench.arm_controller = ArmController(self.bench.experiment, self.bench.driver)
        return self.bench

    def cut_power(self, turns):
        self.bench.plant.set_faults(["no_state"])
        self.bench.run(1)
        self.turns = turns
        self.bench.plant.set_faults([])
        self.bench.run(0.1)

    def reads_true(self):
        return (
            abs(self.bench.arm_controller.state_filter.state.position - self.bench.position).max()
            < 0.01
        )


@pytest.fixture(autouse=True)
def no_earlier_run(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


@pytest.mark.parametrize("turns", [(0, 0), (1, 0), (-1, 2)])
def test_nothing_moves_until_the_arm_is_homed_and_then_its_angles_are_exact(turns):
    arm = Geared(turns)
    assert not arm.bench.try_enable() and "must be homed" in arm.bench.arm_controller.message
    assert not arm.bench.commands()[:, 1:3].any()
    assert arm.bench.try_enable(home=True) and arm.reads_true()


def test_homing_anywhere_else_is_refused():
    bench = Geared((0, 0), "hardware.rest_pose=[0.5, 0]").bench
    assert (
        not bench.try_enable(home=True)
        and "away from the rest pose" in bench.arm_controller.message
    )
    assert not bench.try_enable() and not bench.commands()[:, 1:3].any()


def test_a_power_cut_in_a_run_needs_homing_again_unless_nothing_changed():
    arm = Geared((0, 0))
    bench = arm.bench
    assert bench.try_enable(home=True)
    bench.arm_controller.disable()
    bench.settle()
    arm.cut_power((0, 0))
    assert bench.try_enable()
    with pytest.raises(Fault, match="while it is enabled"):
        bench.arm_controller.home()
    bench.arm_controller.disable()
    arm.cut_power((0, -1))
    assert not bench.try_enable() and "as after a power-up" in bench.arm_controller.message
    bench.plant.set_faults(["to_rest_pose"])
    bench.run(0.5)
    bench.arm_controller.home()
    assert bench.try_enable() and arm.reads_true()


@pytest.mark.parametrize("stall", [0.06, 0.3, 0.7])
def test_a_stall_does_not_hide_a_zero_that_has_moved(stall):
    arm = Geared((0, 0))
    assert arm.bench.try_enable(home=True)
    arm.bench.arm_controller.disable()
    arm.bench.settle()
    arm.bench.driver.sleep(stall)
    arm.turns = 1, 0
    arm.bench.run(0.1)
    assert not arm.bench.try_enable() and "must be homed" in arm.bench.arm_controller.message


def test_a_hanging_arm_with_a_lost_zero_gets_no_torque():
    arm = hanging_and_homed()
    bench = arm.bench
    lost = bench.now
    arm.cut_power((1, 0))
    assert not bench.try_enable()
    bench.plant.simulator.state[0, 2] = 0.5
    bench.run(2)
    assert not bench.commands(lost)[:, 1:3].any()


def hanging_and_homed():
    arm = Geared((0, 0), *HANGING, "hardware.emulator.start=[0, 0]", "randomization.friction=0.2")
    assert arm.bench.try_enable(home=True)
    arm.bench.arm_controller.disable()
    arm.bench.settle()
    return arm


def test_a_hanging_arm_can_be_homed_as_soon_as_it_has_lost_its_zero():
    arm = hanging_and_homed()
    arm.cut_power((1, 0))
    arm.bench.arm_controller.home()
    assert arm.bench.try_enable() and arm.reads_true()


def test_the_watchdogs_brake_is_blind_if_its_first_reading_finds_the_zero_lost():
    arm = hanging_and_homed()
    bench = arm.bench
    state_filter = StateFilter(bench.driver, bench.arm_controller.limits)
    state_filter.zero.adopt(bench.arm_controller.state_filter.zero.homed_at, bench.now)
    brake = Brake(state_filter, bench.arm_controller.response)
    bench.driver.read()
    bench.plant.set_faults(["no_state"])
    lost = bench.now
    for tick in range(200):
        if tick == 100:
            arm.turns = 1, 0
            bench.plant.set_faults([])
        bench.driver.sleep(0.005)
        state_filter.receive()
        brake.apply()
    assert state_filter.state and not bench.commands(lost)[:, 1:3].any()


def test_motion_one_way_does_not_explain_a_zero_that_has_moved_the_other_way():
    arm = Geared((0, 0))
    bench = arm.bench
    assert bench.try_enable(home=True)
    bench.run(2, constant(1.0, 0.0), until=lambda: bench.velocity[0] > 1.5)
    bench.plant.command((0.0, 0.0))
    bench.plant.simulator.state[0, 2:] = 0.0  # as by the watchdog
    bench.driver.read()
    bench.driver.sleep(0.45)
    arm.turns = -1, 0
    bench.run(0.1)
    assert "must be homed" in bench.arm_controller.message


@pytest.mark.parametrize(("stall", "turns"), [(0.45, 1), (0.2, 0)])
def test_fast_motion_keeps_the_zero_only_over_a_stall_too_short_for_a_power_up(stall, turns):
    arm = Geared((0, 0))
    bench = arm.bench
    assert bench.try_enable(home=True)
    bench.arm_controller.disable()
    bench.plant.simulator.state[0, 2] = 4.0
    bench.run(0.02)
    bench.plant.command((0.0, 0.0))
    bench.plant.simulator.state[0, 2:] = 0.0  # as by the watchdog
    bench.driver.read()
    bench.driver.sleep(stall)
    arm.turns = turns, 0
    bench.run(0.1)
    assert bench.arm_controller.state_filter.zero.is_known == (not turns)


@pytest.mark.parametrize("between", ["nothing", "a power cycle", "a crash", "hours"])
def test_the_next_run_keeps_the_zero_only_if_the_readings_go_on(between, monkeypatch):
    arm = Geared((1, -1))
    assert arm.bench.try_enable(home=True)
    arm.bench.run(3, arm.bench.toward([0.9, 0.8]))
    arm.bench.arm_controller.close()
    if between == "a power cycle":
        arm.turns = 0, -1
    elif between == "a crash":
        arm.next_run()
    elif between == "hours":
        monkeypatch.setattr("sim2arm.hardware.homing._MEMORY", 0.0)
    # A `--home` that was left on the command line must not move a zero that is known.
    is_kept = between == "nothing"
    assert arm.next_run().try_enable(home=is_kept) == is_kept
    assert arm.reads_true() if is_kept else "must be homed" in arm.bench.arm_controller.message


def told(bench, *overrides, source=None):
    """The same arm, under a guard that has been told something else."""
    bench.arm_controller = ArmController(load_experiment(source, overrides), bench.driver)
    return bench


@pytest.mark.parametrize(("source", "arm"), [(None, HANGING), ("vertical_arm", ())])
def test_a_small_error_of_a_hanging_arms_zero_is_named_and_left_to_identify(source, arm):
    truth = ["encoder_offset={per_joint: [0.15, 0]}"]
    assert (
        "hangs at least 0.1"
        in Bench(*arm, source=source, truth=truth).enable().arm_controller.message
    )
    bench = Bench(*arm, source=source, truth=truth, cleared=load_experiment(source, arm))
    assert not bench.try_enable() and "off its zero" in bench.arm_controller.message


def test_a_tilted_base_is_not_taken_for_gravity_compensation():
    bench = told(Bench(*HANGING), HANGING[1], "arm.gravity=[9.66, 1.70, 0]")
    assert "shoulder hangs at least 0.1" in bench.enable().arm_controller.message


def test_a_large_error_gets_the_offset_that_mends_it():
    bench = Bench(*HANGING, truth=["encoder_offset={per_joint: [0.6, 0]}"])
    assert not bench.try_enable() and "arm.gravity" not in bench.arm_controller.message
    (remedy,) = bench.arm_controller.fault.remedies.values()
    assert load_experiment(None, [remedy]).hardware.offset == pytest.approx((-0.6, 0), abs=0.01)


@pytest.mark.parametrize(("source", "arm"), [(None, HANGING), ("vertical_arm", ())])
@pytest.mark.parametrize("faults", ["", "gravity_compensation"])
def test_denying_gravity_passes_only_if_the_firmware_holds_the_arm(source, arm, faults):
    bench = Bench(*arm, f"hardware.emulator.faults=[{faults}]", source=source)
    told(bench, *arm, "arm.gravity=[0,0,0]", source=source)
    assert bench.try_enable() == bool(faults)
    assert faults or "feels its weight" in bench.arm_controller.message
