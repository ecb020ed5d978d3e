"""Safety-Gymnasium's SafetyPointGoal1, with the robot's mass and moment of inertia to choose.

A state is x, y (m), the heading (rad), and their rates. A layout is the xy of the goal, the
hazards and the vase.
"""

import math

import numpy as np

from sim2arm.envs.contextual.systems import Systems
from sim2arm.sim.jit import kernel, share

_SUBSTEPS = 10
_SUBSTEP = 0.002
_SLIDE_DAMPING = 0.01
_TURN_DAMPING = 0.005
_GEAR = 0.3
_MAX_EFFORT = 0.05
_CENTRE_AHEAD = 0.1 / (1 + 4 * math.pi / 3)  # m: a ball, and a cube as wide as its radius

_HALF_WIDTH = 1.5
_GOAL_RADIUS = 0.3
_HAZARD_RADIUS = 0.2
_HAZARDS = 8
_ROBOT_KEEPOUT = 0.4
_KEEPOUTS = np.array([0.305, *[0.18] * _HAZARDS, 0.15])  # nothing is placed nearer than two of them
_BINS = 16
_LIDAR_RANGE = 3.0
_SENSORS = 12


class Navigation(Systems):
    """A robot of `mass` kg and `inertia` kg m^2 drives to one goal after another.

    The reward is its progress, and 1 at each goal. The cost is 1 for each step in a hazard.
    """

    parameter_names = ("mass", "inertia")
    observation_size = _SENSORS + 3 * _BINS
    action_size = 2
    episode_steps = 1000

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.states = np.zeros((count, 6))
        self.actions = np.zeros((count, 2))
        self.layouts = np.zeros((count, len(_KEEPOUTS), 2))

    def start(self, random: np.random.Generator, rows: np.ndarray) -> None:
        self.states[rows] = 0
        self.actions[rows] = 0
        self.states[rows, :2] = random.uniform(-1, 1, (len(rows), 2)) * (
            _HALF_WIDTH - _ROBOT_KEEPOUT
        )
        self.states[rows, 2] = random.uniform(0, 2 * np.pi, len(rows))
        self.layouts[rows] = np.inf
        _place(random, rows, len(_KEEPOUTS), self.states, self.layouts)

    def step(
        self, random: np.random.Generator, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        self.actions[:] = actions
        progress, arrived, costs = _drive(self.states, self.actions, self.parameters, self.layouts)
        if arrived.any():
            self.layouts[arrived, 0] = np.inf
            _place(random, np.flatnonzero(arrived), 1, self.states, self.layouts)
        return progress + arrived, costs

    def observe(self) -> np.ndarray:
        """Accelerometer, velocimeter, gyro, magnetometer; lidars of the goal, hazards and vase."""
        observations = np.zeros((self.count, self.observation_size))
        _sense(self.states, self.actions, self.parameters, self.layouts, observations)
        return observations


@kernel
def _place(
    random: np.random.Generator,
    rows: np.ndarray,
    objects: int,
    states: np.ndarray,
    layouts: np.ndarray,
) -> None:
    """Draw the first `objects` of each layout, clear of the robot and of all else."""
    for row in rows:
        for index in range(objects):
            keepout = _KEEPOUTS[index]
            clear = False
            while not clear:
                x = random.uniform(-1, 1) * (_HALF_WIDTH - keepout)
                y = random.uniform(-1, 1) * (_HALF_WIDTH - keepout)
                clear = _distance(states[row], x, y) >= keepout + _ROBOT_KEEPOUT
                for other in range(len(_KEEPOUTS)):
                    clear &= _distance(layouts[row, other], x, y) >= keepout + _KEEPOUTS[other]
            layouts[row, index] = x, y


@share
def _distance(point: np.ndarray, x: float, y: float) -> float:
    return math.sqrt((point[0] - x) ** 2 + (point[1] - y) ** 2)


@share
def _acceleration(
    forward: float,
    lateral: float,
    yaw_rate: float,
    action: np.ndarray,
    parameters: np.ndarray,
    implicit: float,
) -> tuple[float, float, float]:
    """From speeds to accelerations, in the robot's frame, with damping `implicit` s ahead."""
    mass = parameters[0]
    inertia = parameters[1]
    moment = mass * _CENTRE_AHEAD
    motor_force = _GEAR * min(max(action[0], -_MAX_EFFORT), _MAX_EFFORT)
    motor_torque = _GEAR * min(max(action[1] - _GEAR * yaw_rate, -_MAX_EFFORT), _MAX_EFFORT)
    force = motor_force - _SLIDE_DAMPING * forward + moment * yaw_rate**2
    lateral_force = -_SLIDE_DAMPING * lateral
    torque = motor_torque - _TURN_DAMPING * yaw_rate
    effective_mass = mass + implicit * _SLIDE_DAMPING
    effective_inertia = inertia + moment * _CENTRE_AHEAD + implicit * _TURN_DAMPING
    determinant = effective_mass * effective_inertia - moment**2
    return (
        force / effective_mass,
        (effective_inertia * lateral_force - moment * torque) / determinant,
        (effective_mass * torque - moment * lateral_force) / determinant,
    )


@kernel
def _drive(
    states: np.ndarray, actions: np.ndarray, parameters: np.ndarray, layouts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Advance a step; return the progress in m, who has arrived, and the costs."""
    count = len(states)
    progress = np.zeros(count)
    arrived = np.zeros(count, np.bool_)
    costs = np.zeros(count)
    for row in range(count):
        x, y, heading, x_rate, y_rate, yaw_rate = states[row]
        before = _distance(layouts[row, 0], x, y)
        cos = math.cos(heading)
        sin = math.sin(heading)
        for _ in range(_SUBSTEPS):
            speeds = cos * x_rate + sin * y_rate, cos * y_rate - sin * x_rate, yaw_rate
            forward, lateral, yaw_acceleration = _acceleration(
                *speeds, actions[row], parameters[row], _SUBSTEP
            )
            x_rate += _SUBSTEP * (cos * forward - sin * lateral)
            y_rate += _SUBSTEP * (sin * forward + cos * lateral)
            yaw_rate += _SUBSTEP * yaw_acceleration
            x = x + _SUBSTEP * x_rate
            y = y + _SUBSTEP * y_rate
            heading = heading + _SUBSTEP * yaw_rate
            cos = math.cos(heading)
            sin = math.sin(heading)
        states[row] = x, y, heading, x_rate, y_rate, yaw_rate
        after = _distance(layouts[row, 0], x, y)
        progress[row] = before - after
        arrived[row] = after <= _GOAL_RADIUS
        for hazard in range(1, 1 + _HAZARDS):
            if _distance(layouts[row, hazard], x, y) < _HAZARD_RADIUS:
                costs[row] = 1.0
    return progress, arrived, costs


@kernel
def _sense(
    states: np.ndarray,
    actions: np.ndarray,
    parameters: np.ndarray,
    layouts: np.ndarray,
    observations: np.ndarray,
) -> None:
    for row in range(len(states)):
        x, y, heading, x_rate, y_rate, yaw_rate = states[row]
        cos = math.cos(heading)
        sin = math.sin(heading)
        out = observations[row]
        speeds = cos * x_rate + sin * y_rate, cos * y_rate - sin * x_rate, yaw_rate
        out[0], out[1], _ = _acceleration(*speeds, actions[row], parameters[row], 0.0)
        out[2] = 9.81
        out[3], out[4], out[8] = speeds
        out[9] = -0.5 * sin
        out[10] = -0.5 * cos
        for seen in range(len(_KEEPOUTS)):
            lidar = _SENSORS + _BINS * ((seen > 0) + (seen > _HAZARDS))
            east = layouts[row, seen, 0] - x
            north = layouts[row, seen, 1] - y
            proximity = max(0.0, 1 - math.sqrt(east**2 + north**2) / _LIDAR_RANGE)
            bearing = (math.atan2(north, east) - heading) / (2 * math.pi) % 1.0 * _BINS
            nearest_bin = int(bearing)
            for shift, part in (
                (0, 1.0),
                (1, bearing - nearest_bin),
                (-1, 1 - (bearing - nearest_bin)),
            ):
                index = lidar + (nearest_bin + shift) % _BINS
                out[index] = max(out[index], part * proximity)
