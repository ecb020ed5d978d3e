"""PyBullet's defaults are wrong for a torque-controlled arm in many ways. Each is pinned here."""

import numpy as np
import pytest
from core_arms import awkward_arm, lab_arm

from sim2arm import load_experiment
from sim2arm.envs.single import ArmEnv
from sim2arm.sim.bullet.simulator import BulletSimulator

STRAIGHT = 0.25 * np.array([[8 / 3, 5 / 6], [5 / 6, 1 / 3]])  # two rods' mass matrix, kg m^2
TORQUE = np.array([0.5, 0.1])


def undamped(arm, **values):
    parameters = arm.nominal_batch()
    parameters["damping"] = 0
    for name, value in values.items():
        parameters[name] = value
    return parameters


def velocity_after_a_period(simulator, parameters, torque=TORQUE):
    simulator.reset(parameters, [0.0, 0.0])
    simulator.step(np.array([torque]))
    return simulator.state[0, 2:]


def expected_velocity(mass_matrix, period=0.02):
    return pytest.approx(np.linalg.solve(mass_matrix, TORQUE) * period, rel=1e-3)


@pytest.fixture
def simulator():
    return BulletSimulator(lab_arm(), 0.02, 5)


def test_the_default_motors_do_not_hold_the_joints(simulator):
    """This also fails if the massless tip weighs 1 kg, or the URDF's inertia is replaced."""
    assert velocity_after_a_period(simulator, undamped(simulator.arm)) == expected_velocity(
        STRAIGHT
    )


@pytest.mark.parametrize(("period", "substeps"), [(1 / 60, 1), (1 / 60, 7), (0.005, 2)])
def test_a_torque_lasts_the_whole_period(period, substeps):
    simulator = BulletSimulator(lab_arm(), period, substeps)
    velocity = velocity_after_a_period(simulator, undamped(simulator.arm))
    assert velocity == expected_velocity(STRAIGHT, period)


def test_the_links_have_no_drag(simulator):
    simulator.reset(undamped(simulator.arm), [-3.0, 0.0], velocity=[3.0, 0.0])
    for _ in range(50):
        simulator.step(np.zeros((1, 2)))
    assert simulator.state[0, 2:] == pytest.approx([3.0, 0.0], abs=1e-9)


def test_damping_acts_on_the_joint(simulator):
    locked_elbow = undamped(simulator.arm, damping=[0.4, 0.0], friction=[0.0, 100.0])
    simulator.reset(locked_elbow, [0.0, 0.0], velocity=[1.0, 0.0])
    for _ in range(50):
        simulator.step(np.zeros((1, 2)))
    assert simulator.state[0, 2] == pytest.approx(np.exp(-0.4 / STRAIGHT[0, 0]), rel=2e-3)


def test_a_collision_shape_does_not_replace_the_inertia(tmp_path):
    box = '<collision><geometry><box size="2 2 2"/></geometry></collision>'
    urdf = tmp_path / "boxed.urdf"
    urdf.write_text(lab_arm().urdf.replace("</inertial>", "</inertial>" + box))
    arm = lab_arm(f"arm.urdf={urdf}")
    velocity = velocity_after_a_period(BulletSimulator(arm, 0.02, 5), undamped(arm))
    assert velocity == expected_velocity(STRAIGHT)


def test_a_new_mass_brings_its_inertia_and_leaves_nothing_stale(simulator):
    for mass in (2.0, 0.5, 1.0):
        velocity = velocity_after_a_period(simulator, undamped(simulator.arm, mass=mass))
        assert velocity == expected_velocity(mass * STRAIGHT)


def test_the_applied_torque_is_the_command_and_not_pybullets_report():
    """PyBullet reports 0 in torque mode, so the environment reports what it sent."""

    env = ArmEnv(version=0)  # without the limit filter
    env.reset(seed=0)
    assert env.step(np.array([0.4, -0.2]))[4]["torque"] == pytest.approx([2.0, -1.0])


def test_the_base_is_fixed_and_fixed_joints_do_not_shift_the_indices():
    arm = awkward_arm()
    simulator = BulletSimulator(arm, 0.02, 5)
    simulator.reset(undamped(arm, friction=100.0), [0.3, -0.8])
    tip = simulator.tip()
    for _ in range(25):
        simulator.step(np.zeros((1, 2)))
    assert simulator.state[0] == pytest.approx([0.3, -0.8, 0, 0], abs=1e-6)
    assert simulator.tip() == pytest.approx(tip, abs=1e-6)


def test_draws_do_not_compound_over_resets(simulator):
    domain = load_experiment(
        None, ["randomization={mass: {fixed: 1.2, factor: true}, damping: 0}"]
    ).training_domain
    for _ in range(5):
        velocity = velocity_after_a_period(simulator, domain.sample(np.random.default_rng(), 1))
        assert velocity == expected_velocity(1.2 * STRAIGHT)


def test_rotor_inertia_adds_to_the_diagonal(simulator):
    velocity = velocity_after_a_period(
        simulator, undamped(simulator.arm, rotor_inertia=[0.2, 0.05])
    )
    assert velocity == expected_velocity(STRAIGHT + np.diag([0.2, 0.05]))


def test_friction_holds_below_its_level_and_subtracts_above(simulator):
    parameters = undamped(simulator.arm, friction=[0.3, 100.0])
    assert velocity_after_a_period(simulator, parameters, [0.29, 0]) == pytest.approx(0, abs=1e-7)
    velocity = velocity_after_a_period(simulator, parameters, [0.5, 0])
    assert velocity[0] == pytest.approx(0.2 * 0.02 / STRAIGHT[0, 0], rel=1e-3)


def test_each_arm_of_a_batch_gets_its_own_file():
    """PyBullet remembers a URDF by its name, and would load the first arm again."""
    arm = lab_arm()
    simulator, parameters = BulletSimulator(arm, 0.02, 5, 2), undamped(arm).repeat(2)
    parameters["mass"][1] = 2.0
    simulator.reset(parameters, [0.0, 0.0])
    simulator.step(np.array([TORQUE, TORQUE]))
    assert simulator.state[1, 2:] == expected_velocity(2 * STRAIGHT)
