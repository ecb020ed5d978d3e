"""The motor and sensor models against closed forms, on an arm whose elbow friction locks."""

import numpy as np
import pytest
from core_arms import HANGING, lab_arm

from sim2arm import InputError
from sim2arm.sim.batched import BatchedSimulator

INERTIA = 2 / 3  # kg m^2, of the straight arm about the shoulder


def simulator_with(count=1, velocity=0.0, substeps=5, **values):
    arm = lab_arm()
    parameters = arm.nominal_batch(count)
    for name, value in ({"damping": 0, "friction": [0, 100]} | values).items():
        parameters[name] = value
    simulator = BatchedSimulator(arm, 0.02, substeps, count)
    simulator.reset(parameters, [0.0, 0.0], np.arange(count), [velocity, 0.0])
    return simulator


def impulse(simulator, torque, steps):
    for _ in range(steps):
        simulator.step(np.tile([torque, 0.0], (simulator.count, 1)))
    return simulator.state[:, 2] * INERTIA


@pytest.mark.parametrize("delay", [0.0, 0.0013, 0.02, 0.035, 0.2, 1.0])
def test_a_delay_need_not_be_whole_steps(delay):
    assert impulse(simulator_with(delay=delay), 0.5, 60) == pytest.approx(0.5 * (1.2 - delay))


def test_the_limit_comes_before_the_gain():
    assert impulse(simulator_with(motor_gain=0.85), 50.0, 5) == pytest.approx(0.85 * 5 * 0.1)


def test_lag_is_first_order():
    expected = 0.1 - 0.03 * (1 - np.exp(-0.1 / 0.03))
    assert impulse(simulator_with(substeps=200, motor_lag=0.03), 1.0, 5) == pytest.approx(
        expected, rel=2e-3
    )


def test_no_torque_passes_while_the_rotor_crosses_the_backlash():
    simulator = simulator_with(substeps=400, backlash=0.04, rotor_inertia=[0.01, 0])
    crossing = np.sqrt(2 * 0.02 * 0.01 / 0.2)  # half the gap, from rest
    delivered = impulse(simulator, 0.2, 5) * (INERTIA + 0.01) / INERTIA
    assert delivered == pytest.approx(0.2 * (0.1 - crossing), rel=5e-3)
    assert simulator.measured[0, 0] - simulator.state[0, 0] == pytest.approx(0.02)


@pytest.mark.parametrize("delay", [0.0, 0.007, 0.02, 0.053])
def test_a_reading_is_as_old_as_the_sensor_delay(delay):
    simulator = simulator_with(velocity=2.0, sensor_delay=delay)
    impulse(simulator, 0.0, 10)
    assert simulator.measured[0, 0] == pytest.approx(2.0 * (0.2 - delay))


def test_the_encoder_is_offset_and_then_rounded():
    simulator = simulator_with(encoder_offset=0.0126, encoder_resolution=0.005)
    assert simulator.measured[0, :2] == pytest.approx(0.015)


def test_sensor_noise_has_its_spread_and_no_pattern():
    simulator = simulator_with(20_000, position_noise=0.001, velocity_noise=0.02)
    spread = np.array([0.001, 0.001, 0.02, 0.02])
    first = simulator.measured / spread
    noise = np.hstack([first, simulator.step(np.zeros((20_000, 2))) / spread])
    assert noise.mean(axis=0) == pytest.approx(0, abs=0.03)
    assert np.cov(noise.T) == pytest.approx(np.eye(8), abs=0.04)


def test_process_noise_is_a_new_torque_each_period():
    spread = impulse(simulator_with(20_000, process_noise=0.3), 0.0, 4).std()
    assert spread == pytest.approx(0.3 * 0.02 * np.sqrt(4), rel=0.03)


def test_a_delayed_arm_is_still_held_up_at_the_start():
    arm = lab_arm(*HANGING)
    parameters = arm.nominal_batch()
    parameters["delay"], parameters["motor_gain"] = 0.04, 0.8
    simulator = BatchedSimulator(arm, 0.02, 5)
    simulator.reset(parameters, [1.0, 0.5])
    assert simulator.step(np.zeros((1, 2)))[0] == pytest.approx([1.0, 0.5, 0, 0], abs=1e-12)


def test_a_nan_command_is_refused_and_changes_nothing():
    simulator = simulator_with(delay=0.03)
    with pytest.raises(InputError, match="not finite"):
        simulator.step(np.array([[np.nan, 0.0]]))
    assert impulse(simulator, 1.0, 5) == pytest.approx(0.07)


def test_a_negative_mass_is_refused():
    with pytest.raises(InputError, match="mass must be positive"):
        simulator_with(mass=-1.0)
