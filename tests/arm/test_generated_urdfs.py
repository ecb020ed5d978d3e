"""The planar model of any URDF against PyBullet, which reads that URDF itself."""

import numpy as np
import pybullet
import pytest
from generated_arms import generated_urdf

from sim2arm.arm.dynamics import nominal_body, rigid_body, rigid_torque
from sim2arm.arm.kinematics import tip_position
from sim2arm.arm.model import ArmSettings, build_arm
from sim2arm.arm.urdf_writing import urdf_with
from sim2arm.arm.urdf_xml import self_contained
from sim2arm.sim.batched import BatchedSimulator
from sim2arm.sim.bullet.simulator import BulletSimulator

MASSLESS = (
    '<inertial><mass value="0"/>'
    '<inertia ixx="0" ixy="0" ixz="0" iyy="0" iyz="0" izz="0"/></inertial>'
)


def imported(text):
    return build_arm(ArmSettings(urdf=self_contained(text.encode())))


@pytest.mark.parametrize("seed", range(30))
def test_the_torques_and_the_tip_agree_on_the_untouched_file(seed, tmp_path):
    text, random = generated_urdf(seed), np.random.default_rng(seed)
    arm, path = imported(text), tmp_path / f"{seed}.urdf"
    # PyBullet would give a link without an inertial 1 kg.
    path.write_text(text.replace('<link name="tip">', f'<link name="tip">{MASSLESS}'))
    client = {"physicsClientId": pybullet.connect(pybullet.DIRECT)}
    try:
        pybullet.setGravity(0, 0, -9.81, **client)
        flags = pybullet.URDF_USE_INERTIA_FROM_FILE
        body = pybullet.loadURDF(str(path), useFixedBase=True, flags=flags, **client)
        for q, v, a in random.uniform(-3, 3, (3, 3, 2)):
            torque = pybullet.calculateInverseDynamics(body, [*q], [*v], [*a], **client)
            ours = rigid_torque(nominal_body(arm), q, v, a)
            assert ours == pytest.approx(torque, abs=1e-4 * np.abs(torque).max())
            for joint, angle in zip((1, 3), q, strict=True):
                pybullet.resetJointState(body, joint, angle, **client)
            tip = pybullet.getLinkState(body, 5, computeForwardKinematics=True, **client)[4]
            assert tip_position(arm, q) == pytest.approx(tip, abs=1e-5)
    finally:
        pybullet.disconnect(**client)


@pytest.mark.parametrize("seed", range(6))
def test_both_simulators_run_all_that_a_fit_writes(seed):
    arm, random = imported(generated_urdf(seed)), np.random.default_rng(seed)
    values, inertia = arm.nominal.copy(), nominal_body(arm).inertia2
    for name in ("mass", "inertia", "center_of_mass"):
        values[name] *= random.uniform(0.7, 1.3, 2)
    values["rotor_inertia"], values["friction"] = inertia / 5, inertia
    values["load_friction"] = [0.2, 0.1]
    fitted = imported(urdf_with(arm, values))
    assert nominal_body(fitted) == pytest.approx(rigid_body(arm, values), rel=1e-4, abs=1e-6)
    assert fitted.nominal["load_friction"].tolist() == [0.2, 0.1]

    simulators = [kind(fitted, 0.005, 5) for kind in (BatchedSimulator, BulletSimulator)]
    for simulator in simulators:
        simulator.reset(fitted.nominal_batch(), [[0.1, -0.2]])
        for step in range(20):
            simulator.step(np.array([[40, -20]]) * inertia * np.cos(step / 4))
    assert simulators[0].state == pytest.approx(simulators[1].state, abs=2e-3)
    assert abs(simulators[0].state[0, 2:]).max() > 0.05
