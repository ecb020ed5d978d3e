"""The fast simulator against PyBullet, which shares none of its rigid-body code."""

import numpy as np
import pytest
from core_arms import HANGING, awkward_arm, lab_arm

from sim2arm.arm.parameters import CAMERA_PARAMETERS, COMPLIANCE_PARAMETERS, PARAMETERS
from sim2arm.sim.batched import BatchedSimulator
from sim2arm.sim.bullet.simulator import BulletSimulator

ARMS = {
    "horizontal": lab_arm,
    "vertical": lambda: lab_arm(*HANGING),
    "tilted": awkward_arm,
    "upright": lambda: awkward_arm("0 0 0"),
}
FACTORS = ("mass", "inertia", "center_of_mass", "length", "damping", "motor_gain")
AMOUNTS = {
    "payload": 0.3,
    "friction": 0.15,
    "load_friction": 0.1,
    "rotor_inertia": 0.02,
    "stiffness": 0.5,
    "backlash": 0.02,
    "motor_lag": 0.02,
    "delay": 0.05,
    "sensor_delay": 0.05,
    "position_noise": 0.002,
    "velocity_noise": 0.02,
    "encoder_resolution": 0.002,
    "encoder_offset": 0.01,
    "process_noise": 0.1,
}
RIGID = [name for name in PARAMETERS if name not in CAMERA_PARAMETERS + COMPLIANCE_PARAMETERS]


def random_parameters(arm, count):
    random, parameters = np.random.default_rng(0), arm.nominal_batch(count)
    for name in FACTORS:
        parameters[name] *= random.uniform(0.7, 1.3, parameters[name].shape)
    for name, most in AMOUNTS.items():
        parameters[name] = random.uniform(0, most, parameters[name].shape)
    return parameters


def run_one_second(engine, arm, parameters, substeps=5):
    count, random = len(parameters), np.random.default_rng(1)
    simulator = engine(arm, 0.02, substeps, count)
    simulator.reset(parameters, random.uniform(-0.6, 0.6, (count, 2)), np.arange(count))
    torques = random.normal(0, [1.0, 0.2], (10, count, 2)).repeat(5, axis=0)
    readings = np.array([simulator.step(torque).copy() for torque in torques])
    return simulator, readings


@pytest.mark.parametrize("name", ARMS)
def test_the_simulators_agree_after_a_second(name):
    arm = ARMS[name]()
    parameters = random_parameters(arm, 16)
    fast, _ = run_one_second(BatchedSimulator, arm, parameters)
    judge, _ = run_one_second(BulletSimulator, arm, parameters)
    assert abs(fast.state[:, :2]).max() > 0.5
    assert abs(fast.state - judge.state)[:, :2].max() < 3e-3
    assert abs(fast.tip() - judge.tip()).max() < 3e-3


@pytest.mark.parametrize("name", ["horizontal", "vertical"])
def test_the_error_shrinks_with_the_step(name):
    """Both engines integrate alike, so at equal steps they err alike: judge by a much finer one."""
    arm = ARMS[name]()
    parameters = random_parameters(arm, 4)
    parameters["backlash"] = 0
    truth = run_one_second(BulletSimulator, arm, parameters, substeps=320)[0].state[:, :2]
    errors = [
        abs(
            run_one_second(BatchedSimulator, arm, parameters, substeps)[0].state[:, :2] - truth
        ).max()
        for substeps in (5, 20, 80)
    ]
    assert errors[0] > 2.5 * errors[1] > 2.5**2 * errors[2]
    assert errors[2] < 2e-3


@pytest.mark.parametrize("engine", [BatchedSimulator, BulletSimulator])
@pytest.mark.parametrize("name", RIGID)
def test_each_parameter_alone_changes_the_readings(engine, name):
    arm = lab_arm()
    changed = arm.nominal_batch()
    changed[name] = changed[name] * 1.3 if name in FACTORS else AMOUNTS[name]
    before, after = (run_one_second(engine, arm, p) for p in (arm.nominal_batch(), changed))
    assert abs(before[1] - after[1]).max() > 5e-4


@pytest.mark.parametrize("engine", [BatchedSimulator, BulletSimulator])
def test_an_arm_moves_alike_alone_and_in_a_batch(engine):
    arm = lab_arm()
    parameters = random_parameters(arm, 3)
    together, alone = engine(arm, 0.02, 5, 3), engine(arm, 0.02, 5, 1)
    together.reset(parameters, [0.2, 0.4], [5, 6, 7])
    alone.reset(parameters[2:], [0.2, 0.4], 7)
    for _ in range(30):
        readings = together.step(np.full((3, 2), 0.4))
        assert alone.step(np.full((1, 2), 0.4))[0] == pytest.approx(readings[2], abs=1e-9)


@pytest.mark.parametrize("engine", [BatchedSimulator, BulletSimulator])
def test_a_stop_holds_the_joint_and_is_reported(engine):
    arm = lab_arm()
    simulator = engine(arm, 0.02, 5)
    simulator.reset(arm.nominal_batch(), [0.0, 2.7])
    reached = []
    for _ in range(50):
        simulator.step(np.array([[0.0, 0.3]]))
        reached.append(simulator.limit_reached[0])
    assert not reached[0]
    assert any(reached)
    assert simulator.state[0, 1] == pytest.approx(2.9, abs=0.01)


@pytest.mark.parametrize("engine", [BatchedSimulator, BulletSimulator])
def test_swapping_dynamics_keeps_the_motion(engine):
    arm = lab_arm()
    simulator = engine(arm, 0.02, 5)
    simulator.reset(arm.nominal_batch(), [0.1, 0.0], velocity=[1.0, 0.0])
    heavy = arm.nominal_batch()
    heavy["mass"], heavy["damping"] = 2.0, 0.0
    simulator.set_parameters(heavy)
    simulator.step(np.zeros((1, 2)))
    assert simulator.state[0] == pytest.approx([0.12, 0.0, 1.0, 0.0], abs=1e-9)


@pytest.mark.parametrize("engine", [BatchedSimulator, BulletSimulator])
def test_gripping_and_letting_go_equal_an_arm_built_with_and_without_the_payload(engine):
    arm = ARMS["vertical"]()
    loaded, empty = arm.nominal_batch(2), arm.nominal_batch(2)
    loaded["payload"] = 0.3, 0.5
    gripper, rebuilt = engine(arm, 0.02, 5, 2), engine(arm, 0.02, 5, 2)
    gripper.reset(loaded, [0.2, 0.4], gripping=False)
    rebuilt.reset(empty, [0.2, 0.4])
    for closed in np.array([[False, False], [True, False], [True, True], [False, True]]):
        gripper.grip(closed)
        if closed.all():  # new dynamics leave each gripper as it is
            gripper.set_parameters(loaded)
        rebuilt.set_parameters(np.where(closed, loaded, empty))
        for _ in range(10):
            readings = [each.step(np.full((2, 2), 0.4)) for each in (gripper, rebuilt)]
        assert readings[0] == pytest.approx(readings[1], abs=1e-7)
