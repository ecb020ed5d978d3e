"""MuJoCo's soft constraints, for the walker's nine coordinates: from forces to accelerations.

A state (3, coordinates) is position, velocity and acceleration. A constraint is a row of numbers
that starts with its Jacobian. Of a matrix, only the lower triangle counts.
"""

import numpy as np

from sim2arm.sim.jit import share

COORDINATES = 9  # a constant, so that the loops are unrolled
_REFERENCE, _STIFFNESS, _SLACK, _NEXT_SLACK, ROW_SIZE = range(COORDINATES, COORDINATES + 5)
_TIME_CONSTANT = 0.02  # s: MuJoCo's solref
_MAX_ITERATIONS = 30


@share
def set_soft_constraint(
    rows: np.ndarray,
    row: int,
    state: np.ndarray,
    distance: float,
    impedances: tuple[float, float, float],
    inverse_inertia: float,
) -> None:
    """Set a row's reference acceleration and weight, for a `distance` below 0 (m or rad)."""
    minimum, maximum, width = impedances
    depth = min(-distance / width, 1.0)
    impedance = minimum + (maximum - minimum) * (
        2 * depth**2 if depth < 0.5 else 1 - 2 * (1 - depth) ** 2
    )
    speed = 0.0
    rate = 1 / (maximum * _TIME_CONSTANT)
    for k in range(COORDINATES):
        speed += rows[row, k] * state[1, k]
    rows[row, _REFERENCE] = -2 * rate * speed - rate**2 * impedance * distance
    rows[row, _STIFFNESS] = impedance / ((1 - impedance) * inverse_inertia)


@share
def solve_acceleration(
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
        slack = -rows[row, _REFERENCE]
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
                    term = rows[row, _STIFFNESS] * rows[row, i]
                    if term:
                        trial[i] += term * rows[row, _REFERENCE]
                        for k in range(i + 1):
                            matrix[i, k] += term * rows[row, k]
        solve(matrix, trial)
        converged = True
        for row in range(count):
            slack = -rows[row, _REFERENCE]
            for k in range(COORDINATES):
                slack += rows[row, k] * trial[k]
            rows[row, _NEXT_SLACK] = slack
            converged &= (slack < 0) == (rows[row, _SLACK] < 0)
        step = 1.0 if converged else _line_search(mass, force, rows, count, state, trial)
        for k in range(COORDINATES):
            state[2, k] += step * (trial[k] - state[2, k])
        if converged:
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
    free_slope = 0.0
    free_curvature = 0.0
    for i in range(COORDINATES):
        move = trial[i] - state[2, i]
        free_slope -= move * force[i]
        for k in range(COORDINATES):
            term = move * mass[max(i, k), min(i, k)]
            free_slope += term * state[2, k]
            free_curvature += term * (trial[k] - state[2, k])
    step = 1.0
    low = 0.0
    high = 2.0
    for _ in range(_MAX_ITERATIONS):
        slope = free_slope + step * free_curvature
        curvature = free_curvature
        for row in range(count):
            change = rows[row, _NEXT_SLACK] - rows[row, _SLACK]
            slack = rows[row, _SLACK] + step * change
            if slack < 0:
                slope += rows[row, _STIFFNESS] * slack * change
                curvature += rows[row, _STIFFNESS] * change**2
        if abs(slope) <= 1e-9 * curvature:
            break
        if slope < 0:
            low = step
        else:
            high = step
        step -= slope / curvature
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
