"""No loop that preflight closes on unverified wiring can throw the arm."""

import numpy as np
import pytest
from simulated_arm import HANGING, Bench

from sim2arm.hardware.preflight.hover import Hover
from sim2arm.hardware.preflight.pulser import Pulser
from sim2arm.hardware.preflight.runaway import Runaway

SWAPPED = "hardware.emulator.faults=[swapped_joints]"


def weighing(factor):
    return f"mass={{fixed: {factor}, factor: true}}"


def sticky_and_swapped():
    """Friction holds it off plumb, so that it seems to rest on something."""
    start = "hardware.emulator.start=[0.06, -0.125]"
    return Bench(*HANGING, SWAPPED, start, truth=["delay=0.03", "friction=0.35"])


def on_a_table(pose, *overrides, truth=()):
    start = f"hardware.emulator.start={pose}"
    bench = Bench(start, *overrides, source="vertical_arm", truth=truth)
    bench.plant.simulator._bounds[0, :2] = pose
    return bench


def swapped_on_a_table():
    return on_a_table([1.08, 0.0], SWAPPED, truth=["delay=0.03", weighing(0.75)])


def light_and_late():
    return on_a_table([1.32, -0.65], truth=["delay=0.04", weighing(0.7)])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (sticky_and_swapped, "swapped"),
        (swapped_on_a_table, "swapped"),
        (light_and_late, "lighter than its URDF"),
    ],
)
def test_an_unstable_lift_is_let_go_at_a_low_speed(make, cause):
    bench = make()
    bench.run(1)
    bench.arm_controller.enable()
    states = bench.run(20, until=lambda: bench.faulted)
    assert abs(states[:, 2:]).max() < 5
    assert cause in bench.arm_controller.message
    let_go = bench.now
    bench.run(0.5)
    assert not bench.commands(let_go + 0.1)[:, 1:3].any()


def test_a_turn_under_far_too_much_gain_is_let_go():
    bench = Bench(truth=["delay=0.03"])
    bench.run(0.1)
    state_filter = bench.arm_controller.state_filter
    pulser = Pulser(
        state_filter, Hover(state_filter, state_filter.state), state_filter.state.position
    )
    inertia = 10 * state_filter.limits.inertia(pulser.home).diagonal()
    with pytest.raises(Runaway):
        for torque in pulser.move(np.array([0.0, -0.5]), 1.5, 0.0, inertia):
            state_filter.send(torque)
            bench.driver.sleep(state_filter.limits.tick)
            state_filter.receive()
