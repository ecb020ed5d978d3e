"""Stops and starts beside a person, and with readings that fail at a bad moment."""

import numpy as np
import pytest
from simulated_arm import HANGING, Bench

from sim2arm import load_experiment
from sim2arm.hardware.controller import ArmController, Mode
from sim2arm.hardware.safety.energy_watch import EnergyWatch, Trend
from sim2arm.hardware.safety.limits import Fault, SafetyLimits

BOTH_HANGING = pytest.mark.parametrize(("source", "arm"), [(None, HANGING), ("vertical_arm", ())])


def sinking(*overrides, **options):
    bench = Bench(*overrides, **options).enable()
    bench.run(4, bench.toward([1.2, 0.3]))
    bench.arm_controller.disable()
    bench.run(0.3)
    return bench


def lead_by_hand(bench, velocity, seconds):
    state, tick = bench.plant.simulator.state, bench.arm_controller.limits.tick
    pose = bench.position
    for _ in range(round(seconds / tick)):
        pose = pose + np.array(velocity) * tick
        state[0] = *pose, *velocity
        bench.run(tick)


@pytest.mark.parametrize("speed", [0.0, 0.03, 0.3])
def test_an_arm_that_is_caught_or_lifted_by_hand_sinks_again_when_released(speed):
    bench = sinking(*HANGING)
    lead_by_hand(bench, [speed, 0.0], 4)
    assert abs(bench.settle()[:, 2:]).max() < 2  # a fall reaches over 8 rad/s
    assert bench.arm_controller.mode is Mode.DISABLED


def test_a_brisk_lift_of_a_sinking_arm_is_no_failure_of_the_brake():
    bench = sinking(*HANGING)
    bench.run(0.6)
    for speed in (0.0, 0.4, 0.8, 1.3, 1.3, 0.8, 0.4, 0.0):
        lead_by_hand(bench, [speed, 0.0], 0.15)
    assert abs(bench.settle()[:, 2:]).max() < 2 and bench.arm_controller.mode is Mode.DISABLED


def test_an_enable_does_not_drop_an_arm_that_a_failed_brake_is_letting_go():
    bench = sinking(*HANGING)
    for speed in (1.0, 2.0, 3.0):
        lead_by_hand(bench, [speed, 0.0], 0.04)
    assert "it was let go" in bench.arm_controller.message
    lead_by_hand(bench, [0.0, 0.0], 0.1)
    bench.arm_controller.enable()
    lead_by_hand(bench, [0.0, 0.0], 0.1)
    assert bench.faulted and bench.commands()[-1, 1] > 1
    lead_by_hand(bench, [0.0, 0.0], 1.5)
    bench.arm_controller.enable()
    lead_by_hand(bench, [0.0, 0.0], 0.1)
    assert bench.arm_controller.mode is Mode.PREFLIGHT


def test_one_calm_reading_after_a_silence_does_not_show_that_the_brake_works():
    watch = EnergyWatch(SafetyLimits(load_experiment()), began=0.0)
    trends = [
        watch.judge(1 + 0.005 * tick, np.zeros(2), np.array([0.05 * tick, 0.0]), reaction=0.01)
        for tick in range(40)
    ]
    assert Trend.RISING in trends


def test_a_level_arm_that_is_turned_by_hand_is_still_braked():
    bench = Bench().enable()
    bench.arm_controller.disable()
    bench.settle()
    lead_by_hand(bench, [0.6, 0.0], 3)
    place = bench.position
    assert abs(bench.settle()[-1, :2] - place).max() < 0.1
    assert bench.arm_controller.mode is Mode.DISABLED and bench.arm_controller.response.lag == 0


def test_homing_and_preflight_wait_for_a_sinking_arm():
    bench = sinking(*HANGING)
    with pytest.raises(Fault, match=r"being let down|is moving"):
        bench.arm_controller.home()
    bench.arm_controller.state_filter.needs_preflight = True
    bench.arm_controller.enable()
    states = bench.run(30, until=lambda: bench.arm_controller.mode is not Mode.STARTING)
    assert abs(states[:, 2:]).max() < 1 and abs(bench.position).max() < 0.1
    assert bench.arm_controller.mode is Mode.PREFLIGHT


def test_a_stall_costs_geared_motors_neither_their_zero_nor_their_brake(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    bench = Bench(*HANGING)
    bench.driver.zero_step = (1.047, 1.047)
    bench.arm_controller = ArmController(bench.experiment, bench.driver)
    assert bench.try_enable(home=True)
    bench.run(4, bench.toward([1.2, 0.3]))
    bench.arm_controller.disable()
    bench.run(0.5)
    bench.driver.sleep(0.3)
    assert abs(bench.settle()[:, 2:]).max() < 1.5 and bench.try_enable()


@pytest.mark.parametrize("enabling", [False, True])
def test_a_link_that_is_lost_during_a_stop_is_reported(enabling):
    bench = sinking(*HANGING)
    if enabling:
        bench.arm_controller.state_filter.needs_preflight = (
            True  # so `enable` waits for the arm to sink
        )
        bench.arm_controller.enable()
        bench.run(0.1)
    bench.plant.set_faults(["cut_link"])
    bench.run(0.4)
    assert "cut their power" in bench.run_to_fault(seconds=0.5)


def test_a_queue_that_grows_slowly_is_a_fault():
    bench = Bench().enable()
    read, began = bench.driver.read, bench.now
    late = lambda stamp: stamp - 0.04 * (stamp - began)  # noqa: E731
    bench.driver.read = lambda: [each._replace(stamp=late(each.stamp)) for each in read()]
    assert "no fresh state" in bench.run_to_fault(bench.toward([0.3, 0.6]), seconds=3)


def test_angles_that_change_in_a_silence_repeat_preflight():
    bench = Bench().enable()
    bench.plant.set_faults(["no_state"])
    bench.run(1)
    bench.plant.set_faults(["to_rest_pose"])
    bench.arm_controller.enable()
    bench.run(0.5)
    assert bench.arm_controller.mode is Mode.PREFLIGHT


@BOTH_HANGING
def test_frozen_readings_do_not_make_preflight_throw_the_arm(source, arm):
    bench = Bench(*arm, "hardware.emulator.faults=[frozen_readings]", source=source)
    bench.arm_controller.enable()
    assert abs(bench.run(30, until=lambda: bench.faulted)[:, :2]).max() < 0.5
    assert "readings are stuck" in bench.arm_controller.message


@BOTH_HANGING
@pytest.mark.parametrize("start", ["[3.13, 0]", "[0, 2.9]"])
def test_preflight_does_not_topple_a_standing_link(source, arm, start):
    bench = Bench(*arm, f"hardware.emulator.start={start}", source=source, truth=["friction=1"])
    assert not bench.try_enable() and "above the horizontal" in bench.arm_controller.message
    assert not bench.commands()[:, 1:3].any()


@BOTH_HANGING
def test_an_arm_that_hangs_is_refused_if_its_experiment_is_level(source, arm):
    bench = Bench(*arm, source=source)
    level = "arm.gravity=[0,-9.81,0]" if source else "arm.gravity=[0,0,-9.81]"
    bench.arm_controller = ArmController(load_experiment(source, [*arm, level]), bench.driver)
    assert not bench.try_enable() and "feels its weight" in bench.arm_controller.message


def test_a_sticky_joint_whose_zero_is_a_rotor_turn_off_is_refused():
    truth = ["friction=0.3", "encoder_offset={per_joint: [0, 1.047]}"]
    bench = Bench(source="vertical_arm", truth=truth)
    assert not bench.try_enable() and "zero is wrong" in bench.arm_controller.message
