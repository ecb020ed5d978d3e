"""The arm at the moment when the next command takes effect, which is what a controller needs."""

from sim2arm.arm.dynamics import (
    Real,
    RigidBody,
    friction_torque,
    mass_matrix,
)
from sim2arm.control.adaptation.estimation.equations import (
    estimated_body,
    holding_command,
    motion_of,
    moving_command,
    solve,
)
from sim2arm.control.adaptation.records import (
    ABSURD,
    DAMPING,
    DELAY,
    FRICTION,
    GAIN_RATIO,
    INERTIA1,
    INERTIA2,
    POSITION,
    ROTOR2,
    VELOCITY,
    Record,
)
from sim2arm.control.adaptation.scalars import (
    between,
    maximum,
    minimum,
    square,
)

_MOST_DOUBT = 0.22  # of the lightest arm; twice this of the heaviest


def predict(model: Record, state: Record, acceleration1: Real, acceleration2: Real) -> None:
    """Carry the motion over the delay, through the commands that are on their way."""
    mean = state.mean
    delay = mean[DELAY]
    ratio = mean[GAIN_RATIO]
    body = estimated_body(model, mean)
    halfway = motion_of(
        mean[POSITION] + 0.5 * delay * mean[VELOCITY],
        mean[POSITION + 1] + 0.5 * delay * mean[VELOCITY + 1],
        mean[VELOCITY] + 0.25 * delay * acceleration1,
        mean[VELOCITY + 1] + 0.25 * delay * acceleration2,
    )
    holding1, holding2 = holding_command(model, mean, body, halfway)
    moving1, moving2 = moving_command(mean, body, halfway)
    impulse1 = 0.0
    impulse2 = 0.0
    moment1 = 0.0
    moment2 = 0.0
    for age in range(model.commands):
        duration = between(delay - age * model.period, 0.0, model.period)
        part1 = duration * (state.commands[0][age] - holding1 - moving1)
        part2 = duration * (ratio * state.commands[1][age] - holding2 - moving2)
        impulse1 += part1
        impulse2 += part2
        moment1 += part1 * (age * model.period + 0.5 * duration)
        moment2 += part2 * (age * model.period + 0.5 * duration)
    m11, m12, m22 = mass_matrix(body, halfway.sin2, halfway.cos2)
    # Implicit in the damping, which may be quick beside the delay.
    m11 += 0.5 * delay * mean[DAMPING]
    m22 += 0.5 * delay * mean[DAMPING + 1]
    # Dry friction is taken as a damping, and implicitly too: it can stop a joint, not turn it back.
    free = solve(m11, m12, m22, impulse1, impulse2)
    drag1 = delay * _dry_damping(model, state, 0, free[0])
    drag2 = delay * _dry_damping(model, state, 1, free[1])
    lost1 = drag1 * mean[VELOCITY]
    lost2 = drag2 * mean[VELOCITY + 1]
    gain = solve(m11 + drag1, m12, m22 + drag2, impulse1 - lost1, impulse2 - lost2)
    moment1 -= 0.5 * delay * lost1
    moment2 -= 0.5 * delay * lost2
    travel = solve(m11 + drag1, m12, m22 + drag2, moment1, moment2)
    for joint in range(2):
        velocity = mean[VELOCITY + joint]
        state.position[joint] = mean[POSITION + joint] + delay * velocity + travel[joint]
        state.velocity[joint] = between(velocity + gain[joint], -ABSURD, ABSURD)
    _describe(model, state, body)


def _dry_damping(model: Record, state: Record, joint: int, change: Real) -> Real:
    """Its dry friction over its speed, for a joint whose speed would `change` without it."""
    mean = state.mean
    most = friction_torque(
        mean[FRICTION + joint], model.load_friction[joint], state.commands[joint][0]
    )
    speed = mean[VELOCITY + joint]
    mean_square = 0.5 * (square(speed) + square(speed + change))
    return most / (mean_square + square(model.creep_speed)) ** 0.5


def _describe(model: Record, state: Record, body: RigidBody) -> None:
    """The equations of motion halfway through the next command's period."""
    mean = state.mean
    velocity1 = state.velocity[0]
    velocity2 = state.velocity[1]
    motion = motion_of(
        state.position[0] + 0.5 * model.period * velocity1,
        state.position[1] + 0.5 * model.period * velocity2,
        velocity1,
        velocity2,
    )
    m11, m12, m22 = mass_matrix(body, motion.sin2, motion.cos2)
    holding1, holding2 = holding_command(model, mean, body, motion)
    moving1, moving2 = moving_command(mean, body, motion)
    ratio = mean[GAIN_RATIO]
    state.mass[0][0] = m11
    state.mass[0][1] = m12
    state.mass[1][0] = m12 / ratio
    state.mass[1][1] = m22 / ratio
    state.holding[0] = holding1
    state.holding[1] = holding2 / ratio
    state.bias[0] = holding1 + moving1
    state.bias[1] = (holding2 + moving2) / ratio
    covariance = state.covariance
    first = covariance[INERTIA1][INERTIA1] / square(mean[INERTIA1])
    second = (covariance[INERTIA2][INERTIA2] + covariance[ROTOR2][ROTOR2]) / (m22 * m22)
    # Caution is for an arm that is lighter than it seems, and it can only be so much lighter. With
    # more doubt it would get too little torque to show what it is.
    lighter = 1.0 - model.lowest[INERTIA2] / mean[INERTIA2]
    state.doubt = minimum(abs(maximum(first, second)) ** 0.5, _MOST_DOUBT * (1.0 + lighter))
