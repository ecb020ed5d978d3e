import numpy as np
import pytest
from core_arms import awkward_arm, lab_arm

from sim2arm import InputError
from sim2arm.arm.kinematics import joint_angles, tip_position
from sim2arm.arm.model import ArmSettings, build_arm


def test_the_lab_arm_is_two_uniform_rods():
    arm = lab_arm()
    assert arm.joint_names == ("shoulder", "elbow")
    assert arm.root_frame == "base_link"
    expected = {
        "mass": 1,
        "length": 0.5,
        "center_of_mass": 0.25,
        "inertia": 0.25 / 12,
        "damping": 0.05,
    }
    for name, value in expected.items():
        assert arm.nominal[name] == pytest.approx([value, value])
    assert arm.upper == pytest.approx([np.pi, 2.9])
    assert arm.torque_limit.tolist() == [5, 5]
    assert arm.speed_limit.tolist() == [10, 10]


def test_the_tip_is_where_geometry_puts_it():
    poses = np.array([[0, 0], [np.pi / 2, 0], [0, np.pi / 2]])
    expected = np.array([[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0]])
    assert tip_position(lab_arm(), poses) == pytest.approx(expected)


@pytest.mark.parametrize("side", [1, -1])
def test_inverse_kinematics_returns_to_the_point(side):
    arm = awkward_arm()
    tips = tip_position(arm, np.random.default_rng(0).uniform(-3, 3, (100, 2)))
    x, y, height = arm.to_plane(tips).T
    assert height == pytest.approx(0, abs=1e-12)
    assert tip_position(arm, np.transpose(joint_angles(arm, x, y, side))) == pytest.approx(tips)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('<mass value="1"', '<mass value="-1"', "upper_arm.*negative"),
        ('<mass value="1"', '<mass value="nan"', "upper_arm.*finite"),
        ('<axis xyz="0 0 1"', '<axis xyz="0 1 0"', "not planar"),
        ('type="revolute"', 'type="fixed"', "2 moving joints"),
        ('type="revolute"', 'type="prismatic"', "prismatic"),
        ('lower="-2.9"', 'lower="3"', "elbow.*lower limit"),
        ("</robot>", "", "not valid XML"),
    ],
)
def test_a_bad_urdf_is_refused_by_its_cause(old, new, cause):
    urdf = lab_arm().urdf
    assert old in urdf
    with pytest.raises(InputError, match=cause):
        build_arm(ArmSettings(urdf=urdf.replace(old, new, 1)))
