"""A persistent estimate of the arm's motion, inertia, weight, friction and delay.

It is an extended Kalman filter on the equations of motion, which are linear in every parameter
but the delay. Call `estimate` with each reading, and `delay_line.remember` with each command.
"""

from sim2arm.arm.dynamics import Real, mass_matrix
from sim2arm.control.adaptation.estimation import kalman
from sim2arm.control.adaptation.estimation.delay_line import linearized_command
from sim2arm.control.adaptation.estimation.equations import (
    dry_friction,
    estimated_body,
    holding_command,
    motion_of,
    moving_command,
    solve,
    sticking,
    torque_slopes,
)
from sim2arm.control.adaptation.estimation.prediction import predict
from sim2arm.control.adaptation.records import (
    ABSURD,
    DAMPING,
    DELAY,
    FRICTION,
    GAIN_RATIO,
    INERTIA1,
    INERTIA2,
    LOAD,
    MOMENT2,
    MOTION_SIZE,
    POSITION,
    SIZE,
    VELOCITY,
    Record,
)
from sim2arm.control.adaptation.scalars import (
    between,
    is_skippable,
    maximum,
    minimum,
    square,
)

_MEMORY = 300.0  # s in which what is not seen again is forgotten
_SURPRISING = 30.0  # a misfit that noise alone seldom gives
_SURPRISE_DOUBT = 0.1  # of the heaviest payload's square, for a very surprising reading
_MOST_ERROR = 4.0  # deviations of one reading that count toward its bias and its noise
_BIAS_RATE = 0.2  # of the errors' running mean
_BIAS_WEIGHT = 12.0  # of its square in a surprise: a light payload shows only over a few readings
_BIASED = 1.8  # its square over both velocities, which noise alone gives in one of 3,000 readings
_RELEARNING = 0.1  # of the estimate that is forgotten in each period with twice that bias
_USUAL_ROUGHNESS = 2.5  # variances, beyond which the noise is taken to be greater
_NOISE_RATE = 0.05
_NOISE_DECAY = 0.02
_TORQUE_ERROR = 0.015  # of the torque that accelerates the arm
_JITTER = 0.1  # periods by which a reading may be early or late
_CLEAR_MOTION = 40.0  # a velocity error's square, in variances, that is no longer noise
_CLEAR_SPEED = 2.0  # a speed's square, in creep speeds, that is no longer rest
_CLEAR_PUSH = 0.015  # the same for a torque, in torque scales


def estimate(model: Record, state: Record) -> None:
    """Take in `state.reading`, and predict the arm to when the next command takes effect."""
    for channel in range(MOTION_SIZE):
        state.reading[channel] = between(state.reading[channel], -ABSURD, ABSURD)
    _begin_if_new(model, state)
    noise = (
        _noise(model, state, 0),
        _noise(model, state, 1),
    )
    acceleration1, acceleration2 = _advance(model, state, noise[0][1], noise[1][1])
    jitter = _JITTER * model.period
    variances = (
        noise[0][0],
        noise[1][0],
        noise[0][1] + square(jitter * acceleration1),
        noise[1][1] + square(jitter * acceleration2),
    )
    misfit = 0.0
    for channel in range(MOTION_SIZE):
        misfit += _judge_reading(state, channel, variances[channel])
        misfit += _BIAS_WEIGHT * square(state.mean_error[channel])
    # A payload comes or goes at once. Unless that is allowed for first, other parameters take it.
    surprise = square(between(misfit / _SURPRISING - 1.0, 0.0, 1.0))
    kalman.doubt_payload(model, state, model.payload_drift + _SURPRISE_DOUBT * surprise)
    kalman.correct(state, variances)
    # Errors that keep their sign mean that the estimate has gone astray.
    bias = square(state.mean_error[VELOCITY]) + square(state.mean_error[VELOCITY + 1])
    astray = between(bias / _BIASED - 1.0, 0.0, 1.0)
    kalman.forget(model, state, model.period / _MEMORY + _RELEARNING * astray)
    state.age += 1.0
    _keep_physical(model, state)
    predict(model, state, acceleration1, acceleration2)


def _noise(model: Record, state: Record, joint: int) -> tuple[Real, Real]:
    """The variances of a joint's position and velocity readings. Flex counts as noise."""
    push = state.commands[joint][0] - state.commands[joint][model.commands - 1]
    twist = model.wind_up[joint] * state.commands[joint][0]
    return (
        model.position_variance[joint] + state.extra_noise[POSITION + joint] + square(twist),
        model.velocity_variance[joint]
        + state.extra_noise[VELOCITY + joint]
        + square(model.ringing[joint] * push),
    )


def _judge_reading(state: Record, channel: int, noise: Real) -> Real:
    """Returns its squared error, in variances, and keeps the bias and the noise of such errors.

    Real sensors may be noisier than the ranges say, and that must not pass for motion. Noise shows
    in the difference of two errors in a row, where a wrong estimate does not.
    """
    deviation = (abs(state.covariance[channel][channel]) + noise) ** 0.5
    error = (state.reading[channel] - state.mean[channel]) / deviation
    bounded = between(error, -_MOST_ERROR, _MOST_ERROR)
    roughness = 0.5 * square(bounded - state.last_error[channel])
    state.last_error[channel] = bounded
    state.mean_error[channel] += _BIAS_RATE * (bounded - state.mean_error[channel])
    extra = (1.0 - _NOISE_DECAY) * state.extra_noise[channel]
    extra += _NOISE_RATE * noise * maximum(roughness - _USUAL_ROUGHNESS, 0.0)
    state.extra_noise[channel] = minimum(extra, ABSURD)
    return error * error


def _begin_if_new(model: Record, state: Record) -> None:
    """A new state is all zeros, so adding starts it. Until now, the motors held the arm up."""
    is_new = 1.0 - minimum(state.age, 1.0)
    if is_skippable(is_new):
        return
    reading = state.reading
    motion = motion_of(reading[0], reading[1], 0.0, 0.0)
    holding = holding_command(model, model.prior, estimated_body(model, model.prior), motion)
    for row in range(MOTION_SIZE, SIZE):
        state.mean[row] += is_new * model.prior[row]
        for column in range(MOTION_SIZE, SIZE):
            state.covariance[row][column] += is_new * model.prior_covariance[row][column]
    for joint in range(2):
        velocity = reading[VELOCITY + joint]
        state.mean[POSITION + joint] += is_new * (reading[joint] - model.period * velocity)
        state.mean[VELOCITY + joint] += is_new * velocity
        state.covariance[POSITION + joint][POSITION + joint] += is_new
        state.covariance[VELOCITY + joint][VELOCITY + joint] += is_new
        for age in range(model.commands):
            state.commands[joint][age] += is_new * holding[joint]


def _advance(model: Record, state: Record, variance1: Real, variance2: Real) -> tuple[Real, Real]:
    """Move the mean and the covariance on by the past period, and return its accelerations.

    The variances are those of the velocity readings.
    """
    mean = state.mean
    period = model.period
    reading = state.reading
    halfway = motion_of(
        mean[POSITION] + 0.5 * period * mean[VELOCITY],
        mean[POSITION + 1] + 0.5 * period * mean[VELOCITY + 1],
        0.5 * (mean[VELOCITY] + reading[VELOCITY]),
        0.5 * (mean[VELOCITY + 1] + reading[VELOCITY + 1]),
    )
    acting = linearized_command(model, state)
    command1 = acting.command1
    command2 = acting.command2
    body = estimated_body(model, mean)
    m11, m12, m22 = mass_matrix(body, halfway.sin2, halfway.cos2)
    holding1, holding2 = holding_command(model, mean, body, halfway)
    moving1, moving2 = moving_command(mean, body, halfway)
    dry1, dry2 = dry_friction(model, mean, halfway, command1, command2)
    net1 = command1 - holding1 - moving1 - dry1
    net2 = mean[GAIN_RATIO] * command2 - holding2 - moving2 - dry2
    acceleration1, acceleration2 = solve(m11, m12, m22, net1, net2)

    # At the true acceleration the filter is linear. But in the measured one, noise would pass for
    # motion without torque, and shrink the inertia. So it counts only where it is clearly motion,
    # and then by half, as the delay may be what was wrong.
    error1 = reading[VELOCITY] - mean[VELOCITY] - period * acceleration1
    error2 = reading[VELOCITY + 1] - mean[VELOCITY + 1] - period * acceleration2
    misfit = error1 * error1 / variance1 + error2 * error2 / variance2
    trust = 0.5 * _switch(misfit / _CLEAR_MOTION) / period
    likely1 = acceleration1 + trust * error1
    likely2 = acceleration2 + trust * error2

    # At rest there is only noise and stiction to learn from, which would mislead it in a minute.
    activity = (square(halfway.velocity1) + square(halfway.velocity2)) / square(model.creep_speed)
    push = square((state.commands[0][0] - holding1) / model.torque_scale[0])
    push += square((mean[GAIN_RATIO] * state.commands[1][0] - holding2) / model.torque_scale[1])
    push += square(net1 / model.torque_scale[0]) + square(net2 / model.torque_scale[1])
    is_moving = _switch(activity / _CLEAR_SPEED + push / _CLEAR_PUSH + misfit / _CLEAR_MOTION)
    slopes = state.slopes
    torque_slopes(model, slopes, halfway, is_moving * likely1, is_moving * likely2)
    slopes[1][GAIN_RATIO] = is_moving * command2
    slopes[0][DELAY] = is_moving * acting.slope1
    slopes[1][DELAY] = is_moving * mean[GAIN_RATIO] * acting.slope2
    for joint in range(2):
        slopes[joint][DAMPING + joint] *= is_moving
        slopes[joint][FRICTION + joint] *= is_moving
    w11, w12 = solve(m11, m12, m22, 1.0, 0.0)
    _, w22 = solve(m11, m12, m22, 0.0, 1.0)
    for index in range(MOTION_SIZE, SIZE):
        first = slopes[0][index]
        second = slopes[1][index]
        slopes[0][index] = w11 * first + w12 * second
        slopes[1][index] = w12 * first + w22 * second
    kalman.propagate(state, period)

    # Commands from before the start are a guess.
    guessed = between(mean[DELAY] / period + 1.5 - state.age, 0.0, 1.0)
    noise1 = model.torque_variance[0] + square(_TORQUE_ERROR * net1) + square(guessed * holding1)
    noise2 = model.torque_variance[1] + square(_TORQUE_ERROR * net2) + square(guessed * holding2)
    noise1 += acting.variance1 + square(sticking(model, mean, 0, halfway.velocity1, command1))
    noise2 += acting.variance2 + square(sticking(model, mean, 1, halfway.velocity2, command2))
    mobility = period * w11, period * w12, period * w22
    kalman.disturb(state, mobility, (noise1, acting.covariance, noise2))
    _move(model, state, 0, acceleration1, likely1)
    _move(model, state, 1, acceleration2, likely2)
    return likely1, likely2


def _move(model: Record, state: Record, joint: int, acceleration: Real, likely: Real) -> None:
    mean = state.mean
    period = model.period
    position = POSITION + joint
    mean[position] += period * (mean[VELOCITY + joint] + 0.5 * period * acceleration)
    mean[VELOCITY + joint] += period * acceleration
    # A late reading moves the position alone, and says nothing about the parameters.
    slip = _JITTER * period * (abs(mean[VELOCITY + joint]) + period * abs(likely))
    state.covariance[position][position] += slip * slip
    state.covariance[LOAD + joint][LOAD + joint] += model.load_variance[joint]


def _keep_physical(model: Record, state: Record) -> None:
    """Within wide bounds, and with a mass matrix that is positive definite in every pose."""
    mean = state.mean
    for index in (INERTIA1, INERTIA2, GAIN_RATIO, DELAY):
        kalman.impose(state, index, between(mean[index], model.lowest[index], model.highest[index]))
    for index in range(SIZE):
        mean[index] = between(mean[index], model.lowest[index], model.highest[index])
    coupling = square(model.length[0]) * (square(mean[MOMENT2]) + square(model.side_moment[1]))
    mean[INERTIA1] = maximum(mean[INERTIA1], coupling / (model.greatest_coupling * mean[INERTIA2]))


def _switch(ratio: Real) -> Real:
    """Near 0 below a ratio of 1, and near 1 above it."""
    fourth = square(square(minimum(ratio, 100.0)))
    return fourth / (1.0 + fourth)
