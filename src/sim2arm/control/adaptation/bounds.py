"""What the limits allow of the joints' accelerations, for the arm as it is estimated."""

from typing import NamedTuple

from sim2arm.arm.dynamics import Real, coriolis_torque, gravity_torque, mass_matrix
from sim2arm.control.adaptation.estimation.equations import estimated_body, motion_of, solve
from sim2arm.control.adaptation.records import (
    DELAY,
    GAIN_RATIO,
    INERTIA1,
    INERTIA2,
    MOMENT2,
    POSITION,
    ROTOR2,
    VELOCITY,
    Record,
)
from sim2arm.control.adaptation.scalars import between, maximum, minimum, sin_cos

SKEWED = 0.25  # the doubt from which a light arm's extra acceleration outgrows a heavy one's lack
_BRAKING = 0.75  # of the deceleration that the motors allow
_HORIZON_PERIODS = 1.25  # in these periods and delays together, a bound on speed is met
_HORIZON_DELAYS = 0.65
_CAUTION = 2.0  # speeds are divided by 1 + this times the doubt
_FOLDING_TIME = 0.25  # s for which the elbow is taken to go on, when the shoulder plans to stop
_RETREAT_SPEED = 0.5  # rad/s, of the way back from inside a margin
_SWERVE = 0.4  # forearms by which a stop's way may bend, for each rad that the joints turn in it
# The guard's brake, with a little to spare: its onset and its time constant beyond the delay, and
# its least time constant, in s.
_BRAKE_ONSET = 0.017
_BRAKE_LAG = 0.012
_QUICKEST_BRAKE = 0.045
_FORECAST_CAUTION = 16.0  # as `_CAUTION`, for the torques that the guard's forecast allows
# The guard's forecast is only imitated here, so its slow joint and its torques count for more.
_SLOWNESS_RESERVE = 1.3
_FORECAST_RESERVE = 1.5
_LEAST_WEIGHT = 0.02  # keeps the weight finite where point masses fold onto the first axis
_CORIOLIS_CREDIT = 0.7  # as the arm slows, that force fades before the torque against it does
_SPEED_SPARE = 0.3  # of the allowed speed
_STOP_SPARE = 0.13  # of the speed allowed toward the nearer stop
_SPEED_USED = 0.7  # of the present speed, which is not to spare
_LEAST_ROOM = 0.05  # rad
_DRAG = 3.0  # a reserve on that drag
_DRAG_ROOM = 0.02  # rad of the margin that the drag may use
_ROOM_GROWTH = 3.0  # 1/rad: further from a stop, there is the time to correct an error
_OVERSPEED = 1.02  # times the allowed speed
_LONG_DELAY = 0.8  # of the longest that can be estimated
_TINY = 1e-12


class Bound(NamedTuple):
    """low <= slope . the joints' accelerations <= high."""

    slope1: Real
    slope2: Real
    low: Real
    high: Real


class Forecast(NamedTuple):
    """How far the guard expects a joint to turn before it rests: travel + effect . torques."""

    travel: Real
    effect1: Real
    effect2: Real


def momentum(state: Record, joint: int) -> Real:
    """What a joint's motor has to take away to stop the arm, in N m s."""
    return state.mass[joint][0] * state.velocity[0] + state.mass[joint][1] * state.velocity[1]


def prepare(limits: Record, state: Record) -> None:
    """Work out the times in `state` that all the bounds of a period share."""
    delay = state.mean[DELAY] + 2.0 * abs(state.covariance[DELAY][DELAY]) ** 0.5
    state.longest_delay = delay
    # The brake's gain suits the joint that is lightest beside the URDF's, so the other is slow.
    # Preflight may have weighed the shoulder with the arm folded or straight.
    folded, elbow = _weights(limits, state, -1.0)
    straight, _ = _weights(limits, state, 1.0)
    ratios = maximum(folded, straight) / elbow, elbow / minimum(folded, straight)
    for joint in range(2):
        slowness = 1.0 + _SLOWNESS_RESERVE * maximum(ratios[joint] - 1.0, 0.0)
        state.brake_time[joint] = slowness * maximum(delay + _BRAKE_LAG, _QUICKEST_BRAKE)
        # The last approach to a limit is exponential, and slower than the guard's brake.
        brake = 1.5 * _BRAKE_ONSET + 0.5 * delay + state.brake_time[joint]
        state.approach_time[joint] = brake * (1.0 + 1.5 * _CAUTION * state.doubt)


def gain_error(state: Record) -> Real:
    """By how much one motor's gain over the other's may be wrong, as a share."""
    return 2.0 * abs(state.covariance[GAIN_RATIO][GAIN_RATIO]) ** 0.5 / state.mean[GAIN_RATIO]


def determinant(state: Record) -> Real:
    """Of `state.mass`."""
    return state.mass[0][0] * state.mass[1][1] - state.mass[0][1] * state.mass[1][0]


def horizon_of(model: Record, state: Record) -> Real:
    """The time in s in which a bound on speed is met."""
    return _HORIZON_PERIODS * model.period + _HORIZON_DELAYS * state.longest_delay


def shoulder_torques(model: Record, limits: Record, state: Record) -> tuple[Real, Real]:
    """The least and the greatest command for motor 1.

    Only it can take away the arm's momentum about the first axis, so that has a bound of its own.
    The same momentum carries a folded arm further and faster.
    """
    body = estimated_body(model, state.mean)
    folding = between(_FOLDING_TIME * state.velocity[1], -3.0, 3.0)
    inertia = state.mass[0][0]
    for share in (0.5, 1.0):
        sin, cos = sin_cos(state.position[1] + share * folding)
        inertia = minimum(inertia, mass_matrix(body, sin, cos)[0])
    horizon = horizon_of(model, state)
    speed = momentum(state, 0) / inertia
    ahead = state.position[0] + horizon * speed
    braking = _BRAKING * limits.braking_torque[0] / inertia
    approach_time = state.approach_time[0]
    upward = maximum(_safe_speed(_upper(limits, state, 0) - ahead, braking, approach_time), 0.0)
    downward = maximum(_safe_speed(ahead - _lower(limits, state, 0), braking, approach_time), 0.0)
    # For its speed alone it is not braked: that would whip the elbow.
    upward = minimum(upward, maximum(limits.speed[0], speed))
    downward = minimum(downward, maximum(limits.speed[0], -speed))
    most = limits.torque[0]
    return (
        between(state.holding[0] - inertia * (downward + speed) / horizon, -most, most),
        between(state.holding[0] + inertia * (upward - speed) / horizon, -most, most),
    )


def joint_bound(model: Record, limits: Record, state: Record, joint: int) -> Bound:
    """A joint keeps to its speed, and nears a stop only as fast as it can still brake."""
    effort = maximum(
        abs(state.mass[0][joint]) / limits.braking_torque[0],
        abs(state.mass[1][joint]) / limits.braking_torque[1],
    )
    braking = _BRAKING / effort
    horizon = horizon_of(model, state)
    speed = state.velocity[joint]
    ahead = state.position[joint] + horizon * speed
    top = limits.speed[joint] / (1.0 + _CAUTION * state.doubt * minimum(state.doubt / SKEWED, 1.0))
    coupling = abs(model.length[0] * state.mean[MOMENT2]) + _TINY
    if joint == 0:
        top = minimum(top, (limits.centrifugal_torque / coupling) ** 0.5)
    else:
        top = minimum(top, _swing_speed(model, limits, state, coupling))
    approach_time = state.approach_time[joint]
    upward = _safe_speed(_upper(limits, state, joint) - ahead, braking, approach_time)
    downward = _safe_speed(ahead - _lower(limits, state, joint), braking, approach_time)
    return Bound(
        1.0 - joint,
        1.0 * joint,
        (-between(downward, -_RETREAT_SPEED, top) - speed) / horizon,
        (between(upward, -_RETREAT_SPEED, top) - speed) / horizon,
    )


def overspeed_bound(model: Record, limits: Record, state: Record, joint: int) -> Bound:
    """A joint stays under its speed limit even if the delay is much longer than it seems."""
    mass = state.mass
    other = 1 - joint
    own = 0.5 * (state.commands[joint][0] + state.commands[joint][1]) - state.bias[joint]
    across = 0.5 * (state.commands[other][0] + state.commands[other][1]) - state.bias[other]
    acceleration = (mass[other][other] * own - mass[joint][other] * across) / determinant(state)
    unseen = maximum(_LONG_DELAY * model.highest[DELAY] - state.mean[DELAY], 0.0)
    speed = state.velocity[joint] + unseen * acceleration
    top = _OVERSPEED * limits.speed[joint]
    horizon = horizon_of(model, state) + 0.5 * unseen
    return Bound(1.0 - joint, 1.0 * joint, (-top - speed) / horizon, (top - speed) / horizon)


def speed_to_spare(limits: Record, state: Record, joint: int) -> Real:
    """How wrong a joint's predicted speed may be without harm, in rad/s."""
    room = _room(limits, state, joint)
    room += _LEAST_ROOM + _ROOM_GROWTH * room * room
    by_stops = _STOP_SPARE * room / state.approach_time[joint]
    used = minimum(abs(state.velocity[joint]), limits.speed[joint])
    return minimum(_SPEED_SPARE * (limits.speed[joint] - _SPEED_USED * used), by_stops)


def wall_bound(model: Record, limits: Record, state: Record, axis: int, share: float) -> Bound:
    """After `share` of its way to rest, the tip is between the walls across `axis`."""
    speed1 = state.velocity[0]
    speed2 = state.velocity[1]
    stopping_time = maximum(
        abs(momentum(state, 0)) / limits.braking_torque[0],
        abs(momentum(state, 1)) / limits.braking_torque[1],
    )
    approach_time = maximum(state.approach_time[0], state.approach_time[1])
    lead = share * (approach_time + 0.5 * stopping_time / _BRAKING)
    pose = state.position[0] + lead * speed1, state.position[1] + lead * speed2
    first, second, slope1, slope2 = _tip(model, limits, axis, pose)
    value = limits.origin[axis] + first + second
    horizon = maximum(lead, horizon_of(model, state))
    turning = speed1 + model.elbow_sign * speed2
    rate = slope1 * speed1 + slope2 * speed2
    rate -= (horizon - lead) * (first * speed1 * speed1 + second * turning * turning)
    margin = lead * _SWERVE * model.length[1] * (abs(speed1) + abs(speed2)) - state.slack[2]
    retreat = -_RETREAT_SPEED * model.length[0]
    upward = maximum((limits.upper_wall[axis] - margin - value) / approach_time, retreat)
    downward = maximum((value - margin - limits.lower_wall[axis]) / approach_time, retreat)
    return Bound(slope1, slope2, (-downward - rate) / horizon, (upward - rate) / horizon)


def guard_forecasts(model: Record, limits: Record, state: Record) -> tuple[Forecast, Forecast]:
    """For each joint. The guard takes a torque to act until its brake does, on the URDF's arm."""
    mean = state.mean
    motion = motion_of(mean[POSITION], mean[POSITION + 1], mean[VELOCITY], mean[VELOCITY + 1])
    body = estimated_body(model, limits.nominal)
    m11, m12, m22 = mass_matrix(body, motion.sin2, motion.cos2)
    loads = gravity_torque(body, motion.sin1, motion.cos1, motion.sin2, motion.cos2)
    coriolis = coriolis_torque(body, motion.sin2, motion.cos2, motion.velocity1, motion.velocity2)
    weight1, weight2 = _weights(limits, state)
    weight1 = minimum(weight1, state.mass[0][0] / m11)  # preflight may have run in any pose
    shared = (weight1 * weight2) ** 0.5
    m11 *= weight1
    m12 *= shared
    m22 *= weight2
    credit = _CORIOLIS_CREDIT * shared
    drift = solve(m11, m12, m22, loads[0] + credit * coriolis[0], loads[1] + credit * coriolis[1])
    by_motor1 = solve(m11, m12, m22, 1.0, 0.0)
    by_motor2 = solve(m11, m12, m22, 0.0, 1.0)
    return (
        _forecast(model, state, 0, (drift[0], by_motor1[0], by_motor2[0])),
        _forecast(model, state, 1, (drift[1], by_motor1[1], by_motor2[1])),
    )


def forecast_joint_bound(limits: Record, state: Record, joint: int, forecast: Forecast) -> Bound:
    """The guard does not see the joint run into a stop."""
    position = state.mean[POSITION + joint]
    return _torque_bound(
        state,
        forecast,
        _lower(limits, state, joint) - position,
        _upper(limits, state, joint) - position,
    )


def forecast_wall_bound(
    model: Record, limits: Record, state: Record, axis: int, joints: tuple[Forecast, Forecast]
) -> Bound:
    """The guard does not see the tip run into the walls across `axis`."""
    shoulder, elbow = joints
    # The tip is taken as linear in the turns, around those of an arm that keeps its speed.
    turn1 = shoulder.travel + shoulder.effect1 * state.bias[0] + shoulder.effect2 * state.bias[1]
    turn2 = elbow.travel + elbow.effect1 * state.bias[0] + elbow.effect2 * state.bias[1]
    pose = state.mean[POSITION] + turn1, state.mean[POSITION + 1] + turn2
    first, second, slope1, slope2 = _tip(model, limits, axis, pose)
    value = limits.origin[axis] + first + second - slope1 * turn1 - slope2 * turn2
    tip = Forecast(
        slope1 * shoulder.travel + slope2 * elbow.travel,
        slope1 * shoulder.effect1 + slope2 * elbow.effect1,
        slope1 * shoulder.effect2 + slope2 * elbow.effect2,
    )
    least = limits.lower_wall[axis] - state.slack[2] - value
    most = limits.upper_wall[axis] + state.slack[2] - value
    return _torque_bound(state, tip, least, most)


def _forecast(
    model: Record, state: Record, joint: int, slopes: tuple[Real, Real, Real]
) -> Forecast:
    """`slopes` are the deceleration without torque, and the acceleration by each motor's."""
    onset = maximum(state.longest_delay + _BRAKE_ONSET, 1.6 * model.period)  # or it would ring
    tail = state.brake_time[joint]
    caution = _FORECAST_RESERVE + _FORECAST_CAUTION * minimum(state.doubt, 0.5)
    lever = caution * onset * (0.5 * onset + tail)
    coasting = 1.1 * state.mean[VELOCITY + joint] * (onset + tail + model.period)
    return Forecast(coasting - lever * slopes[0], lever * slopes[1], lever * slopes[2])


def _torque_bound(state: Record, forecast: Forecast, least: Real, most: Real) -> Bound:
    """The forecast's travel is from `least` to `most`. No travel at all is always allowed."""
    mass = state.mass
    unaccelerated = forecast.effect1 * state.bias[0] + forecast.effect2 * state.bias[1]
    return Bound(
        forecast.effect1 * mass[0][0] + forecast.effect2 * mass[1][0],
        forecast.effect1 * mass[0][1] + forecast.effect2 * mass[1][1],
        minimum(least, 0.0) - forecast.travel - unaccelerated,
        maximum(most, 0.0) - forecast.travel - unaccelerated,
    )


def _tip(
    model: Record, limits: Record, axis: int, pose: tuple[Real, Real]
) -> tuple[Real, Real, Real, Real]:
    """Each link's extent along `axis` in m, and the tip's slope there by each joint's angle."""
    sin1, cos1 = sin_cos(pose[0])
    sin2, cos2 = sin_cos(pose[0] + model.elbow_sign * pose[1] + model.elbow_zero)
    along = limits.axes[axis][0]
    across = limits.axes[axis][1]
    forearm = model.length[1] * (across * cos2 - along * sin2)
    return (
        model.length[0] * (along * cos1 + across * sin1),
        model.length[1] * (along * cos2 + across * sin2),
        model.length[0] * (across * cos1 - along * sin1) + forearm,
        model.elbow_sign * forearm,
    )


def _swing_speed(model: Record, limits: Record, state: Record, coupling: Real) -> Real:
    """The elbow's speed at which a stop would drag the shoulder through the room that it has.

    The Coriolis force drags it, and so does a brake that misjudges one motor beside the other.
    """
    time = state.approach_time[0]
    room = _room(limits, state, 0)
    room += _DRAG_ROOM + _ROOM_GROWTH * room * room
    weight1, weight2 = _weights(limits, state)
    imbalance = abs(1.0 - (weight1 / weight2) ** 0.5) + gain_error(state)
    m11, m12, m22 = mass_matrix(  # the stop may pass the straight elbow, where it is worst
        estimated_body(model, state.mean), -model.elbow_sign * model.elbow_sin, model.elbow_cos
    )
    crosstalk = imbalance * abs(m12) * m22 / (m11 * m22 - m12 * m12)
    by_coriolis = (room * state.mass[0][0] / (_DRAG * coupling)) ** 0.5
    return minimum(by_coriolis, room / (crosstalk + _TINY)) / time


def _lower(limits: Record, state: Record, joint: int) -> Real:
    return limits.lower[joint] - state.slack[joint]


def _upper(limits: Record, state: Record, joint: int) -> Real:
    return limits.upper[joint] + state.slack[joint]


def _room(limits: Record, state: Record, joint: int) -> Real:
    """To the nearer of a joint's margins, in rad."""
    position = state.position[joint]
    return maximum(
        minimum(_upper(limits, state, joint) - position, position - _lower(limits, state, joint)),
        0.0,
    )


def _safe_speed(distance: Real, braking: Real, approach_time: Real) -> Real:
    """sqrt(2 braking distance) far away, and proportional to the distance close by and beyond."""
    knee = braking * approach_time
    root = (2.0 * braking * maximum(distance, 0.0) + knee * knee) ** 0.5
    return 2.0 * braking * distance / (root + knee)


def _weights(limits: Record, state: Record, cosine: float = 0.0) -> tuple[Real, Real]:
    """Each joint's effective inertia over the URDF's, at this cosine of the elbow's bend."""
    mean = state.mean
    nominal = limits.nominal
    lever = 2.0 * cosine * limits.length1
    shoulder = mean[INERTIA1] + mean[INERTIA2] + lever * mean[MOMENT2]
    usual = nominal[INERTIA1] + nominal[INERTIA2]
    return (
        (shoulder + _LEAST_WEIGHT * usual)
        / (usual + lever * nominal[MOMENT2] + _LEAST_WEIGHT * usual),
        (mean[INERTIA2] + mean[ROTOR2]) / (nominal[INERTIA2] + nominal[ROTOR2]) / mean[GAIN_RATIO],
    )
