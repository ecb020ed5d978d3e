"""A user's URDF as the `arm` section of an experiment."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sim2arm.arm.model import carried_links, check_planar, find_tip
from sim2arm.arm.urdf import Robot, parse_urdf
from sim2arm.errors import InputError, unknown_name


def describe_arm(
    urdf: str,
    tip: str | None = None,
    tip_offset: Sequence[float] | None = None,
    torque_limit: Sequence[float] | None = None,
    speed_limit: Sequence[float] | None = None,
) -> dict[str, Any]:
    """The `arm` section; an InputError asks, by option, for all that the URDF does not tell."""
    robot = parse_urdf(urdf)
    check_planar(robot)
    if tip and tip_offset:
        raise InputError("--tip and --tip-offset both place the tip: give only one")
    if tip and tip not in (carried := carried_links(robot)):
        raise InputError(f"--tip: {unknown_name('link beyond the second joint', tip, carried)}")
    tip = None if tip_offset else tip or find_tip(robot)
    questions = [] if tip or tip_offset else [_ask_for_tip(robot)]
    unlimited = [repr(joint.name) for joint in robot.joints if math.isinf(joint.effort)]
    if unlimited and not torque_limit:
        questions.append(
            f"It gives no torque limit for {' or '.join(unlimited)}: pass --torque-limit A B, "
            "each motor's peak torque at its joint in N m."
        )
    if questions:
        raise InputError("\n  ".join(["the URDF does not tell everything.", *questions]))
    given = {"tip_offset": tip_offset, "torque_limit": torque_limit, "speed_limit": speed_limit}
    section = {"urdf": urdf} | ({"tip": tip} if tip else {})
    return section | {key: list(values) for key, values in given.items() if values}


def _ask_for_tip(robot: Robot) -> str:
    forearm, *others = (robot.links[name] for name in carried_links(robot))
    question = f"It does not show the tip: pass --tip-offset X Y Z, in m in link {forearm.name!r}"
    lever = forearm.center_of_mass - forearm.origin
    axis = robot.joints[1].axis
    if np.linalg.norm(np.cross(axis, lever)) > 1e-3:
        end = (forearm.rotation.T @ (2 * lever - axis * (axis @ lever))).round(3) + 0.0
        question += f" (a uniform link would end at {' '.join(f'{value:g}' for value in end)})"
    if others:
        question += f", or --tip LINK ({', '.join(link.name for link in others)})"
    return question + "."
