"""Writing an arm's parameters into its URDF."""

from collections.abc import Iterable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from sim2arm.arm.model import Arm
from sim2arm.arm.urdf import JOINT_DYNAMICS, parse_urdf


def as_text(numbers: Iterable[float]) -> str:
    """Numbers as an attribute's value, exactly."""
    return " ".join(repr(float(number)) for number in numbers)


def set_inertial(link: Element, mass: float, offset: np.ndarray, inertia: float) -> None:
    """Give a link that has none an <inertial>, with `offset` (3,) in the link's frame.

    Only the moment about the joints' axis matters, and PyBullet zeroes a tensor that is valid only
    in the plane, so it is made round.
    """
    inertial = SubElement(link, "inertial")
    SubElement(inertial, "origin", xyz=as_text(offset))
    SubElement(inertial, "mass", value=as_text([mass]))
    moment = as_text([inertia])
    SubElement(inertial, "inertia", ixx=moment, iyy=moment, izz=moment, ixy="0", ixz="0", iyz="0")


def urdf_with(arm: Arm, values: np.ndarray) -> str:
    """The arm's URDF with the masses and joint dynamics of a parameter record of shape ().

    All that a joint moves as one body becomes the inertial of its child link.
    """
    robot = parse_urdf(arm.urdf)
    tree = ElementTree.fromstring(arm.urdf)
    elements = {(element.tag, element.get("name")): element for element in tree}
    normal = arm.axes[2]
    for index, joint in enumerate(robot.joints):
        base = robot.links[joint.child]
        links = [link for link in robot.links.values() if link.moved_by == base.moved_by]
        for element in (elements["link", link.name] for link in links):
            element[:] = [part for part in element if part.tag != "inertial"]
        angle = index * arm.elbow_zero
        along = np.cos(angle) * arm.axes[0] + np.sin(angle) * arm.axes[1]
        heights = [(link.center_of_mass - base.origin) @ normal for link in links]
        center = (
            along * values["center_of_mass"][index]
            + np.cross(normal, along) * arm.sideways_center[index]
            + normal * np.average(heights, weights=[link.mass for link in links])
        )
        mass = values["mass"][index]
        inertia = values["inertia"][index] * mass / arm.nominal["mass"][index]
        offset = (base.rotation.T @ center).round(7) + 0.0
        set_inertial(elements["link", base.name], _short(mass), offset, _short(inertia))
        element = elements["joint", joint.name]
        element[:] = [part for part in element if part.tag != "dynamics"]
        dynamics = {name: as_text([_short(values[name][index])]) for name in JOINT_DYNAMICS}
        SubElement(element, "dynamics", dynamics)
    ElementTree.indent(tree)
    return ElementTree.tostring(tree, encoding="unicode")


def _short(value: float) -> float:
    return float(f"{value:.6g}")
