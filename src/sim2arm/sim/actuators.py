"""From a command to the torque on a joint: limit, delay, gain, lag, backlash and process noise."""

import math

import numpy as np

from sim2arm.sim.jit import kernel, share
from sim2arm.sim.noise import next_bits, normal

MOTOR_DTYPE = np.dtype(
    [
        ("torque", float),  # N m, after the lag
        ("slack", float),  # rad by which the motor leads the joint, inside the backlash
        ("slack_speed", float),
    ]
)


@share
def _through_backlash(
    motor: np.record, half_gap: float, rotor_inertia: float, step: float
) -> float:
    """The torque that reaches the joint: none while the free rotor crosses the gap."""
    if rotor_inertia > 0.0:
        motor.slack_speed += motor.torque / rotor_inertia * step
        motor.slack += motor.slack_speed * step
    elif motor.torque != 0.0:
        motor.slack = math.copysign(half_gap, motor.torque)
    if abs(motor.slack) < half_gap:
        return 0.0
    motor.slack = math.copysign(half_gap, motor.slack)
    motor.slack_speed = 0.0
    return motor.torque if motor.torque * motor.slack > 0.0 else 0.0


@kernel
def actuate(
    parameters: np.ndarray,
    motors: np.ndarray,
    commands: np.ndarray,
    streams: np.ndarray,
    command: np.ndarray,
    limit: np.ndarray,
    tick: int,
    period: float,
    torque: np.ndarray,
) -> bool:
    """Fill `torque` (substeps, count, 2) for one period; False if a command is not finite.

    `commands` (count, depth, 2) is a ring, of a power-of-two depth, that `tick` indexes.
    """
    substeps, count, _ = torque.shape
    for arm in range(count):
        if not math.isfinite(command[arm, 0] + command[arm, 1]):
            return False
    mask = commands.shape[1] - 1
    step = period / substeps
    for arm in range(count):
        values = parameters[arm]
        periods = int(values.delay / period)
        switch = (values.delay / period - periods) * substeps  # when the newer command arrives
        bits = next_bits(streams, arm)
        for joint in range(2):
            motor = motors[arm, joint]
            commands[arm, tick & mask, joint] = min(
                max(command[arm, joint], -limit[joint]), limit[joint]
            )
            newer = values.motor_gain[joint] * commands[arm, (tick - periods) & mask, joint]
            older = values.motor_gain[joint] * commands[arm, (tick - periods - 1) & mask, joint]
            lag = values.motor_lag[joint]
            half_gap = values.backlash[joint] / 2.0
            kept = math.exp(-step / lag) if lag > 0.0 else 0.0
            disturbance = values.process_noise[joint] * normal(bits, joint)
            if half_gap == 0.0:
                motor.slack = 0.0
            for substep in range(substeps):
                wanted = older + (newer - older) * min(max(substep + 1.0 - switch, 0.0), 1.0)
                passed = motor.torque = wanted + (motor.torque - wanted) * kept
                if half_gap > 0.0:
                    passed = _through_backlash(motor, half_gap, values.rotor_inertia[joint], step)
                torque[substep, arm, joint] = passed + disturbance
    return True
