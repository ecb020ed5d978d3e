"""The planar model of a two-joint URDF.

The arm's plane passes through the tip. Its origin is on the first joint's axis, its x axis points
along the first link at zero angles, and the first joint turns x toward y.
"""

import math
import re
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from sim2arm.arm.parameters import PARAMETER_DTYPE, PARAMETERS
from sim2arm.arm.urdf import Link, Robot, parse_urdf
from sim2arm.arm.urdf_xml import MAX_URDF_BYTES
from sim2arm.errors import InputError, unknown_name
from sim2arm.settings import Positive, Settings

_PARALLEL = 5e-3  # rad between the axes; allows for pi typed as 3.14
_MIN_LENGTH = 1e-4  # m
_TIP_NAME = re.compile("tip|tool|tcp|effector|(^|_)eef?(_|$)", re.IGNORECASE)


class ArmSettings(Settings):
    """The `arm` section. In a file, `urdf` is a path; once loaded, it is that file's XML."""

    urdf: Annotated[str, Field(max_length=MAX_URDF_BYTES)]
    """It needs two revolute or continuous joints with parallel axes, in any mounting plane."""
    tip: str | None = None
    """The link whose origin reaches for goals. Default: the one link fixed to the second link."""
    tip_offset: tuple[float, float, float] | None = None
    """Or that point, in m in the second joint's child link."""
    torque_limit: tuple[Positive, Positive] | None = None
    """N m, one value a joint. Default: the URDF's."""
    speed_limit: tuple[Positive, Positive] | None = None
    """rad/s, one value a joint. Default: the URDF's."""
    gravity: tuple[float, float, float] = (0.0, 0.0, -9.81)
    """m/s^2 in the URDF's root frame."""


@dataclass(frozen=True, eq=False)
class Arm:
    """A nominal arm. Arrays have shape (2,), one value a joint, unless noted; units are SI."""

    urdf: str
    root_frame: str
    joint_names: tuple[str, str]
    lower: np.ndarray  # infinite for a joint that turns freely
    upper: np.ndarray
    speed_limit: np.ndarray  # may be infinite
    torque_limit: np.ndarray
    tip_offset: np.ndarray  # (3,), in the second joint's child link
    gravity: np.ndarray  # (3,), in the root frame
    origin: np.ndarray  # (3,), of the plane, in the root frame
    axes: np.ndarray  # (3, 3): the plane's x, y and normal as rows, in the root frame
    elbow_sign: float  # -1 where the second axis opposes the first
    elbow_zero: float  # the angle from the first link to the second, at zero
    sideways_center: np.ndarray  # each centre of mass, to the left of its link's line
    nominal: np.ndarray  # () record of PARAMETER_DTYPE

    @property
    def reach(self) -> float:
        """The tip's greatest distance from the first axis, in m."""
        return float(self.nominal["length"].sum())

    def nominal_batch(self, count: int = 1) -> np.ndarray:
        """Return `count` writable copies of the nominal parameters."""
        return np.repeat(self.nominal, count)

    def to_plane(self, point: np.ndarray) -> np.ndarray:
        """Root-frame points (..., 3) as x, y and height above the plane (..., 3)."""
        return (point - self.origin) @ self.axes.T

    def from_plane(self, x: np.ndarray | float, y: np.ndarray | float) -> np.ndarray:
        """Plane coordinates, each of shape (...), as root-frame points (..., 3)."""
        return self.origin + np.stack([x, y], axis=-1) @ self.axes[:2]


def build_arm(settings: ArmSettings) -> Arm:
    """Reduce a URDF to its planar model, or say why it has none."""
    robot = parse_urdf(settings.urdf)
    check_planar(robot)
    shoulder, elbow = robot.joints
    bases = [robot.links[joint.child] for joint in robot.joints]
    tip_offset = _tip_offset(robot, settings)
    ends = [bases[1].origin, bases[1].origin + bases[1].rotation @ tip_offset]
    normal = shoulder.axis

    nominal = np.zeros((), PARAMETER_DTYPE)
    for name, parameter in PARAMETERS.items():
        nominal[name] = parameter.default
    directions = np.zeros((2, 3))
    sideways_center = np.zeros(2)
    for index, (joint, base, end) in enumerate(zip(robot.joints, bases, ends, strict=True)):
        span = end - base.origin
        span -= normal * (span @ normal)
        length = np.linalg.norm(span)
        if length < _MIN_LENGTH:
            what = (f"joint {elbow.name!r}", "the tip (see --tip and --tip-offset, or arm.tip)")[
                index
            ]
            raise InputError(f"{what} lies on the axis of joint {joint.name!r}")
        directions[index] = span / length
        links = [link for link in robot.links.values() if link.moved_by == base.moved_by]
        mass, center, inertia = _merge(links, normal)
        nominal["mass"][index] = mass
        nominal["inertia"][index] = inertia
        nominal["length"][index] = length
        nominal["center_of_mass"][index] = (center - base.origin) @ directions[index]
        for name, value in joint.dynamics.items():
            PARAMETERS[name].check(value, f"joint {joint.name!r}: {name}")
            nominal[name][index] = value
        sideways_center[index] = (center - base.origin) @ np.cross(normal, directions[index])
    nominal.setflags(write=False)
    lever = math.hypot(nominal["center_of_mass"][1], sideways_center[1])
    if nominal["inertia"][1] + nominal["mass"][1] * lever**2 <= 0:
        raise InputError(f"link {elbow.child!r} has no inertia about joint {elbow.name!r}")

    torque_limit = np.array(settings.torque_limit or [joint.effort for joint in robot.joints])
    if not np.isfinite(torque_limit).all():
        raise InputError("the URDF lacks a joint's effort limit: set arm.torque_limit, in N m")
    axes = np.array([directions[0], np.cross(normal, directions[0]), normal])
    return Arm(
        urdf=settings.urdf,
        root_frame=robot.root,
        joint_names=(shoulder.name, elbow.name),
        lower=np.array([joint.lower for joint in robot.joints]),
        upper=np.array([joint.upper for joint in robot.joints]),
        speed_limit=np.array(settings.speed_limit or [joint.speed for joint in robot.joints]),
        torque_limit=torque_limit,
        tip_offset=tip_offset,
        gravity=np.array(settings.gravity),
        origin=bases[0].origin + normal * ((ends[1] - bases[0].origin) @ normal),
        axes=axes,
        elbow_sign=math.copysign(1.0, normal @ elbow.axis),
        elbow_zero=math.atan2(directions[1] @ axes[1], directions[1] @ axes[0]),
        sideways_center=sideways_center,
        nominal=nominal,
    )


def check_planar(robot: Robot) -> None:
    """Raise an InputError unless the robot is a chain of two turning joints with parallel axes."""
    names = tuple(joint.name for joint in robot.joints)
    if len(names) != 2:
        listed = f" ({', '.join(names)})" if names else ""
        raise InputError(f"the arm needs 2 moving joints, and the URDF has {len(names)}{listed}")
    for joint in robot.joints:
        if joint.kind not in ("revolute", "continuous"):
            raise InputError(f"joint {joint.name!r} is {joint.kind!r}, not revolute or continuous")
    shoulder, elbow = robot.joints
    if robot.links[elbow.child].moved_by != names:
        raise InputError(f"joints {names[0]!r} and {names[1]!r} are not in one chain")
    angle = math.acos(min(1.0, abs(shoulder.axis @ elbow.axis)))
    if angle > _PARALLEL:
        raise InputError(
            f"the arm is not planar: the axes of joints {names[0]!r} and {names[1]!r} are "
            f"{math.degrees(angle):.1f} degrees from parallel"
        )


def carried_links(robot: Robot) -> list[str]:
    """The second joint's child link, and then those that are fixed to it."""
    return [name for name, link in robot.links.items() if len(link.moved_by) == 2]


def find_tip(robot: Robot) -> str | None:
    """The link that is plainly the tip: the only frame off the second axis, or else by its name."""
    forearm, *others = (robot.links[name] for name in carried_links(robot))
    axis = robot.joints[1].axis
    places = {link.name: np.cross(axis, link.origin - forearm.origin) for link in others}
    names = [name for name, place in places.items() if np.linalg.norm(place) >= _MIN_LENGTH]
    for found in (names, [name for name in names if _TIP_NAME.search(name)]):
        if found and np.ptp([places[name] for name in found], axis=0).max() < _MIN_LENGTH:
            return found[-1]
    return None


def _tip_offset(robot: Robot, settings: ArmSettings) -> np.ndarray:
    """The tip in the second joint's child link."""
    if settings.tip_offset is not None:
        if settings.tip is not None:
            raise InputError("arm.tip and arm.tip_offset both place the tip: set only one")
        return np.array(settings.tip_offset)
    forearm = robot.links[robot.joints[1].child]
    carried = carried_links(robot)
    tip = settings.tip or find_tip(robot)
    if tip is None:
        raise InputError(
            f"the URDF does not show where the tip is: set arm.tip to a link ({', '.join(carried)})"
            f" or arm.tip_offset to a point in link {forearm.name!r}"
        )
    if tip not in carried:
        raise InputError(f"arm.tip: {unknown_name('link beyond the second joint', tip, carried)}")
    return forearm.rotation.T @ (robot.links[tip].origin - forearm.origin)


def _merge(links: list[Link], normal: np.ndarray) -> tuple[float, np.ndarray, float]:
    """Mass, centre of mass and inertia about `normal` of links that move as one body."""
    mass = sum(link.mass for link in links)
    if mass <= 0:
        raise InputError(f"link {links[0].name!r} has no mass: give it an <inertial>")
    center = np.sum([link.mass * link.center_of_mass for link in links], axis=0) / mass
    inertia = 0.0
    for link in links:
        own = normal @ link.inertia @ normal
        if own < 0:
            raise InputError(f"link {link.name!r} has a negative inertia about the joints' axis")
        lever = np.cross(normal, link.center_of_mass - center)
        inertia += own + link.mass * (lever @ lever)
    return mass, center, inertia
