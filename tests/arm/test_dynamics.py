import numpy as np
import pytest
from core_arms import HANGING, lab_arm

from sim2arm.arm.dynamics import (
    coriolis_torque,
    holding_torque,
    mass_matrix,
    nominal_body,
    rigid_body,
)


@pytest.mark.parametrize("elbow", [0.0, 0.7, -2.0])
def test_two_rods_match_the_textbook(elbow):
    body, sin, cos = nominal_body(lab_arm()), np.sin(elbow), np.cos(elbow)
    unit = 1.0 * 0.5**2  # m l^2
    expected = unit * np.array([5 / 3 + cos, 1 / 3 + cos / 2, 1 / 3])
    assert mass_matrix(body, sin, cos) == pytest.approx(expected)
    v1, v2 = 1.3, -0.4
    expected = unit * sin / 2 * np.array([-(2 * v1 * v2 + v2**2), v1**2])
    assert coriolis_torque(body, sin, cos, v1, v2) == pytest.approx(expected)


def test_holding_a_payload_level_takes_weight_times_lever():
    arm = lab_arm(*HANGING)
    parameters = arm.nominal.copy()
    parameters["payload"] = 0.2
    torque = holding_torque(rigid_body(arm, parameters), np.array([np.pi / 2, 0.0]))
    assert torque == pytest.approx(9.81 * np.array([0.25 + 0.75 + 0.2, 0.25 + 0.1]))


def test_a_horizontal_arm_feels_no_gravity():
    assert holding_torque(nominal_body(lab_arm()), np.array([0.3, 1.0])) == pytest.approx(0)


def test_inertia_scales_with_mass():
    arm = lab_arm()
    parameters = arm.nominal.copy()
    parameters["mass"] *= 1.4
    heavy, nominal = (
        mass_matrix(b, 0.6, 0.8) for b in (rigid_body(arm, parameters), nominal_body(arm))
    )
    assert heavy == pytest.approx(1.4 * np.array(nominal))
