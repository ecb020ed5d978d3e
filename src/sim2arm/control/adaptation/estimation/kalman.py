"""The covariance's side of an extended Kalman filter on a motion and its parameters."""

from sim2arm.arm.dynamics import Real
from sim2arm.control.adaptation.records import (
    INERTIA2,
    LOAD,
    MOMENT2,
    MOTION_SIZE,
    POSITION,
    SIZE,
    VELOCITY,
    Record,
)
from sim2arm.control.adaptation.scalars import is_skippable, maximum, minimum

_PLAUSIBLE = 8.0  # a squared innovation, in variances
_TEMPERING = 0.65  # of each parameter's move that is added to its deviation

Symmetric = tuple[Real, Real, Real]
"""The entries 11, 12 and 22 of a matrix."""


def propagate(state: Record, period: float) -> None:
    """P = F P F^T, where F is one period of the accelerations that have `state.slopes`."""
    covariance = state.covariance
    for row in range(SIZE):
        _transition(covariance[row], state.slopes, period)
    for row in range(MOTION_SIZE):
        for column in range(row + 1, MOTION_SIZE):
            upper = covariance[row][column]
            covariance[row][column] = covariance[column][row]
            covariance[column][row] = upper
        for column in range(MOTION_SIZE, SIZE):
            covariance[row][column] = covariance[column][row]
    for row in range(MOTION_SIZE):
        _transition(covariance[row], state.slopes, period)


def _transition(vector: Record, slopes: Record, period: float) -> None:
    slopes1 = slopes[0]
    slopes2 = slopes[1]
    change1 = 0.0
    change2 = 0.0
    for index in range(MOTION_SIZE, SIZE):
        value = vector[index]
        change1 += slopes1[index] * value
        change2 += slopes2[index] * value
    vector[POSITION] += period * (vector[VELOCITY] + 0.5 * period * change1)
    vector[POSITION + 1] += period * (vector[VELOCITY + 1] + 0.5 * period * change2)
    vector[VELOCITY] += period * change1
    vector[VELOCITY + 1] += period * change2


def disturb(state: Record, mobility: Symmetric, noise: Symmetric) -> None:
    """P += W N W for the velocities: random torques of covariance N change them through W."""
    w11, w12, w22 = mobility
    n11, n12, n22 = noise
    first = state.covariance[VELOCITY]
    second = state.covariance[VELOCITY + 1]
    first[VELOCITY] += w11 * w11 * n11 + 2.0 * w11 * w12 * n12 + w12 * w12 * n22
    second[VELOCITY + 1] += w12 * w12 * n11 + 2.0 * w12 * w22 * n12 + w22 * w22 * n22
    first[VELOCITY + 1] += w11 * w12 * n11 + (w11 * w22 + w12 * w12) * n12 + w12 * w22 * n22
    second[VELOCITY] = first[VELOCITY + 1]


def correct(state: Record, variances: tuple[Real, Real, Real, Real]) -> None:
    """Take in `state.reading`, whose noise has `variances`.

    The readings go in one by one, which needs no inverse, and P changes once for all four.
    An implausible one is put down to a jolt or a lost reading: it moves the motion, and hardly the
    parameters. And as long as those move far, the slopes were taken in the wrong place, and have
    taught less than it seems: part of each move is added back to P.
    """
    mean = state.mean
    covariance = state.covariance
    factors = state.factors
    change = state.slopes[0]  # of the mean
    for index in range(SIZE):
        change[index] = 0.0
    for channel in range(MOTION_SIZE):
        factor = factors[channel]
        entries = covariance[channel]
        for index in range(SIZE):
            factor[index] = entries[index]
        for earlier in range(channel):
            other = factors[earlier]
            overlap = other[channel]
            for index in range(SIZE):
                factor[index] -= overlap * other[index]
        error = state.reading[channel] - mean[channel]
        variance = abs(factor[channel]) + variances[channel]
        jolt = maximum(error * error / _PLAUSIBLE - variance, 0.0)
        factor[channel] += jolt
        covariance[channel][channel] += jolt
        scale = 1.0 / (variance + jolt) ** 0.5
        innovation = scale * error
        for index in range(SIZE):
            factor[index] *= scale
            step = innovation * factor[index]
            mean[index] += step
            change[index] += step
    for index in range(SIZE):
        change[index] *= _TEMPERING * (index >= MOTION_SIZE and not LOAD <= index < LOAD + 2)
    first = factors[0]
    second = factors[1]
    third = factors[2]
    fourth = factors[3]
    for row in range(SIZE):
        entries = covariance[row]
        weight1 = first[row]
        weight2 = second[row]
        weight3 = third[row]
        weight4 = fourth[row]
        moved = change[row]
        for column in range(row + 1):
            learned = (weight1 * first[column] + weight2 * second[column]) + (
                weight3 * third[column] + weight4 * fourth[column]
            )
            entry = entries[column] - learned + moved * change[column]
            entries[column] = covariance[column][row] = entry


def impose(state: Record, index: int, value: Real) -> None:
    """Give one variable `value`, and move the others with it as they are correlated."""
    change = value - state.mean[index]
    if is_skippable(change):
        return
    entries = state.covariance[index]
    scale = change / (abs(entries[index]) + 1e-30)
    for other in range(SIZE):
        state.mean[other] += scale * entries[other]


def doubt_payload(model: Record, state: Record, variance: Real) -> None:
    """Allow that the payload changed before the past period. A `variance` of 1 is the heaviest."""
    if is_skippable(variance):
        return
    # No doubt need be greater than the whole payload. Nor does it grow past a light forearm's own
    # inertia at once, or one odd reading would undo what is known of it.
    whole = model.payload[INERTIA2] * model.payload[INERTIA2] + 1e-30
    variance = variance * maximum(1.0 - state.covariance[INERTIA2][INERTIA2] / whole, 0.0)
    variance = variance * minimum(state.mean[INERTIA2] * state.mean[INERTIA2] / whole, 1.0)
    change = state.factors[0]
    for index in range(SIZE):
        change[index] = model.payload[index]
    _transition(change, state.slopes, model.period)
    covariance = state.covariance
    for row in range(MOMENT2 + 1):
        entries = covariance[row]
        scaled = variance * change[row]
        for column in range(row + 1):
            entry = entries[column] + scaled * change[column]
            entries[column] = covariance[column][row] = entry


def forget(model: Record, state: Record, share: Real) -> None:
    """Move the parameters `share` of the way back to the prior."""
    mean = state.mean
    covariance = state.covariance
    kept = 1.0 - 0.5 * share
    for row in range(MOTION_SIZE, SIZE):
        mean[row] += 0.5 * share * (model.prior[row] - mean[row])
        entries = covariance[row]
        prior = model.prior_covariance[row]
        for column in range(MOTION_SIZE, row + 1):
            entry = entries[column]
            entries[column] = covariance[column][row] = entry + share * (prior[column] - entry)
        for column in range(MOTION_SIZE):
            entries[column] = covariance[column][row] = entries[column] * kept
