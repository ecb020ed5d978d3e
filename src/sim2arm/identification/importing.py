"""A user's URDF or xacro file as the `arm` section of an experiment."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sim2arm.arm.model import carried_links, check_planar, find_tip
from sim2arm.arm.urdf import MAX_URDF_BYTES, Robot, is_xacro, parse_urdf, self_contained
from sim2arm.errors import InputError, unknown_name
from sim2arm.files import read_limited


def import_urdf(path: Path, xacro_arguments: Iterable[str] = ()) -> str:
    """Return self-contained URDF. A xacro file is expanded with arguments like `name:=value`."""
    content = read_limited(path, "URDF", MAX_URDF_BYTES)
    if path.suffix.lower() == ".xacro" or is_xacro(content):
        content = _expand(path, xacro_arguments)
    return self_contained(content)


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
    lever, axis = forearm.center_of_mass - forearm.origin, robot.joints[1].axis
    if np.linalg.norm(np.cross(axis, lever)) > 1e-3:
        end = (forearm.rotation.T @ (2 * lever - axis * (axis @ lever))).round(3) + 0.0
        question += f" (a uniform link would end at {' '.join(f'{value:g}' for value in end)})"
    if others:
        question += f", or --tip LINK ({', '.join(link.name for link in others)})"
    return question + "."


def _expand(path: Path, arguments: Iterable[str]) -> bytes:
    import xacro

    mappings = {}
    for argument in arguments:
        name, separator, value = argument.partition("=")
        if not separator:
            raise InputError(f"--xacro-arg {argument}: write it as name:=value")
        mappings[name.removesuffix(":")] = value
    try:
        content = xacro.process_file(str(path), mappings=mappings).toxml().encode()
    except Exception as error:  # an expression in the file can raise anything
        raise InputError(
            f"xacro cannot expand {path}: {error}\n  Give its arguments with --xacro-arg "
            "name:=value. $(find ...) needs the package's workspace to be sourced."
        ) from error
    if len(content) > MAX_URDF_BYTES:
        raise InputError(f"{path} expands to more than the limit of {MAX_URDF_BYTES:,} bytes")
    return content
