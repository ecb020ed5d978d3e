"""The user's URDF with one draw of parameters written into it, for PyBullet to load.

Loading each draw afresh is the only way to move a joint or a centre of mass in PyBullet, and it
leaves no stale inertia behind. The edits are in three dimensions and use none of the planar
equations, so PyBullet stays an independent judge of those.
"""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from sim2arm.arm.model import Arm
from sim2arm.arm.urdf import parse_urdf
from sim2arm.arm.urdf_writing import as_text, set_inertial

TIP = "sim2arm_tip"
ROTORS = ("sim2arm_rotor1", "sim2arm_rotor2")
GEAR_RATIO = 1e4
"""PyBullet has no rotor inertia, so a light link is geared to the joint. The inertia that this
also adds to the joint before it is 1 / GEAR_RATIO of the rotor's."""


class UrdfEditor:
    """Writes variants of one arm's URDF, without the shapes, which slow loading."""

    def __init__(self, arm: Arm) -> None:
        self._arm = arm
        self._robot = parse_urdf(arm.urdf)
        self._tree = ElementTree.fromstring(arm.urdf)
        self._tree.set("name", "arm")
        for link in self._tree.findall("link"):
            link[:] = []
        for joint in self._tree.findall("joint"):
            joint[:] = [part for part in joint if part.tag in ("parent", "child", "origin", "axis")]
        self._urdf = ElementTree.tostring(self._tree)

    def edited(self, values: np.ndarray) -> bytes:
        """The URDF for one record of parameters."""
        arm = self._arm
        links = self._robot.links
        tree = ElementTree.fromstring(self._urdf)
        elements = {(element.tag, element.get("name")): element for element in tree}
        bases = [links[joint.child] for joint in self._robot.joints]
        ends = [bases[1].origin, bases[1].origin + bases[1].rotation @ arm.tip_offset]
        # Every link gets an inertial, or PyBullet gives it 1 kg.
        for link in links.values():
            if not link.moved_by:
                set_inertial(elements["link", link.name], 0.0, np.zeros(3), 0.0)
        stretches = []
        for index, (joint, base, end) in enumerate(
            zip(self._robot.joints, bases, ends, strict=True)
        ):
            along = np.cross(np.cross(joint.axis, end - base.origin), joint.axis)
            along /= np.linalg.norm(along)
            stretches.append(along * (values["length"] - arm.nominal["length"])[index])
            self._edit_body(elements, values, index, along)
            element = elements["joint", joint.name]
            limited = np.isfinite(joint.lower)
            element.set("type", "revolute" if limited else "continuous")
            SubElement(element, "dynamics", damping=as_text([values["damping"][index]]))
            if limited:
                SubElement(element, "limit", lower=repr(joint.lower), upper=repr(joint.upper))
            if values["rotor_inertia"][index] > 0:
                inertia = values["rotor_inertia"][index] / GEAR_RATIO**2
                rotor = _attach(tree, ROTORS[index], _parent(element), np.zeros(3), 0.0, inertia)
                rotor.set("type", "continuous")
                SubElement(
                    rotor, "axis", xyz=as_text(links[_parent(element)].rotation.T @ joint.axis)
                )

        elbow = elements["joint", arm.joint_names[1]]
        mount = links[_parent(elbow)]
        origin = elbow.find("origin")
        origin = SubElement(elbow, "origin") if origin is None else origin
        origin.set("xyz", as_text(mount.rotation.T @ (ends[0] + stretches[0] - mount.origin)))
        tip = arm.tip_offset + bases[1].rotation.T @ stretches[1]
        _attach(tree, TIP, bases[1].name, tip, float(values["payload"]), 0.0)
        return ElementTree.tostring(tree)

    def _edit_body(
        self,
        elements: dict[tuple[str, str | None], Element],
        values: np.ndarray,
        index: int,
        along: np.ndarray,
    ) -> None:
        """Set the inertials of the links that joint `index` moves as one body."""
        nominal = self._arm.nominal
        joint = self._robot.joints[index]
        links = [link for link in self._robot.links.values() if link.moved_by[-1:] == (joint.name,)]
        center = np.average(
            [link.center_of_mass for link in links], axis=0, weights=[link.mass for link in links]
        )
        shift = along * (values["center_of_mass"] - nominal["center_of_mass"])[index]
        heavier = values["mass"][index] / nominal["mass"][index]
        # Less inertia draws the body in toward its centre; more is added to its first link.
        added = (values["inertia"] - nominal["inertia"])[index]
        kept = values["inertia"][index] / nominal["inertia"][index] if added < 0 else 1.0
        for link in links:
            place = center + shift + np.sqrt(kept) * (link.center_of_mass - center)
            inertia = kept * (joint.axis @ link.inertia @ joint.axis)
            inertia += max(added, 0.0) if link is links[0] else 0.0
            offset = link.rotation.T @ (place - link.origin)
            set_inertial(
                elements["link", link.name], heavier * link.mass, offset, heavier * inertia
            )


def _parent(joint: Element) -> str:
    return next(joint.iterfind("parent")).attrib["link"]


def _attach(
    tree: Element, name: str, parent: str, offset: np.ndarray, mass: float, inertia: float
) -> Element:
    """Fix a new link to `parent` by a joint of the same name, and return that joint."""
    set_inertial(SubElement(tree, "link", name=name), mass, np.zeros(3), inertia)
    joint = SubElement(tree, "joint", name=name, type="fixed")
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=name)
    SubElement(joint, "origin", xyz=as_text(offset))
    return joint
