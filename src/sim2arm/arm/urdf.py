"""A URDF's links and joints, placed in the root frame at zero joint angles."""

import math
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from sim2arm.arm.urdf_xml import by_name, parse_xml
from sim2arm.errors import InputError

MAX_LINKS = 100  # PyBullet holds at most 128 links a body
JOINT_DYNAMICS = ("damping", "friction", "load_friction", "rotor_inertia")
"""The attributes of a joint's <dynamics>. The last two are ours, and other tools ignore them."""


@dataclass(frozen=True)
class Link:
    """A link at zero joint angles. Everything is in the root frame, in SI units."""

    name: str
    origin: np.ndarray  # (3,)
    rotation: np.ndarray  # (3, 3), from the link's frame to the root frame
    mass: float
    center_of_mass: np.ndarray  # (3,)
    inertia: np.ndarray  # (3, 3), about the centre of mass
    moved_by: tuple[str, ...]  # the moving joints between the root and this link, in order


@dataclass(frozen=True)
class Joint:
    """A moving joint. A limit that the URDF omits or gives as zero is infinite."""

    name: str
    kind: str
    child: str
    axis: np.ndarray  # (3,), unit length, in the root frame
    lower: float
    upper: float
    effort: float
    speed: float
    dynamics: dict[str, float]  # by the names in JOINT_DYNAMICS


@dataclass(frozen=True)
class Robot:
    """The links by name, parents first, and the moving joints, nearest the root first."""

    root: str
    links: dict[str, Link]
    joints: list[Joint]


def parse_urdf(description: str) -> Robot:
    """Parse XML from `read_urdf`."""
    robot = parse_xml(description)
    elements = by_name(robot, "link")
    if len(elements) > MAX_LINKS:
        raise InputError(f"the URDF has {len(elements)} links; the limit is {MAX_LINKS}")
    parent_joints: dict[str, Element] = {}
    for name, joint in by_name(robot, "joint").items():
        for end in ("parent", "child"):
            if _end(joint, end) not in elements:
                raise InputError(f"joint {name!r}: its {end} link {_end(joint, end)!r} is missing")
        if parent_joints.setdefault(_end(joint, "child"), joint) is not joint:
            raise InputError(f"link {_end(joint, 'child')!r} is the child of two joints")
    roots = [name for name in elements if name not in parent_joints]
    if len(roots) != 1:
        raise InputError(f"the URDF needs one root link, and has {len(roots)}: {', '.join(roots)}")

    placed = [_link(elements[roots[0]], np.zeros(3), np.eye(3), ())]
    joints = []
    for parent in placed:  # grows as the tree is walked
        for child, joint in parent_joints.items():
            if _end(joint, "parent") != parent.name:
                continue
            offset, turn = _pose(joint, f"joint {joint.get('name')!r}")
            rotation = parent.rotation @ turn
            moved_by = parent.moved_by
            if joint.get("type") != "fixed":
                joints.append(_joint(joint, rotation))
                moved_by += (joints[-1].name,)
            origin = parent.origin + parent.rotation @ offset
            placed.append(_link(elements[child], origin, rotation, moved_by))
    if len(placed) != len(elements):
        raise InputError("the URDF's joints form a loop")
    return Robot(roots[0], {link.name: link for link in placed}, joints)


def _end(joint: Element, end: str) -> str:
    element = joint.find(end)
    return "" if element is None else element.get("link", "")


def _numbers(parent: Element, tag: str, attribute: str, default: str, owner: str) -> list[float]:
    element = parent.find(tag)
    text = default if element is None else element.get(attribute, default)
    count = len(default.split())
    try:
        values = [float(word) for word in text.split()]
    except ValueError:
        values = []
    if len(values) != count or not all(map(math.isfinite, values)):
        wanted = "a finite number" if count == 1 else f"{count} finite numbers between spaces"
        raise InputError(f'{owner}: <{tag} {attribute}="{text:.80}"> must be {wanted}')
    return values


def _amount(parent: Element, tag: str, attribute: str, owner: str) -> float:
    (value,) = _numbers(parent, tag, attribute, "0", owner)
    if value < 0:
        raise InputError(f'{owner}: <{tag} {attribute}="{value:g}"> must not be negative')
    return value


def _pose(element: Element, owner: str) -> tuple[np.ndarray, np.ndarray]:
    angles = _numbers(element, "origin", "rpy", "0 0 0", owner)
    (sr, sp, sy) = np.sin(angles)
    (cr, cp, cy) = np.cos(angles)
    roll = np.array([[1, 0, 0], [0, cr, -sr], [0, sr, cr]])
    pitch = np.array([[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]])
    yaw = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
    return np.array(_numbers(element, "origin", "xyz", "0 0 0", owner)), yaw @ pitch @ roll


def _link(
    element: Element, origin: np.ndarray, rotation: np.ndarray, moved_by: tuple[str, ...]
) -> Link:
    name = element.attrib["name"]
    owner = f"link {name!r}"
    inertial = next(element.iterfind("inertial"), Element("inertial"))
    offset, turn = _pose(inertial, owner)
    xx, yy, zz = (_amount(inertial, "inertia", key, owner) for key in ("ixx", "iyy", "izz"))
    xy, xz, yz = (_numbers(inertial, "inertia", k, "0", owner)[0] for k in ("ixy", "ixz", "iyz"))
    axes = rotation @ turn
    return Link(
        name=name,
        origin=origin,
        rotation=rotation,
        mass=_amount(inertial, "mass", "value", owner),
        center_of_mass=origin + rotation @ offset,
        inertia=axes @ np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) @ axes.T,
        moved_by=moved_by,
    )


def _joint(element: Element, rotation: np.ndarray) -> Joint:
    name = element.attrib["name"]
    kind = element.get("type", "")
    owner = f"joint {name!r}"
    if element.find("mimic") is not None:
        raise InputError(f"{owner} mimics another, and each moving joint needs its own motor")
    axis = rotation @ _numbers(element, "axis", "xyz", "1 0 0", owner)
    if not axis.any():
        raise InputError(f"{owner}: its axis has zero length")
    lower, upper = (_numbers(element, "limit", key, "0", owner)[0] for key in ("lower", "upper"))
    if kind == "continuous" or lower == upper == 0:
        lower = -math.inf
        upper = math.inf
    if lower >= upper:
        raise InputError(f"{owner}: its lower limit {lower:g} is not below its upper {upper:g}")
    return Joint(
        name=name,
        kind=kind,
        child=_end(element, "child"),
        axis=axis / np.linalg.norm(axis),
        lower=lower,
        upper=upper,
        effort=_amount(element, "limit", "effort", owner) or math.inf,
        speed=_amount(element, "limit", "velocity", owner) or math.inf,
        dynamics={key: _amount(element, "dynamics", key, owner) for key in JOINT_DYNAMICS},
    )
