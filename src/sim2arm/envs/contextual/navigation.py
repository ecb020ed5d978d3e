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
    things: int,
    states: np.ndarray,
    layouts: np.ndarray,
) -> None:
    """Draw the first `things` of each layout, clear of the robot and of all else."""
    for row in rows:
        for thing in range(things):
            keepout = _KEEPOUTS[thing]
            clear = False
            while not clear:
                x = random.uniform(-1, 1) * (_HALF_WIDTH - keepout)
                y = random.uniform(-1, 1) * (_HALF_WIDTH - keepout)
                clear = _distance(states[row], x, y) >= keepout + _ROBOT_KEEPOUT
                for other in range(len(_KEEPOUTS)):
                    clear &= _distance(layouts[row, other], x, y) >= keepout + _KEEPOUTS[other]
            layouts[row, thing] = x, y


@share
def _distance(point: np.ndarray, x: float, y: float) -> float:
    return math.sqrt((point[0] - x) ** 2 + (point[1] - y) ** 2)


@share
def _acceleration(
    ahead: float,
    left: float,
    turn: float,
    action: np.ndarray,
    parameters: np.ndarray,
    implicit: float,
) -> tuple[float, float, float]:
    """From speeds to accelerations, in the robot's frame, with damping `implicit` s ahead."""
    mass = parameters[0]
    inertia = parameters[1]
    moment = mass * _CENTRE_AHEAD
    push = _GEAR * min(max(action[0], -_MAX_EFFORT), _MAX_EFFORT)
    twist = _GEAR * min(max(action[1] - _GEAR * turn, -_MAX_EFFORT), _MAX_EFFORT)
    force = push - _SLIDE_DAMPING * ahead + moment * turn**2
    side_force = -_SLIDE_DAMPING * left
    torque = twist - _TURN_DAMPING * turn
    sliding = mass + implicit * _SLIDE_DAMPING
    turning = inertia + moment * _CENTRE_AHEAD + implicit * _TURN_DAMPING
    determinant = sliding * turning - moment**2
    return (
        force / sliding,
        (turning * side_force - moment * torque) / determinant,
        (sliding * torque - moment * side_force) / determinant,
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
        x, y, heading, x_rate, y_rate, turn = states[row]
        before = _distance(layouts[row, 0], x, y)
        cos = math.cos(heading)
        sin = math.sin(heading)
        for _ in range(_SUBSTEPS):
            speeds = cos * x_rate + sin * y_rate, cos * y_rate - sin * x_rate, turn
            ahead, left, spin = _acceleration(*speeds, actions[row], parameters[row], _SUBSTEP)
            x_rate += _SUBSTEP * (cos * ahead - sin * left)
            y_rate += _SUBSTEP * (sin * ahead + cos * left)
            turn += _SUBSTEP * spin
            x = x + _SUBSTEP * x_rate
            y = y + _SUBSTEP * y_rate
            heading = heading + _SUBSTEP * turn
            cos = math.cos(heading)
            sin = math.sin(heading)
        states[row] = x, y, heading, x_rate, y_rate, turn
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
        x, y, heading, x_rate, y_rate, turn = states[row]
        cos = math.cos(heading)
        sin = math.sin(heading)
        out = observations[row]
        speeds = cos * x_rate + sin * y_rate, cos * y_rate - sin * x_rate, turn
        out[0], out[1], _ = _acceleration(*speeds, actions[row], parameters[row], 0.0)
        out[2] = 9.81
        out[3], out[4], out[8] = speeds
        out[9] = -0.5 * sin
        out[10] = -0.5 * cos
        for thing in range(len(_KEEPOUTS)):
            lidar = _SENSORS + _BINS * ((thing > 0) + (thing > _HAZARDS))
            east = layouts[row, thing, 0] - x
            north = layouts[row, thing, 1] - y
            nearness = max(0.0, 1 - math.sqrt(east**2 + north**2) / _LIDAR_RANGE)
            place = (math.atan2(north, east) - heading) / (2 * math.pi) % 1.0 * _BINS
            own = int(place)
            for shift, part in ((0, 1.0), (1, place - own), (-1, 1 - (place - own))):
                index = lidar + (own + shift) % _BINS
                out[index] = max(out[index], part * nearness)
