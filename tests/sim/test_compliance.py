"""A spring between rotor and link, against the closed forms of two masses."""

import numpy as np
import pytest
from core_arms import HANGING, awkward_arm, lab_arm

from sim2arm import InputError, load_experiment
from sim2arm.sim.batched import BatchedSimulator
from sim2arm.sim.bullet.simulator import BulletSimulator
from sim2arm.sim.engines import make_simulator

ENGINES = pytest.mark.parametrize("engine", [BatchedSimulator, BulletSimulator])
FOREARM, ROTOR, COMPLIANCE = 1 / 12, 0.01, 0.01  # a rod of 1 kg and 0.5 m about its end


def elbow_on_a_spring(arm, damping_ratio=0.0):
    parameters = arm.nominal_batch()
    parameters["damping"], parameters["friction"] = 0.0, [1000.0, 0.0]  # the shoulder is locked
    parameters["rotor_inertia"], parameters["compliance"] = [0.0, ROTOR], [0.0, COMPLIANCE]
    parameters["compliance_damping"] = damping_ratio
    return parameters


@ENGINES
@pytest.mark.parametrize("damping_ratio", [0.0, 0.1])
def test_a_step_of_torque_rings_as_two_masses_do(engine, damping_ratio):
    arm, torque, times = lab_arm(), 0.5, 0.002 * np.arange(1, 151)
    simulator = engine(arm, 0.002, 40)
    simulator.reset(elbow_on_a_spring(arm, damping_ratio), [0.0, 0.0])
    rows = [(simulator.step([[0.0, torque]])[0, 1], simulator.state[0, 1]) for _ in times]
    rotor, link = np.transpose(rows)
    reduced = ROTOR * FOREARM / (ROTOR + FOREARM)
    decay = damping_ratio * np.sqrt(ROTOR / COMPLIANCE) / reduced
    frequency = np.sqrt(1 / (COMPLIANCE * reduced) - decay**2)
    ringing = np.cos(frequency * times) + decay / frequency * np.sin(frequency * times)
    twist = torque * COMPLIANCE * reduced / ROTOR * (1 - np.exp(-decay * times) * ringing)
    assert rotor - link == pytest.approx(twist, abs=3e-5)
    assert ROTOR * rotor + FOREARM * link == pytest.approx(torque * times**2 / 2, abs=1e-5)


@ENGINES
def test_a_held_link_sags_by_its_weight_and_the_backlash(engine):
    arm, weight = lab_arm(*HANGING), 9.81 * 0.25
    parameters = elbow_on_a_spring(arm, 0.3)
    parameters["backlash"] = [0.0, 0.02]
    simulator = engine(arm, 0.02, 20)
    start = simulator.reset(parameters, [0.0, np.pi / 2]).copy()
    for _ in range(10):
        readings = simulator.step([[0.0, weight]])
    assert readings == pytest.approx(start, abs=1e-6)
    assert readings[0, 1] - simulator.state[0, 1] == pytest.approx(weight * COMPLIANCE + 0.01)


def test_the_simulators_agree_and_a_stiff_spring_is_a_rigid_joint():
    arm, random = awkward_arm(), np.random.default_rng(0)
    parameters = arm.nominal_batch(4)
    parameters["rotor_inertia"], parameters["friction"] = 0.01, 0.05
    parameters["compliance"] = [[0, 0], [2e-5, 2e-5], [0.01, 0], [0.02, 0.05]]
    torques = random.normal(0, [1.0, 0.2], (10, 1, 2)).repeat(4, axis=1).repeat(5, axis=0)
    ends = []
    for engine in (BatchedSimulator, BulletSimulator):
        simulator = engine(arm, 0.02, 100, 4)
        simulator.reset(parameters, [0.3, 0.5])
        ends.append([simulator.step(torque).copy() for torque in torques][-1][:, :2])
    assert ends[0] == pytest.approx(ends[1], abs=2e-3)
    rigid, stiff, *soft = ends[0]
    assert stiff == pytest.approx(rigid, abs=2e-3) and abs(soft - rigid).max(axis=1).min() > 4e-3


def test_any_range_of_compliance_gets_a_step_that_keeps_it_stable():
    ranges = ["compliance={uniform: [0, 0.001]}", "rotor_inertia={uniform: [0.0005, 0.05]}"]
    ranges += ["compliance_damping={uniform: [0, 1]}", "backlash={uniform: [0, 0.02]}"]
    experiment = load_experiment(None, [f"randomization.{each}" for each in ranges])
    random, simulator = np.random.default_rng(0), make_simulator(experiment, "batched", 200)
    simulator.reset(experiment.training_domain.sample(random, 200), [0.0, 1.0])
    for _ in range(25):
        simulator.step(random.normal(0, 0.3, (200, 2)))
    assert simulator.compliant.any() and abs(simulator.state).max() < 3


def test_a_spring_needs_a_rotor_and_a_short_enough_step():
    with pytest.raises(InputError, match="needs a rotor_inertia"):
        load_experiment(None, ["randomization.compliance=0.001"])
    with pytest.raises(InputError, match=r"needs task\.substeps of 3"):
        BatchedSimulator(lab_arm(), 0.02, 1).reset(elbow_on_a_spring(lab_arm()), [0.0, 0.0])
