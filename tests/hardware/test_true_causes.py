"""A soundly wired arm passes preflight, or is refused for what is truly the matter with it."""

import math

import pytest
from simulated_arm import HANGING, Bench

from sim2arm.hardware.controller import ArmController
from sim2arm.hardware.preflight.wiring_faults import Miswired

ARMS = {
    "level": (None, ()),
    "upright": (None, HANGING),
    "small, level": ("vertical_arm", ("arm.gravity=[0,-9.81,0]",)),
    "small, upright": ("vertical_arm", ()),
}


def make(arm, *overrides, truth=()):
    source, mounting = ARMS[arm]
    return Bench(*mounting, *overrides, source=source, truth=truth)


def on_a_table(arm, angle, truth=()):
    """The upper arm lies `angle` rad from plumb, on a stop that is not in the URDF."""
    bench = make(arm, f"hardware.emulator.start=[{angle}, {-angle}]", truth=truth)
    bench.plant.simulator._bounds[int(angle < 0), 0] = angle
    bench.run(1)
    return bench


def geared(bench, ratio):
    bench.driver.zero_step = (math.tau / ratio, math.tau / ratio)
    bench.arm_controller = ArmController(bench.experiment, bench.driver)
    return bench


@pytest.fixture(autouse=True)
def no_earlier_run(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


@pytest.mark.parametrize(
    ("arm", "truth"),
    [
        ("small, upright", "damping=1"),
        ("small, level", "damping=5"),
        ("level", "damping=5"),
        ("level", "backlash=0.02"),
        ("level", "encoder_resolution=0.012"),
    ],
)
def test_damping_backlash_and_coarse_encoders_pass(arm, truth):
    preflight_result = make(arm, truth=[truth]).enable().arm_controller.preflight_result
    assert preflight_result.response.inertia_ratios == pytest.approx([1, 1], abs=0.7)


@pytest.mark.parametrize(
    ("truth", "fault", "cause"),
    [
        ("damping=5", "reversed_torque", "shoulder turns against"),
        ("backlash=0.02", "velocity_scale", "velocity scale"),
        ("encoder_resolution=0.006", "velocity_scale", "velocity scale"),
    ],
)
def test_they_hide_no_fault(truth, fault, cause):
    bench = make("level", f"hardware.emulator.faults=[{fault}]", truth=[truth])
    assert not bench.try_enable() and cause in bench.arm_controller.message


@pytest.mark.parametrize("truth", ["encoder_resolution=0.025", "backlash=0.04"])
def test_where_the_pulses_cannot_tell_the_refusal_says_so(truth):
    bench = make("level", truth=[truth])
    assert not bench.try_enable() and "cannot tell" in bench.arm_controller.message
    assert not isinstance(bench.arm_controller.fault, Miswired)


@pytest.mark.parametrize("arm", ["upright", "small, upright"])
@pytest.mark.parametrize("angle", [0.05, -0.1])
def test_a_table_just_off_plumb_is_named(arm, angle):
    bench = on_a_table(arm, angle)
    assert not bench.try_enable() and "rests on something" in bench.arm_controller.message


@pytest.mark.parametrize(
    ("ratio", "truth"), [(6, []), (10, ["backlash=0.015", "delay=0.01", "friction=0.06"])]
)
def test_homing_on_a_table_a_rotors_turn_up_is_refused_and_forgotten(ratio, truth):
    bench = geared(on_a_table("small, upright", math.tau / ratio, truth), ratio)
    assert not bench.try_enable(home=True) and "its zero is wrong" in bench.arm_controller.message
    assert not bench.arm_controller.state_filter.zero.is_known


@pytest.mark.parametrize("arm", ["upright", "small, upright"])
def test_a_heavy_and_late_arm_that_does_hang_is_homed(arm):
    truth = ["mass={fixed: 1.8, factor: true}", "delay=0.04", "friction=0.15"]
    assert geared(make(arm, truth=truth), 10).try_enable(home=True)


def test_a_lifted_arm_is_landed_before_its_zero_is_dropped():
    bench = make(
        "small, upright", "hardware.emulator.start=[0.5, 0]", "hardware.rest_pose=[0.5, 0]"
    )
    bench.plant.simulator._bounds[0, :2] = 0.5, 0.0  # the forearm is too light to be lifted
    assert not geared(bench, 6).try_enable(home=True)
    assert "elbow moves only one way" in bench.arm_controller.message
    assert bench.position[0] == pytest.approx(0.5, abs=0.02)
    assert not bench.arm_controller.state_filter.zero.is_known


def test_a_forearm_that_rests_on_something_is_named_before_the_swings_hammer_it():
    truth = ["mass={fixed: 1.2, factor: true}"]
    settings = "hardware.emulator.start=[0.46, 0]", "hardware.emulator.seed=1"
    bench = make("small, upright", *settings, truth=truth)
    bench.plant.simulator._bounds[0, :2] = 0.46, 0.0
    bench.arm_controller.enable()
    states = bench.run(30, until=lambda: bench.faulted)
    assert "elbow moves only one way" in bench.arm_controller.message
    assert abs(states[:, 2:]).max() < 6
