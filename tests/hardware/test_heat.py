"""Heat is bounded without any setting."""

import numpy as np
import pytest
from simulated_arm import HANGING, Bench

from sim2arm import load_experiment, load_policy
from sim2arm.experiment.motors import MOTORS, rated_torque
from sim2arm.hardware.emulation.motor_choice import with_emulated_motors
from sim2arm.hardware.safety.limits import SafetyLimits

NAMED = "hardware.cubemars.motor=[ak80-6-v1.1, ak80-9-v2.0]"


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ([NAMED], [6, 9]),
        ([NAMED, "hardware.torque_scale=[2, 0.5]"], [3, 18]),
        ([NAMED, "hardware.continuous_torque=[1, 20]"], [1, 20]),
        ([NAMED, "hardware.driver=ros2_control"], [3.75, 3.75]),
        (["arm.torque_limit=[8, 4]"], [6, 3]),
    ],
)
def test_the_default_is_the_rating_or_else_a_share_of_the_limit(overrides, expected):
    assert SafetyLimits(load_experiment(None, overrides)).continuous_torque == pytest.approx(
        expected
    )


def test_every_motor_has_a_rating_well_within_its_range():
    for name, motor in MOTORS.items():
        assert 0 < rated_torque(name) <= motor.torque_range / 2


def test_a_motor_that_is_held_near_its_limit_is_stopped():
    bench = Bench(HANGING[0], "arm.torque_limit=[11, 11]").enable()
    assert "continuous torque of 8.25" in bench.run_to_fault(bench.toward([1.4, 0.2]))


def test_the_emulator_plays_motors_that_can_hold_the_arm_up():
    limits = SafetyLimits(with_emulated_motors(load_experiment(None, HANGING)))
    assert (limits.continuous_torque > limits.max_gravity_torque).all()


def test_the_shipped_policy_takes_goal_after_goal_within_the_default():
    policy = load_policy()
    bench = Bench("hardware.emulator.dynamics=test").enable()
    for goal in policy.task.sample_goals(np.random.default_rng(1), 10):
        bench.run(2.5, lambda state, goal=goal: policy(state.position, state.velocity, goal))
    assert not bench.faulted, bench.arm_controller.message
