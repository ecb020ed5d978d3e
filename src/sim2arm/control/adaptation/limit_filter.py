"""The limit filter: the nearest command that keeps speed, position and the workspace clear.

Each of the conditions in `bounds` is linear in the command, so they are met one after another.
"""

from sim2arm.arm.dynamics import Real
from sim2arm.control.adaptation import bounds
from sim2arm.control.adaptation.bounds import Bound
from sim2arm.control.adaptation.estimation.delay_line import ringing
from sim2arm.control.adaptation.records import Record
from sim2arm.control.adaptation.scalars import between, is_skippable, maximum, minimum

_BLIND_PERIODS = 2.0  # beyond the delay, until the estimate has taken in what a torque did
_WEIGHING = 2.0  # such blind times after the start, by which the weight is known
_LEAST_SPARE = 0.2  # of the speed to spare, which a controller may use even then
_UNCANCELLED = 0.33  # of each motor's effect on a joint that is taken to be left over
_WAY = (1.0, 0.4, 0.0)  # shares of the tip's curved way to rest at which it must be inside
_PER_AXIS = len(_WAY) + 1  # bounds, with the one for the guard's forecast
_SLIGHT = 0.1  # of what each motor's part of the brake does to an acceleration
_BRISK = 4.0  # recent reversals that a brisk move may have
_CALMING = 0.6  # of the last command that is kept while the commands ring
_TINY = 1e-24


def limit(model: Record, limits: Record, state: Record) -> None:
    """Change `state.torque` as little as the limits need."""
    bounds.prepare(limits, state)
    _allow(limits, state, bounds.shoulder_torques(model, limits, state))
    _hold_back(model, limits, state)
    forecasts = bounds.guard_forecasts(model, limits, state)
    walls = _PER_AXIS * limits.wall_axes
    for axis in range(limits.wall_axes):
        for point in range(len(_WAY)):
            bound = bounds.wall_bound(model, limits, state, axis, _WAY[point])
            _store(state, _PER_AXIS * axis + point, bound)
        bound = bounds.forecast_wall_bound(model, limits, state, axis, forecasts)
        _store(state, _PER_AXIS * axis + len(_WAY), bound)
    for joint in range(2):
        bound = bounds.forecast_joint_bound(limits, state, joint, forecasts[joint])
        _store(state, walls + joint, bound)
        _store(state, walls + 2 + joint, bounds.joint_bound(model, limits, state, joint))

    for slot in range(walls):
        _enforce(state, _stored(state, slot))
    for _ in range(2):  # one joint's correction may undo the other's, once a motor saturates
        change = 0.0
        for slot in range(walls, walls + 4):
            change += _enforce(state, _stored(state, slot))
        if is_skippable(change):
            break
    # In a corner, sliding along one limit leads into another. Braking suits them all.
    for slot in range(walls + 2):
        _brake_for(model, limits, state, _stored(state, slot))

    # Two limits may take turns. The mean of their torques nearly suits both.
    calming = _CALMING * ringing(state, _BRISK)
    for joint in range(2):
        state.torque[joint] += calming * (state.commands[joint][0] - state.torque[joint])
    _slow_shoulder(state)

    # There is torque to spare for a stop, but no time to spare for a speed.
    _allow(limits, state, (-limits.torque[0], limits.torque[0]))
    for joint in range(2):
        _enforce(state, bounds.overspeed_bound(model, limits, state, joint))


def _hold_back(model: Record, limits: Record, state: Record) -> None:
    """Use less torque while the inertia is in doubt, for the arm may be far lighter.

    At first its weight is a guess too. What that may cost of the speed to spare is set aside.
    """
    net1 = between(state.torque[0], -limits.torque[0], limits.torque[0]) - state.holding[0]
    net2 = between(state.torque[1], -limits.torque[1], limits.torque[1]) - state.holding[1]
    blind_time = state.longest_delay + _BLIND_PERIODS * model.period
    unweighed = between(_WEIGHING - state.age * model.period / blind_time, 0.0, 1.0)
    share = 1.0
    for joint in range(2):
        spare = bounds.speed_to_spare(limits, state, joint) / blind_time
        by_weight = 0.0
        if not is_skippable(unweighed):
            holding = state.holding
            by_weight = _acceleration_error(limits, state, joint, holding[0], holding[1])
        left = maximum(spare - unweighed * by_weight, _LEAST_SPARE * spare)
        by_net = _acceleration_error(limits, state, joint, net1, net2)
        share = minimum(share, left / (by_net + _TINY))
    state.torque[0] = state.holding[0] + share * net1
    state.torque[1] = state.holding[1] + share * net2
    _slow_shoulder(state)


def _acceleration_error(
    limits: Record, state: Record, joint: int, torque1: Real, torque2: Real
) -> Real:
    """How wrong the estimate may be about what these torques do to a joint, in rad/s^2."""
    mass = state.mass
    determinant = bounds.determinant(state)
    by_motor1 = (-mass[1][0] if joint else mass[1][1]) * torque1 / determinant
    by_motor2 = (mass[0][0] if joint else -mass[0][1]) * torque2 / determinant
    # Where the motors' effects cancel, they may not quite on the true arm.
    size = abs(by_motor1 + by_motor2) + _UNCANCELLED * (abs(by_motor1) + abs(by_motor2))
    skew = state.doubt / bounds.SKEWED
    inertia_error = maximum(state.doubt * (1.0 + skew * skew), limits.least_doubt)
    return inertia_error * size + bounds.gain_error(state) * abs(by_motor2)


def _slow_shoulder(state: Record) -> None:
    """Keep motor 1 to what is allowed. Motor 2 follows, or the change would whip the elbow."""
    allowed = state.allowed[0]
    change = between(state.torque[0], allowed[0], allowed[1]) - state.torque[0]
    state.torque[1] += change * state.mass[1][0] / state.mass[0][0]
    _clip(state)


def _enforce(state: Record, bound: Bound) -> Real:
    """Bring the torque within `bound`, and return by how much it was not."""
    effect1, effect2, missing = _shortfall(state, bound)
    if is_skippable(missing):
        return 0.0
    mass = state.mass
    aim = effect1 * state.torque[0] + effect2 * state.torque[1] + missing
    # First so that nothing else accelerates otherwise; what a saturated motor then leaves undone,
    # as a wall would push; and at last with either motor.
    along1 = mass[0][0] * bound.slope1 + mass[0][1] * bound.slope2
    along2 = mass[1][0] * bound.slope1 + mass[1][1] * bound.slope2
    _push(state, effect1, effect2, aim, along1, along2)
    _push(state, effect1, effect2, aim, bound.slope1, bound.slope2)
    _push(state, effect1, effect2, aim, 1.0, 0.0)
    _push(state, effect1, effect2, aim, 0.0, 1.0)
    return abs(missing)


def _brake_for(model: Record, limits: Record, state: Record, bound: Bound) -> None:
    """Move the torque toward the brake's, as far as `bound` needs."""
    effect1, effect2, missing = _shortfall(state, bound)
    if is_skippable(missing):
        return
    torque = state.torque
    horizon = bounds.horizon_of(model, state)
    slowing1 = bounds.momentum(state, 0) / horizon
    slowing2 = bounds.momentum(state, 1) / horizon
    excess = maximum(abs(slowing1) / limits.torque[0], abs(slowing2) / limits.torque[1])
    way1 = state.bias[0] - slowing1 / maximum(excess, 1.0) - torque[0]
    way2 = state.bias[1] - slowing2 / maximum(excess, 1.0) - torque[1]
    # Where braking hardly helps, a slight shortfall must not switch the whole brake on and off.
    slope = effect1 * way1 + effect2 * way2
    slight = _SLIGHT * (abs(effect1 * way1) + abs(effect2 * way2))
    share = between(missing * slope / (slope * slope + slight * slight + _TINY), 0.0, 1.0)
    torque[0] += share * way1
    torque[1] += share * way2
    _clip(state)


def _shortfall(state: Record, bound: Bound) -> tuple[Real, Real, Real]:
    """The bounded acceleration's slope by each torque, and by how much it has to grow."""
    mass = state.mass
    determinant = bounds.determinant(state)
    effect1 = (bound.slope1 * mass[1][1] - bound.slope2 * mass[1][0]) / determinant
    effect2 = (bound.slope2 * mass[0][0] - bound.slope1 * mass[0][1]) / determinant
    acceleration = effect1 * (state.torque[0] - state.bias[0])
    acceleration += effect2 * (state.torque[1] - state.bias[1])
    return effect1, effect2, between(acceleration, bound.low, bound.high) - acceleration


def _push(state: Record, effect1: Real, effect2: Real, aim: Real, way1: Real, way2: Real) -> None:
    """Move the torque along `way` until effect . torque = aim, or the motors saturate."""
    torque = state.torque
    slope = effect1 * way1 + effect2 * way2
    # A way with next to no effect is not taken: rounding errors would decide how far.
    least = 1e-6 * (effect1 * effect1 + effect2 * effect2) * (way1 * way1 + way2 * way2)
    missing = aim - effect1 * torque[0] - effect2 * torque[1]
    step = missing * slope / (slope * slope + least + _TINY)
    torque[0] += step * way1
    torque[1] += step * way2
    _clip(state)


def _allow(limits: Record, state: Record, shoulder: tuple[Real, Real]) -> None:
    state.allowed[0][0] = shoulder[0]
    state.allowed[0][1] = shoulder[1]
    state.allowed[1][0] = -limits.torque[1]
    state.allowed[1][1] = limits.torque[1]


def _clip(state: Record) -> None:
    for joint in range(2):
        allowed = state.allowed[joint]
        state.torque[joint] = between(state.torque[joint], allowed[0], allowed[1])


def _store(state: Record, slot: int, bound: Bound) -> None:
    fields = state.bounds[slot]
    fields[0], fields[1], fields[2], fields[3] = bound


def _stored(state: Record, slot: int) -> Bound:
    fields = state.bounds[slot]
    return Bound(fields[0], fields[1], fields[2], fields[3])
