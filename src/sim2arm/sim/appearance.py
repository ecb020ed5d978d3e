"""How an arm and its goals look, and from where: the same in PyBullet and in RViz."""

import math
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from sim2arm.arm.model import Arm
from sim2arm.arm.urdf import parse_urdf
from sim2arm.arm.urdf_writing import as_text

MARK_RADIUS = 0.04  # of the reach
_LINK_COLORS = ("0.45 0.47 0.5 1", "0.16 0.44 0.71 1", "0.93 0.52 0.13 1")  # by the joints before
_ROD_RADIUS = 0.025  # of the reach
_TIP_RADIUS = 0.03  # of the reach
_TIP = "sim2arm_tip"
_PITCHES = (0.15, 1.25)  # rad: never quite square on, so that the links look solid


class Viewpoint(NamedTuple):
    """A camera that looks at `center` with z up, from the direction of `yaw` and `pitch` (rad)."""

    center: np.ndarray
    yaw: float
    pitch: float


def viewpoint(arm: Arm) -> Viewpoint:
    """Faces the arm's plane, from above if it is tilted."""
    x, y, z = arm.axes[2] if arm.axes[2, 2] > -0.01 else -arm.axes[2]
    yaw = math.atan2(y, x) if z < 0.99 else -math.pi / 2
    return Viewpoint(arm.origin, yaw, float(np.clip(math.atan2(z, math.hypot(x, y)), *_PITCHES)))


def visible_urdf(arm: Arm) -> Element:
    """The arm's frames and plain shapes, and a ball at the tip, in a form that ROS's parser takes.

    An experiment keeps no meshes, so a moving body that has no other shape becomes a rod.
    """
    robot = parse_urdf(arm.urdf)
    source = ElementTree.fromstring(arm.urdf)
    colors = {
        material.get("name"): color.get("rgba")
        for material in source.iter("material")
        for color in material.iterfind("color")
    }
    tree = Element("robot", name="arm")
    links = {}
    for element in source.iterfind("link"):
        name = element.attrib["name"]
        links[name] = SubElement(tree, "link", name=name)
        for visual in element.iterfind("visual"):
            named = [colors.get(each.get("name")) for each in visual.iterfind("material")]
            own = [each.get("rgba") for each in visual.iterfind("material/color")]
            color = next(filter(None, own + named), _LINK_COLORS[len(robot.links[name].moved_by)])
            for shape in visual.iterfind("geometry/*"):
                if shape.tag in ("box", "cylinder", "sphere"):
                    _draw(links[name], shape, color).extend(visual.findall("origin"))
    for element in source.iterfind("joint"):
        kind = "fixed" if element.get("type") == "fixed" else "continuous"  # which needs no limits
        joint = SubElement(tree, "joint", name=element.attrib["name"], type=kind)
        joint.extend(part for part in element if part.tag in ("parent", "child", "origin", "axis"))

    upper, fore = (robot.links[joint.child] for joint in robot.joints)
    spans = upper.rotation.T @ (fore.origin - upper.origin), arm.tip_offset
    for base, span, color in zip((upper, fore), spans, _LINK_COLORS[1:], strict=True):
        if not any(len(links[n]) for n in links if robot.links[n].moved_by == base.moved_by):
            _draw_rod(links[base.name], span, _ROD_RADIUS * arm.reach, color)
    ball = Element("sphere", radius=as_text([_TIP_RADIUS * arm.reach]))
    _draw(SubElement(tree, "link", name=_TIP), ball, "0.2 0.2 0.22 1")
    joint = SubElement(tree, "joint", name=_TIP, type="fixed")
    SubElement(joint, "parent", link=fore.name)
    SubElement(joint, "child", link=_TIP)
    SubElement(joint, "origin", xyz=as_text(arm.tip_offset))
    return tree


def _draw(link: Element, shape: Element, color: str) -> Element:
    visual = SubElement(link, "visual")
    SubElement(visual, "geometry").append(shape)
    SubElement(SubElement(visual, "material", name=color), "color", rgba=color)
    return visual


def _draw_rod(link: Element, span: np.ndarray, radius: float, color: str) -> None:
    x, y, z = span
    rod = Element("cylinder", radius=as_text([radius]), length=as_text([math.hypot(x, y, z)]))
    turn = 0.0, math.atan2(math.hypot(x, y), z), math.atan2(y, x)
    SubElement(_draw(link, rod, color), "origin", xyz=as_text(span / 2), rpy=as_text(turn))
