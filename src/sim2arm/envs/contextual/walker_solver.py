"""MuJoCo's soft constraints, for the walker's nine coordinates: from forces to accelerations.

A state (3, coordinates) is position, velocity and acceleration. A constraint is a row of numbers
that starts with its Jacobian. Of a matrix, only the lower triangle counts.
"""

import numpy as np

from sim2arm.sim.jit import share

COORDINATES = 9  # a constant, so that the loops are unrolled
_WANTED, _STIFFNESS, _SLACK, _NEXT_SLACK, ROW_SIZE = range(COORDINATES, COORDINATES + 5)
_TIME_CONSTANT = 0.02  # s: MuJoCo's solref
_MAX_ITERATIONS = 30


@share
def soften(
    rows: np.ndarray,
    row: int,
    state: np.ndarray,
    gap: float,
    impedances: tuple[float, float, float],
    mobility: float,
) -> None:
    """Give a row the acceleration that would close `gap` (m or rad), and its weight."""
    least, most, width = impedances
    depth = min(-gap / width, 1.0)
    impedance = least + (most - least) * (2 * depth**2 if depth < 0.5 else 1 - 2 * (1 - depth) ** 2)
    speed = 0.0
    rate = 1 / (most * _TIME_CONSTANT)
    for k in range(COORDINATES):
        speed += rows[row, k] * state[1, k]
    rows[row, _WANTED] = -2 * rate * speed - rate**2 * impedance * gap
    rows[row, _STIFFNESS] = impedance / ((1 - impedance) * mobility)


@share
def accelerate(
    mass: np.ndarray,
    force: np.ndarray,
    rows: np.ndarray,
    count: int,
    state: np.ndarray,
    matrix: np.ndarray,
    trial: np.ndarray,
) -> None:
    """Minimize a'Ma/2 - a'f + sum(stiffness min(0, slack)^2)/2, by Newton from the last a."""
    for row in range(count):
        slack = -rows[row, _WANTED]
        for k in range(COORDINATES):
            slack += rows[row, k] * state[2, k]
        rows[row, _SLACK] = slack
    for _ in range(_MAX_ITERATIONS):
        for i in range(COORDINATES):
            trial[i] = force[i]
            for k in range(COORDINATES):
                matrix[i, k] = mass[i, k]
        for row in range(count):
            if rows[row, _SLACK] < 0:
                for i in range(COORDINATES):
                    pull = rows[row, _STIFFNESS] * rows[row, i]
                    if pull:
                        trial[i] += pull * rows[row, _WANTED]
                        for k in range(i + 1):
                            matrix[i, k] += pull * rows[row, k]
        solve(matrix, trial)
        settled = True
        for row in range(count):
            slack = -rows[row, _WANTED]
            for k in range(COORDINATES):
                slack += rows[row, k] * trial[k]
            rows[row, _NEXT_SLACK] = slack
            settled &= (slack < 0) == (rows[row, _SLACK] < 0)
        step = 1.0 if settled else _line_search(mass, force, rows, count, state, trial)
        for k in range(COORDINATES):
            state[2, k] += step * (trial[k] - state[2, k])
        if settled:
            return
        for row in range(count):
            rows[row, _SLACK] += step * (rows[row, _NEXT_SLACK] - rows[row, _SLACK])


@share
def _line_search(
    mass: np.ndarray,
    force: np.ndarray,
    rows: np.ndarray,
    count: int,
    state: np.ndarray,
    trial: np.ndarray,
) -> float:
    """How far toward `trial` the cost is least. Its slope is piecewise linear and rising."""
    free_slope = free_curve = 0.0
    for i in range(COORDINATES):
        move = trial[i] - state[2, i]
        free_slope -= move * force[i]
        for k in range(COORDINATES):
            pull = move * mass[max(i, k), min(i, k)]
            free_slope += pull * state[2, k]
            free_curve += pull * (trial[k] - state[2, k])
    step = 1.0
    low = 0.0
    high = 2.0
    for _ in range(_MAX_ITERATIONS):
        slope = free_slope + step * free_curve
        curve = free_curve
        for row in range(count):
            change = rows[row, _NEXT_SLACK] - rows[row, _SLACK]
            slack = rows[row, _SLACK] + step * change
            if slack < 0:
                slope += rows[row, _STIFFNESS] * slack * change
                curve += rows[row, _STIFFNESS] * change**2
        if abs(slope) <= 1e-9 * curve:
            break
        low, high = (step, high) if slope < 0 else (low, step)
        step -= slope / curve
        if not low < step < high:
            step = (low + high) / 2
    return step


@share
def solve(matrix: np.ndarray, vector: np.ndarray) -> None:
    """Solve in place, for a positive definite lower triangle. Feet first keeps the legs apart."""
    for i in range(COORDINATES - 1, -1, -1):
        inverse = 1 / matrix[i, i]
        for j in range(i - 1, -1, -1):
            factor = matrix[i, j] * inverse
            if factor:
                vector[j] -= factor * vector[i]
                for k in range(j + 1):
                    matrix[j, k] -= factor * matrix[i, k]
                matrix[i, j] = factor
        vector[i] *= inverse
    for i in range(1, COORDINATES):
        for j in range(i):
            vector[i] -= matrix[i, j] * vector[j]
