"""Each check runs on each reading, whatever the arm is doing, and with the shipped settings."""

import numpy as np
import pytest
from simulated_arm import HANGING, Bench, constant

from sim2arm.cli.main import main
from sim2arm.hardware.controller import Mode
from sim2arm.hardware.safety.limits import Fault

WIDE = [
    "friction={uniform: [0, 2.4]}",
    "damping={uniform: [0, 3]}",
    "mass={uniform: [0.3, 4], factor: true}",
    "position_noise={uniform: [0, 0.05]}",
    "velocity_noise={uniform: [0, 1]}",
    "encoder_resolution={uniform: [0, 0.2]}",
    "backlash={uniform: [0, 0.3]}",
    "stiffness={uniform: [0, 5]}",
]


@pytest.mark.parametrize("rate", [50, 200, 500])
@pytest.mark.parametrize("stream", [[], ["hardware.emulator.rate=1000"]])
def test_every_reading_of_a_preflight_is_checked(rate, stream):
    bench, checked = Bench(f"task.rate={rate}", "task.steps=2000", *stream), []
    guard, state_filter = bench.arm_controller.guard, bench.arm_controller.state_filter
    check = guard.check_pose
    guard.check_pose = lambda state, **how: (checked.append(state), check(state, **how))
    bench.arm_controller.enable()
    bench.run(1, until=lambda: bench.arm_controller.mode is Mode.PREFLIGHT)
    before = state_filter.count
    checked.clear()
    bench.run(1)
    assert len(checked) == state_filter.count - before >= 199


@pytest.mark.parametrize("rate", [50, 200])
def test_a_wall_stops_preflight_at_any_rate(rate):
    box = "hardware.workspace=[[-1, 1], [-1, {}], [-1, 1]]".format
    near = Bench(f"task.rate={rate}", box(0.292))  # the tip is at 0.282 m
    assert not near.try_enable() and "workspace" in near.arm_controller.message
    assert not near.commands()[:, 1:3].any()
    pushed = Bench(f"task.rate={rate}", box(0.5))
    pushed.arm_controller.enable()
    pushed.run(0.8)
    pushed.plant.simulator.state[0, 2] = 0.9
    assert "is outside hardware.workspace" in pushed.run_to_fault(seconds=0.5)


@pytest.mark.parametrize("mode", [Mode.ARMED, Mode.DISABLED, Mode.SHADOW])
def test_speed_is_watched_while_no_controller_runs(mode):
    bench = Bench(f"hardware.shadow={mode is Mode.SHADOW}")
    if mode is Mode.SHADOW:
        bench.arm_controller.enable()
    else:
        bench.enable()
    if mode is Mode.DISABLED:
        bench.arm_controller.disable()
    bench.run(1)
    assert bench.arm_controller.mode is mode
    for speed in (4, 8, 12, 12, 12):  # a blow to the forearm
        bench.plant.simulator.state[0, 2:] = 0.0, speed
        bench.run(0.005)
    assert "over its speed limit" in bench.arm_controller.message


def test_the_brake_keeps_to_the_continuous_torque_once_the_budget_is_spent():
    bench = Bench("hardware.continuous_torque=[1,1]", "hardware.thermal_time=1").enable()
    bench.run(3, bench.toward([-1.5, 0.6]))
    assert "continuous torque" in bench.run_to_fault(constant(2, 0.6))
    bench.settle()
    times, torques = np.hsplit(bench.commands()[:, :3], [1])
    heat = hottest = np.zeros(2)
    for held, torque in zip(np.diff(times[:, 0]), torques, strict=False):
        heat = heat + (1 - np.exp(-held)) * (torque**2 - heat)
        hottest = np.maximum(hottest, heat)
    assert 0.9 < hottest.max() <= 1


@pytest.mark.parametrize("after", [0.0, 0.03, 0.2])
def test_a_stop_in_the_middle_of_a_pulse_does_not_leave_the_arm_coasting(after):
    bench = Bench("hardware.emulator.rate=200")
    bench.arm_controller.enable()
    bench.run(5, until=lambda: abs(bench.velocity).max() > 0.5)
    bench.run(after)
    place = bench.position
    bench.arm_controller.trip(Fault("pressed"))
    assert abs(bench.run(5)[:, :2] - place).max() < 0.15


@pytest.mark.parametrize("arm", [(), HANGING])
@pytest.mark.parametrize("fault", ["blocked", "frozen_readings"])
def test_wider_training_ranges_loosen_nothing(arm, fault):
    times = []
    for ranges in ([], WIDE):
        # The arm itself is the same: only what is not a range makes the nominal one.
        truth = ["position_noise=0.001", "velocity_noise=0.02"]
        bench = Bench(*arm, *(f"randomization.{each}" for each in ranges), truth=truth).enable()
        bench.settle()
        bench.plant.set_faults([fault])
        began, limit = bench.now, bench.experiment.nominal_arm.torque_limit[0]
        assert "does not move" in bench.run_to_fault(constant(0.7 * limit, 0), seconds=2)
        times.append(bench.now - began)
    assert times[0] == pytest.approx(times[1])


def test_record_swings_inside_the_workspace_or_refuses(tmp_path, capsys):
    def record(box):
        options = [f"--out={tmp_path}", "--overwrite", f"--set=hardware.workspace={box}"]
        return main(["record", "--simulate", "--duration=30", *options])

    assert record([[0.2, 1.2], [-0.4, 0.7], [-1, 1]]) == 0
    first, second = np.loadtxt(
        tmp_path / "recording.csv", delimiter=",", skiprows=3, usecols=(1, 2), unpack=True
    )
    x, y = (0.5 * (each(first) + each(first + second)) for each in (np.cos, np.sin))
    assert x.min() > 0.25 and y.min() > -0.35 and y.max() < 0.65
    assert min(np.ptp(first), np.ptp(second)) > 0.2
    assert record([[0.8, 1], [0.2, 0.4], [-1, 1]]) == 2
    assert "hardware.workspace" in capsys.readouterr().err


def test_each_later_cause_is_named_once_whatever_its_figures():
    bench = Bench().enable()
    bench.arm_controller.trip(Fault("pressed"))
    for speed in (4, 8, 12, 12.5, 13, 13.5, 14):
        bench.plant.simulator.state[0, 2:] = 0.0, speed
        bench.run(0.005)
    assert bench.arm_controller.message.count("over its speed limit") == 1


def test_a_disabled_arm_keeps_the_first_cause_too():
    arm_controller = Bench().arm_controller
    arm_controller.trip(Fault("the stop input was pressed"))
    arm_controller.trip(Fault("the stop input is pressed"))  # untrue once it is cleared
    assert arm_controller.stop_cause == "the stop input was pressed"
