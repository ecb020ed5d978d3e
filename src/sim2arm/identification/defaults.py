"""The task and the ranges that suit an arm of which only the URDF is known.

Each is the lab arm's, carried over by what makes two arms alike: inertia, weight and speed limit.
"""

import math
from typing import Any

import numpy as np

from sim2arm.arm.dynamics import holding_torque, mass_matrix, nominal_body
from sim2arm.arm.kinematics import tip_position
from sim2arm.arm.model import Arm, ArmSettings, build_arm
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.experiment.writing import rounded
from sim2arm.identification.shift import shifted, uniform
from sim2arm.settings import validate

_RATES = (50, 100, 200, 250, 400, 500)  # Hz
_MASS, _GAIN = 0.3, 0.15  # to either side
_PAYLOAD = 0.1  # of the forearm's inertia
_DELAY = 1.5  # periods
_HOLDING_SHARE = 0.4  # leaves enough for the heaviest arm of the test, with its weakest motors
_ACCELERATION = np.array([7.5, 60.0])  # rad/s^2 of each joint alone, at 50 Hz
_SPEED_STEP = 0.1  # the most that a period may add, of the speed limit
_WEIGHT_ERROR = 1.2  # of the URDF's weight: what a policy may have to add to hold the arm
# The fewest periods in a falling link's time constant, and in its fall to the speed limit.
_PERIODS_TO_FALL, _PERIODS_TO_LIMIT = 14, 4
_GRID = 73  # poses along each joint


def starting_experiment(arm_section: dict[str, Any]) -> dict[str, Any]:
    """Every section of an experiment for the arm that `arm_section` describes."""
    arm = build_arm(validate(ArmSettings, arm_section, "the arm"))
    task = choose_task(arm)
    tree = {"arm": arm_section, "task": task, "randomization": _ranges(arm, task)}
    return tree | {"test": shifted(validate(Experiment, tree, "the arm"))}


def choose_task(arm: Arm, rate: float | None = None) -> dict[str, Any]:
    """The `task` section, at `rate` in Hz or else at the lowest one that can hold this arm."""
    poses, weight = _poses(arm)
    holdable = (weight <= _HOLDING_SHARE * arm.torque_limit).all(axis=1)
    middle = _middle(arm, poses[holdable], weight)
    swing = _swing(arm, middle)
    inertia, heaviest = _inertia(arm), weight[holdable].max(axis=0)
    rate = rate or _rate(arm, heaviest)
    kick = (_response(arm) / arm.speed_limit[:, None]).max(axis=0) * inertia / rate
    quick = np.minimum(_ACCELERATION * (rate / 50) ** 2, _SPEED_STEP / (kick + 1e-12))
    speed = np.minimum(arm.speed_limit / 2, np.sqrt(quick))
    drag = 1.5 * (arm.nominal["damping"] * speed + 2 * arm.nominal["friction"])
    scale = np.minimum(inertia * quick + drag + _WEIGHT_ERROR * heaviest, arm.torque_limit)
    spare = np.maximum(scale - 0.8 * heaviest, 0.2 * scale)
    travel = 2 * swing + 1.0
    move = 2 * np.sqrt(3 * travel * inertia / spare)
    move += travel * np.maximum(1.3 / arm.speed_limit, 2 * arm.nominal["damping"] / spare)
    task = {
        "rate": rate,
        "steps": 50 * math.ceil((rate * (move.max() + 0.5) + 75) / 50),
        "tolerance": rounded(0.01 * arm.reach),
        "start": np.round(np.transpose([middle - swing, middle + swing]), 3).tolist(),
        **_goals(arm, poses[holdable], middle),
        "torque_scale": rounded(scale),
    }
    return task if holdable.all() else task | {"holding_share": _HOLDING_SHARE}


def _range(arm: Arm) -> tuple[np.ndarray, np.ndarray]:
    """Each joint's angles, clear of its stops; one turn for a joint that has none."""
    room = 0.15 * np.minimum(arm.upper - arm.lower, 2.0)
    limited = np.isfinite(arm.lower)
    return np.where(limited, arm.lower + room, -math.pi), np.where(
        limited, arm.upper - room, math.pi
    )


def _poses(arm: Arm) -> tuple[np.ndarray, np.ndarray]:
    """A grid of poses (n, 2), and the size of the torques that hold them."""
    low, high = _range(arm)
    # A range of many turns shows nothing that its middle turn does not.
    middle, half = (low + high) / 2, np.minimum((high - low) / 2, math.pi)
    axes = np.linspace(middle - half, middle + half, _GRID).T
    poses = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
    return poses, abs(holding_torque(nominal_body(arm), poses))


def _middle(arm: Arm, holdable: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The middle of each joint's range. A free joint hangs, as does an arm too weak for more."""
    if not len(holdable):
        raise _too_weak(arm, weight)
    body, free = nominal_body(arm), np.isinf(arm.lower)
    straight = -arm.elbow_sign * arm.elbow_zero
    down = math.atan2(body.gravity_y, body.gravity_x) if weight.max() > 1e-9 else 0.0
    hanging = np.array([down if down > -math.pi + 1e-6 else math.pi, straight])
    low, high = _range(arm)
    middle = np.where(free, hanging, (low + high) / 2)
    if len(holdable) == len(weight):
        return middle
    turned = (holdable - hanging + math.pi) % (2 * math.pi) - math.pi
    cost = np.hypot(*turned.T) + 0.01 * np.hypot(*(holdable - middle).T)
    return np.where(free.all(), middle, holdable[cost.argmin()])


def _swing(arm: Arm, middle: np.ndarray) -> np.ndarray:
    """How far (2,) starts may lie from `middle`; `middle` moves away from a stop to make room."""
    low, high = _range(arm)
    free, body = np.isinf(arm.lower), nominal_body(arm)
    box = np.stack(np.meshgrid(*[np.linspace(-1, 1, 9)] * 2), axis=-1).reshape(-1, 2)
    for size in math.pi / 2 * 0.9 ** np.arange(22):
        swing = np.minimum(size, 0.8 * (high - low) / 2)
        center = np.where(free, middle, np.clip(middle, low + swing, high - swing))
        needed = abs(holding_torque(body, center + swing * box))
        if (needed <= 1.01 * _HOLDING_SHARE * arm.torque_limit).all():
            middle[:] = center
            return swing
    raise _too_weak(arm, _poses(arm)[1])


def _too_weak(arm: Arm, weight: np.ndarray) -> InputError:
    return InputError(
        f"the motors, at {rounded(arm.torque_limit)} N m, are too weak to move this arm with a "
        f"margin: its weight takes up to {rounded(weight.max(axis=0))} N m. Check the URDF's "
        "masses, or pass --torque-limit A B"
    )


def _inertia(arm: Arm) -> np.ndarray:
    """What each motor (2,) feels with the elbow at a right angle and the other joint locked."""
    square = arm.elbow_sign * (math.pi / 2 - arm.elbow_zero)
    m11, _, m22 = mass_matrix(nominal_body(arm), math.sin(square), math.cos(square))
    return np.array([m11, m22])


def _response(arm: Arm) -> np.ndarray:
    """Each joint's (rows) greatest acceleration for 1 N m at each motor (columns).

    A straight arm whips its light forearm, so the first motor may well move the elbow most.
    """
    straight = -arm.elbow_sign * arm.elbow_zero
    m11, m12, m22 = mass_matrix(nominal_body(arm), math.sin(straight), math.cos(straight))
    return abs(np.linalg.inv([[m11, m12], [m12, m22]]))


def _rate(arm: Arm, heaviest: np.ndarray) -> int:
    """Fast enough that a weight which the URDF has wrong is caught early, at a low speed."""
    needed = max(
        _PERIODS_TO_FALL * math.sqrt((heaviest / _inertia(arm)).max()),
        _PERIODS_TO_LIMIT * (_response(arm) @ heaviest / arm.speed_limit).max(),
    )
    return next((rate for rate in _RATES if rate >= needed), _RATES[-1])


def _goals(arm: Arm, holdable: np.ndarray, middle: np.ndarray) -> dict[str, Any]:
    """A half ring ahead of the middle pose, cut down to where the poses put the tip."""
    x, y, _ = arm.to_plane(tip_position(arm, holdable)).T
    radius = np.hypot(x, y)
    near, far = radius.min() + np.array([0.3, 0.9]) * np.ptp(radius)
    ahead = arm.to_plane(tip_position(arm, middle))
    heading = math.atan2(ahead[1], ahead[0])
    turn = (np.arctan2(y, x) - heading + math.pi) % (2 * math.pi) - math.pi
    turn = turn[(near <= radius) & (radius <= far) & (abs(turn) <= math.pi / 2)]
    ends = (turn.min(), turn.max()) if len(turn) else (-math.pi, math.pi)
    return {
        "goal_radius": rounded([near, far], 4),
        "goal_bearing": [round(float(heading + end), 2) for end in ends],
    }


def _ranges(arm: Arm, task: dict[str, Any]) -> dict[str, Any]:
    nominal, body, rate = arm.nominal, nominal_body(arm), task["rate"]
    inertia, length = _inertia(arm), nominal["length"]
    damping, friction = nominal["damping"], nominal["friction"]
    # A tip's load weighs on both joints, and its share of either stays small.
    payload = _PAYLOAD * min(inertia[1] / length[1] ** 2, 2 * inertia[0] / (length @ length))
    lightest = np.minimum(task["torque_scale"], inertia * _ACCELERATION * (rate / 50) ** 2)
    fine = task["tolerance"] / arm.reach
    ranges = {
        "mass": {"uniform": [1 - _MASS, 1 + _MASS], "factor": True},
        "damping": uniform(
            0.5 * damping, np.where(damping, 1.5 * damping, 0.01 * rate * body.inertia2)
        ),
        "friction": uniform(0.5 * friction, 1.5 * friction + 0.02 * lightest),
        "payload": uniform(0.0, payload),
        "motor_gain": uniform(1 - _GAIN, 1 + _GAIN),
        "delay": uniform(0.0, _DELAY / rate),
        "position_noise": rounded(0.1 * fine),
        "velocity_noise": rounded(min(0.02, 0.005 * arm.speed_limit.min())),
    }
    for name in ("load_friction", "rotor_inertia"):
        if nominal[name].any():
            ranges[name] = {"uniform": [0.7, 1.3], "factor": True}
    return ranges
