"""The hardware's guard, run on the readings and torques of simulated episodes.

The guard never shapes a torque, so up to its first fault an episode is the same with it or without.
Its check for a stuck joint is left out: a simulated joint always answers its torque.
"""

from enum import IntEnum

import numpy as np

from sim2arm.arm.dynamics import RigidBody, mass_matrix, rigid_body
from sim2arm.arm.parameters import PARAMETER_DTYPE
from sim2arm.control.ringing import Reversals
from sim2arm.control.workspace import Walls, walls_of
from sim2arm.hardware.safety.brake import saturate_brake_torque
from sim2arm.hardware.safety.forecast import (
    MAX_POSES,
    Braking,
    acting_share,
    braking,
    braking_trajectory,
    room_to_stop,
    room_to_wall,
)
from sim2arm.hardware.safety.guard import SHAKING, heat_after_stop, shaking_amplitude
from sim2arm.hardware.safety.heat import Heat
from sim2arm.hardware.safety.limits import Response, SafetyLimits
from sim2arm.hardware.state_filter import LOAD_TIME
from sim2arm.sim.jit import kernel, share

# With more room than this, one forecast a period will do in place of one a tick.
_NEAR_STOP = 0.4  # rad
_NEAR_WALL = 0.2  # of the reach
# The screen for shaking lets through what has fewer and slower reversals than the guard needs.
_SCREEN_REVERSALS = 2 * SHAKING // 3
_SCREEN_GAP = 0.2  # s
_AT_REST = 0.01  # rad that a joint moves over a hold time, at most
_BRAKING_DTYPE = np.dtype([(name, float) for name in Braking._fields])

for _function in (saturate_brake_torque, braking_trajectory, room_to_stop, room_to_wall):
    share(_function)


class Trip(IntEnum):
    """Why the guard stops an arm."""

    NONE = 0
    SPEED = 1
    STOP = 2
    WALL = 3
    SHAKING = 4
    HEAT = 5


GUARD_DTYPE = np.dtype(
    [
        ("trip", np.int8),  # of Trip
        ("joint", np.int8),  # that tripped it
        ("stop_room", float, (2,)),  # rad that the forecast had to spare, at the least
        ("wall_room", float),  # m, the same
        ("heat", float, (2,)),  # the greatest share of the thermal budget
    ]
)


def replay_guard(
    limits: SafetyLimits, episodes: np.ndarray, readings: np.ndarray, torque: np.ndarray
) -> np.ndarray:
    """A GUARD_DTYPE record an episode.

    Row k of `readings` (steps, count, 4) follows row k of `torque` (steps, count, 2).
    """
    responses = _responses(limits, episodes)
    result = np.zeros(len(episodes), GUARD_DTYPE)
    result["stop_room"], result["wall_room"] = _rooms(limits, responses, readings, torque)
    result["heat"] = _heat(limits, responses, readings[..., :2], torque)
    faults = {
        Trip.HEAT: result["heat"] > 1,
        Trip.WALL: result["wall_room"][:, None] < 0,
        Trip.STOP: result["stop_room"] < 0,
        Trip.SPEED: abs(readings[..., 2:]).max(axis=0) > limits.arm.speed_limit,
    }
    for trip, joints in faults.items():  # of several, the last is named
        rows = joints.any(axis=1)
        result["trip"][rows] = trip
        result["joint"][rows] = joints[rows].argmax(axis=1)
    rows = np.flatnonzero(result["trip"] == Trip.NONE)  # this check is the slowest
    shakes = _shakes(limits, np.ascontiguousarray(torque[:, rows]))
    result["trip"][rows] = Trip.SHAKING * shakes.any(axis=1)
    result["joint"][rows] = shakes.argmax(axis=1)
    return result


def _responses(limits: SafetyLimits, episodes: np.ndarray) -> list[Response]:
    """What preflight would measure of each arm at its start."""
    arms = np.array(episodes["parameters"], PARAMETER_DTYPE)
    if limits.experiment.loaded_task.has_gripper:
        arms["payload"] = 0.0
    elbow = episodes["start"][:, 1]
    m11, _, m22 = mass_matrix(rigid_body(limits.arm, arms), np.sin(elbow), np.cos(elbow))
    nominal11, _, nominal22 = mass_matrix(limits.body, np.sin(elbow), np.cos(elbow))
    weights = np.column_stack([m11 / nominal11, m22 / nominal22])
    weights /= np.maximum(arms["motor_gain"], 1e-3)
    delays = arms["delay"] + arms["sensor_delay"] + arms["motor_lag"].max(axis=1)
    return [Response(*row) for row in np.column_stack([delays, weights]).tolist()]


def _rooms(
    limits: SafetyLimits, responses: list[Response], readings: np.ndarray, torque: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    arm = limits.arm
    stops = np.array([arm.lower, arm.upper])
    walls = walls_of(arm, limits.settings.workspace)
    rooms = np.full((len(responses), 3), np.inf)
    if np.isfinite(stops).any() or len(walls.lines):
        _forecast(
            limits.body,
            np.array([tuple(braking(limits, each)) for each in responses], _BRAKING_DTYPE),
            np.array([acting_share(limits, each) for each in responses]),
            stops,
            walls,
            limits.ticks,
            np.ascontiguousarray(readings.swapaxes(0, 1)),
            np.ascontiguousarray(torque.swapaxes(0, 1)),
            rooms,
        )
    return rooms[:, :2], rooms[:, 2]


@kernel
def _forecast(
    body: RigidBody,
    brakes: np.ndarray,
    shares: np.ndarray,
    stops: np.ndarray,
    walls: Walls,
    ticks: int,
    readings: np.ndarray,
    torque: np.ndarray,
    rooms: np.ndarray,
) -> None:
    """Lower `rooms` (count, 3) to what is left before each joint's stops, and before the walls.

    The readings between two periods are interpolated. As in the guard, a room counts only if two
    forecasts in a row leave no more.
    """
    poses = np.empty((MAX_POSES, 2))
    latest = np.empty(3)
    previous = np.empty(3)
    near_wall = _NEAR_WALL * (walls.length1 + walls.length2)
    for arm in range(len(rooms)):
        acting1 = torque[arm, 0, 0]
        acting2 = torque[arm, 0, 1]
        previous[:] = np.inf
        for step in range(readings.shape[1]):
            is_near = min(previous[0], previous[1]) < _NEAR_STOP or previous[2] < near_wall
            before = max(step - 1, 0)
            for tick in range(1, ticks + 1):
                acting1 += shares[arm] * (torque[arm, step, 0] - acting1)
                acting2 += shares[arm] * (torque[arm, step, 1] - acting2)
                if tick < ticks and not is_near:
                    continue
                new = tick / ticks
                state = (
                    (1 - new) * readings[arm, before, 0] + new * readings[arm, step, 0],
                    (1 - new) * readings[arm, before, 1] + new * readings[arm, step, 1],
                    (1 - new) * readings[arm, before, 2] + new * readings[arm, step, 2],
                    (1 - new) * readings[arm, before, 3] + new * readings[arm, step, 3],
                )
                way = braking_trajectory(body, brakes[arm], state, (acting1, acting2), 0.0, poses)
                for joint in range(2):
                    below = room_to_stop(way, joint, stops[0, joint], -1.0)
                    above = room_to_stop(way, joint, stops[1, joint], 1.0)
                    latest[joint] = min(below, above)
                latest[2] = room_to_wall(way, walls)[0] if len(walls.lines) else np.inf
                for check in range(3):
                    rooms[arm, check] = min(rooms[arm, check], max(previous[check], latest[check]))
                    previous[check] = latest[check]


def _heat(
    limits: SafetyLimits, responses: list[Response], position: np.ndarray, torque: np.ndarray
) -> np.ndarray:
    """From cold motors. An arm that ends at rest goes on holding its goal for good."""
    heat = Heat(limits)
    levels = np.empty_like(torque)
    loads = np.empty_like(torque)
    load = torque[0]
    for step, applied in enumerate(torque):
        heat.add(applied, limits.period)
        load = load + min(limits.period / LOAD_TIME, 1.0) * (applied - load)
        levels[step] = heat.level
        loads[step] = load
    weights = np.array([each.inertia_ratios for each in responses])
    heat.level = levels
    peak = heat_after_stop(limits, heat, torque, loads, position, weights).max(axis=0)
    hold = slice(-limits.experiment.loaded_task.hold_steps, None)
    at_rest = (np.ptp(position[hold], axis=0) < _AT_REST).all(axis=1, keepdims=True)
    lasting = Heat(limits).after(np.median(torque[hold], axis=0), np.inf)
    return np.maximum(peak, lasting * at_rest)


def _shakes(limits: SafetyLimits, torque: np.ndarray) -> np.ndarray:
    """Which joints (count, 2) the guard finds shaken."""
    amplitude = shaking_amplitude(limits)
    reversals = np.zeros(torque.shape[1:], np.int64)
    _count_reversals(torque, amplitude, _SCREEN_GAP / limits.period + 1, reversals)
    shakes = np.zeros(reversals.shape, bool)
    for arm in np.flatnonzero((reversals >= _SCREEN_REVERSALS).any(axis=1)):
        counter = Reversals()
        for step, command in enumerate(torque[:, arm]):
            swings = counter.count(step * limits.period, command, amplitude)
            if max(swings) >= SHAKING:
                shakes[arm, np.argmax(swings)] = True
                break
    return shakes


@kernel
def _count_reversals(
    torque: np.ndarray, amplitude: np.ndarray, longest_gap: float, most: np.ndarray
) -> None:
    """The most turns in a row (count, 2), each by `amplitude` and within `longest_gap` steps."""
    for arm in range(torque.shape[1]):
        for joint in range(2):
            side = 1.0
            peak = torque[0, arm, joint]
            turned_at = 0
            count = 0
            for step in range(len(torque)):
                retreat = side * (peak - torque[step, arm, joint])
                if retreat < 0 or retreat > amplitude[joint]:
                    peak = torque[step, arm, joint]
                if retreat > amplitude[joint]:
                    side = -side
                    count = count + 1 if step - turned_at <= longest_gap else 1
                    turned_at = step
                    most[arm, joint] = max(most[arm, joint], count)
