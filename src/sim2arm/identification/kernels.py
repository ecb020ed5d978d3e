"""Open-loop prediction through windows of a log, compiled."""

import math

import numpy as np

from sim2arm.arm.dynamics import coriolis_torque, friction_torque
from sim2arm.sim.batched import advance_velocity
from sim2arm.sim.jit import kernel, share


@share
def _impulse(drive: np.ndarray, row: int, last: int, time: float) -> tuple[int, float, float]:
    """The row in force at `time`, searching on from `row`, and each torque's integral so far."""
    while row < last and drive[row + 1, 0] <= time:
        row += 1
    since = time - drive[row, 0]
    return row, drive[row, 3] + drive[row, 1] * since, drive[row, 4] + drive[row, 2] * since


@kernel
def predict_windows(
    bodies: np.ndarray,
    parameters: np.ndarray,
    drive: np.ndarray,
    windows: np.ndarray,
    starts: np.ndarray,
    times: np.ndarray,
    edges: np.ndarray,
    step: float,
    out: np.ndarray,
) -> None:
    """Fill `out` (n, 2) with the angles at `times` (n,), which `edges` divides among the windows.

    Each window begins at its first time, in the state `starts` (count, 4). `drive` holds the log's
    time, torques and their integrals. The steps are the simulator's, with the forces taken at the
    middle of each, which makes them accurate to second order.
    """
    body, values = bodies[0], parameters[0]
    for index in range(len(windows)):
        window, sample = windows[index], edges[index]
        delay = values.delay if window.commanded else values.sensor_delay
        lag1 = values.motor_lag[0] if window.commanded else 0.0
        lag2 = values.motor_lag[1] if window.commanded else 0.0
        kept1, kept2 = lag1 / (lag1 + step), lag2 / (lag2 + step)
        lead = math.ceil(5.0 * max(lag1, lag2) / step)  # steps for the lag to forget its start
        begin, row = times[sample], window.first
        earliest = begin - lead * step - delay
        while row > window.stretch and drive[row, 0] > earliest:
            row -= 1
        row, sum1, sum2 = _impulse(drive, row, window.last, earliest)
        motor1, motor2 = values.motor_gain[0] * drive[row, 1], values.motor_gain[1] * drive[row, 2]
        q1, q2, v1, v2 = starts[index, 0], starts[index, 1], starts[index, 2], starts[index, 3]
        gain1 = gain2 = 0.0  # of speed, in the last step
        count = -lead
        while sample < edges[index + 1]:
            count += 1
            now = begin + count * step
            row, next1, next2 = _impulse(drive, row, window.last, now - delay)
            wanted1 = values.motor_gain[0] * (next1 - sum1) / step
            wanted2 = values.motor_gain[1] * (next2 - sum2) / step
            motor1 = wanted1 + (motor1 - wanted1) * kept1
            motor2 = wanted2 + (motor2 - wanted2) * kept2
            sum1, sum2 = next1, next2
            if count <= 0:
                continue
            middle1, middle2 = q1 + v1 * step / 2, q2 + v2 * step / 2
            speed1, speed2 = v1 + gain1 / 2, v2 + gain2 / 2
            sin2, cos2 = np.sin(middle2), np.cos(middle2)
            early1, early2 = coriolis_torque(body, sin2, cos2, v1, v2)
            due1, due2 = coriolis_torque(body, sin2, cos2, speed1, speed2)
            passive1 = values.damping[0] * v1 + values.stiffness[0] * middle1 + due1 - early1
            passive2 = values.damping[1] * v2 + values.stiffness[1] * middle2 + due2 - early2
            grip1 = step * friction_torque(values.friction[0], values.load_friction[0], motor1)
            grip2 = step * friction_torque(values.friction[1], values.load_friction[1], motor2)
            new1, new2 = advance_velocity(
                body,
                (np.sin(middle1), np.cos(middle1), sin2, cos2),
                (v1, v2),
                (motor1 - passive1, motor2 - passive2),
                (-grip1, -grip2),
                (grip1, grip2),
                step,
            )
            gain1, gain2, v1, v2 = new1 - v1, new2 - v2, new1, new2
            q1, q2 = middle1 + v1 * step / 2, middle2 + v2 * step / 2
            while sample < edges[index + 1] and times[sample] <= now:
                back = now - times[sample]
                out[sample, 0] = q1 - back * (v1 - gain1 * back / (2 * step))
                out[sample, 1] = q2 - back * (v2 - gain2 * back / (2 * step))
                sample += 1
