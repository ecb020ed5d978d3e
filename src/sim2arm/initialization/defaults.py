"""The task and the ranges that suit an arm of which only the URDF is known.

Each is the lab arm's, carried over by what makes two arms alike: inertia, weight and speed limit.
"""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from sim2arm.arm.dynamics import mass_matrix, nominal_body
from sim2arm.arm.model import Arm, ArmSettings, build_arm
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.experiment.writing import rounded
from sim2arm.initialization.region import Region, find_region, places
from sim2arm.initialization.shift import shifted, uniform
from sim2arm.settings import validate

FULL_SUBSTEPS = 5  # an experiment's default
_RATES = (50, 100, 200, 250, 400, 500)  # Hz
_MASS_RANGE = 0.3  # of the URDF's value, to either side
_GAIN_RANGE = 0.15  # of the motor's gain, to either side
_PAYLOAD = 0.1  # of the forearm's inertia, that the heaviest payload adds
_MAX_DELAY = 1.5  # control periods


class _Level(NamedTuple):
    range_share: float  # of the randomization ranges above
    holding_share: float  # of the torque limit, that gravity may take in a pose of the task
    least_swing: float  # rad


# Weak motors leave no margin for a wrong weight, so their ranges narrow. The heaviest arm that
# preflight admits then holds its goal within the default continuous torque, but for the last
# level, which needs motors with a higher rating.
_LEVELS = (_Level(1.0, 0.36, 0.6), _Level(1 / 3, 0.52, 0.0), _Level(1 / 3, 0.68, 0.0))
# An arm that falls quickly cannot be caught if its weight is far off. From the rate in Hz that
# its fall needs, its ranges have at most this share.
_QUICK_FALLS = ((100.0, 0.5), (200.0, 1 / 3))
# If the weight alone would reach a speed limit this many times a second, the limit filter's usual
# margin is too little, and a policy may use only this share of it.
_SPEED_BOUND = 100.0
_BOUND_SPEED_SHARE = 0.6
_ACCELERATION = np.array([7.5, 60.0])  # rad/s^2 of each joint alone, at 50 Hz
_SPEED_STEP = 0.15  # of a speed limit: the most that one motor may add in a period
_WEIGHT_ERROR = 2.0  # of the URDF's weight: what a policy may have to add to hold the arm
# The fewest periods in a falling link's time constant, and in its fall to the speed limit.
_PERIODS_TO_FALL = 14
_PERIODS_TO_LIMIT = 1.3
# And in the time in which damping stops a joint, and in which friction takes it 2 rad from rest.
_PERIODS_TO_STOP = 0.5
_PERIODS_TO_SLIP = 60
_PHYSICS_RATE = 400  # Hz: the least at which the physics is stepped
_LONG_EPISODE = 800  # steps, beyond which `evaluate` gets fewer episodes and analyses


def starting_experiment(arm_section: dict[str, Any]) -> dict[str, Any]:
    """Every section of an experiment for the arm that `arm_section` describes."""
    arm = build_arm(validate(ArmSettings, arm_section, "the arm"))
    task = choose_task(arm)
    range_share, _, region = _level(arm)
    falling_rate = _falling_rate(arm, region)
    range_share = min(
        [range_share, *(share for rate, share in _QUICK_FALLS if falling_rate > rate)]
    )
    tree = {"arm": arm_section, "task": task, "randomization": _ranges(arm, task, range_share)}
    tree["test"] = shifted(validate(Experiment, tree, "the arm"))
    # Evaluating takes time in proportion to an episode's steps, and the analyses take the most.
    if task["steps"] > _LONG_EPISODE:
        tree["evaluate"] = {"episodes": 500, "analyses": ["causes", "coverage"]}
    return with_substeps(tree)


def with_substeps(tree: dict[str, Any]) -> dict[str, Any]:
    """The experiment with no more physics steps in a short period than accuracy needs."""
    task = {key: value for key, value in tree["task"].items() if key != "substeps"}
    experiment = validate(Experiment, tree | {"task": task}, "the arm")
    for substeps in range(max(2, math.ceil(_PHYSICS_RATE / experiment.task.rate)), FULL_SUBSTEPS):
        with suppress(InputError):  # too few to keep the damping stable
            fewer = tree | {"task": task | {"substeps": substeps}}
            validate(Experiment, fewer, "the arm")
            return fewer
    return tree | {"task": task}


def choose_task(arm: Arm, rate: float | None = None) -> dict[str, Any]:
    """The `task` section, at `rate` in Hz or else at the lowest one that can hold this arm."""
    range_share, share, region = _level(arm)
    inertia = _mass_matrix(arm, math.pi / 2).diagonal()
    damping = arm.nominal["damping"]
    relative_acceleration = _relative_acceleration(arm)
    needed = max(
        _falling_rate(arm, region),
        _PERIODS_TO_STOP * (np.linalg.inv(_mass_matrix(arm, 0.0)).diagonal() * damping).max(),
        _PERIODS_TO_SLIP * math.sqrt((arm.nominal["friction"] / inertia).max()) / 2,
    )
    rate = rate or next((each for each in _RATES if each >= needed), _RATES[-1])
    acceleration = np.minimum(
        _ACCELERATION * (rate / 50) ** 2,
        _SPEED_STEP * rate / (relative_acceleration.max(axis=0) * inertia + 1e-12),
    )
    speed = np.minimum(arm.speed_limit / 2, np.sqrt(acceleration))
    drag = 1.5 * (damping * speed + 2 * arm.nominal["friction"])
    weight_error = _WEIGHT_ERROR * range_share * region.heaviest
    scale = np.minimum(
        inertia * acceleration + drag + weight_error, arm.torque_limit - region.heaviest
    )
    spare = np.maximum(scale - weight_error / 2, 0.2 * scale)
    travel = 2 * region.swing + 1.0
    move = 2 * np.sqrt(3 * travel * inertia / spare)
    move += travel * np.maximum(1.8 / arm.speed_limit.min(), 3 * damping / spare)
    task = {
        "rate": rate,
        "steps": 50 * math.ceil((rate * (move.max() + 0.5) + 100) / 50),
        "tolerance": rounded(0.01 * arm.reach),
        **places(arm, region),
        "torque_scale": rounded(scale),
    }
    if (relative_acceleration @ region.heaviest).max() > _SPEED_BOUND:
        task["speed_share"] = _BOUND_SPEED_SHARE
    return task if region.whole else task | {"holding_share": share}


def _falling_rate(arm: Arm, region: Region) -> float:
    """The least control rate, in Hz, that catches a link which its weight pulls down."""
    inertia = _mass_matrix(arm, math.pi / 2).diagonal()
    return max(
        _PERIODS_TO_FALL * math.sqrt((region.heaviest / inertia).max()),
        _PERIODS_TO_LIMIT * (_relative_acceleration(arm) @ region.heaviest).max(),
    )


def _relative_acceleration(arm: Arm) -> np.ndarray:
    """Each joint's (rows) speed limits gained a second, for 1 N m at each motor (columns).

    A straight arm whips its light forearm, so the first motor may well move the elbow most.
    """
    return abs(np.linalg.inv(_mass_matrix(arm, 0.0))) / arm.speed_limit[:, None]


def _level(arm: Arm) -> tuple[float, float, Region]:
    for range_share, share, least_swing in _LEVELS:
        if region := find_region(arm, share, least_swing):
            return range_share, share, region
    anywhere = find_region(arm, math.inf)
    raise InputError(
        f"the motors, at {rounded(arm.torque_limit)} N m, are too weak to move this arm with a "
        f"margin: its weight takes up to {anywhere and rounded(anywhere.heaviest)} N m. Check the "
        "URDF's masses, or pass --torque-limit A B"
    )


def _mass_matrix(arm: Arm, bend: float) -> np.ndarray:
    """(2, 2), with the second link at `bend` rad from the first."""
    angle = arm.elbow_sign * (bend - arm.elbow_zero)
    m11, m12, m22 = mass_matrix(nominal_body(arm), math.sin(angle), math.cos(angle))
    return np.array([[m11, m12], [m12, m22]])


def _ranges(arm: Arm, task: dict[str, Any], range_share: float) -> dict[str, Any]:
    nominal = arm.nominal
    rate = task["rate"]
    inertia = _mass_matrix(arm, math.pi / 2).diagonal()
    length = nominal["length"]
    damping = nominal["damping"]
    friction = nominal["friction"]
    # A tip's load weighs on both joints, and its share of either stays small.
    payload = _PAYLOAD * min(inertia[1] / length[1] ** 2, 2 * inertia[0] / (length @ length))
    usual_torque = np.minimum(task["torque_scale"], inertia * _ACCELERATION * (rate / 50) ** 2)
    # Sensors as good as the lab's, or as a fast loop on weak motors needs to stay quiet.
    speed_step = (arm.torque_limit / _mass_matrix(arm, 0.0).diagonal()).min() / rate
    noise = min(0.02, 0.005 * arm.speed_limit.min(), 0.12 * speed_step)
    ranges = {
        "mass": uniform(1 - range_share * _MASS_RANGE, 1 + range_share * _MASS_RANGE, factor=True),
        "damping": uniform(damping / 2, np.where(damping, 1.5 * damping, rate / 100 * inertia[1])),
        "friction": uniform(friction / 2, 1.5 * friction + 0.02 * usual_torque),
        "payload": uniform(0.0, range_share * payload),
        "motor_gain": uniform(1 - range_share * _GAIN_RANGE, 1 + range_share * _GAIN_RANGE),
        "delay": uniform(0.0, _MAX_DELAY / rate),
        "position_noise": rounded(2.5 * noise / rate, 2),
        "velocity_noise": rounded(noise, 2),
    }
    for name in ("load_friction", "rotor_inertia"):
        if nominal[name].any():
            ranges[name] = uniform(1 - _MASS_RANGE, 1 + _MASS_RANGE, factor=True)
    return ranges
