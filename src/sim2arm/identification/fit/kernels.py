"""Open-loop prediction through windows of a log, compiled."""

import math

import numpy as np

from sim2arm.arm.dynamics import coriolis_torque, friction_torque
from sim2arm.sim.batched import advance_velocity
from sim2arm.sim.jit import kernel, share

# The columns of `drive`: s, then N m, then the torques' integrals in N m s.
TIME, TORQUE1, TORQUE2, IMPULSE1, IMPULSE2 = range(5)
# The columns of `starts`. The last four, in N m, are the two phases of each spring's ringing.
ANGLE1, ANGLE2, SPEED1, SPEED2, IN_PHASE1, IN_PHASE2, QUADRATURE1, QUADRATURE2 = range(8)


@share
def _impulse(drive: np.ndarray, row: int, last: int, time: float) -> tuple[int, float, float]:
    """The row in force at `time`, searching on from `row`, and each torque's integral so far."""
    while row < last and drive[row + 1, TIME] <= time:
        row += 1
    since = time - drive[row, TIME]
    impulse1 = drive[row, IMPULSE1] + drive[row, TORQUE1] * since
    impulse2 = drive[row, IMPULSE2] + drive[row, TORQUE2] * since
    return row, impulse1, impulse2


@share
def _past_friction(
    spring: np.record, motor: float, speed: float, twist: float, twist_rate: float
) -> float:
    """The motor's torque less the dry friction on a rotor at `speed`, which may hold it still."""
    if spring.friction == 0.0:
        return motor
    passive = spring.stiffness * twist + spring.damping * twist_rate
    to_stop = speed / spring.mobility + spring.give * (motor - passive)
    return motor - min(max(to_stop / spring.give, -spring.friction), spring.friction)


@share
def _spring_torque(spring: np.record, motor: float, twist: float, twist_rate: float) -> float:
    """The N m that a link gets from its rotor in a step, apart from the rotor's added inertia."""
    passive = spring.stiffness * twist + spring.damping * twist_rate
    return motor + spring.give * (passive - motor)


@kernel
def predict_windows(
    bodies: np.ndarray,
    parameters: np.ndarray,
    springs: np.ndarray,
    drive: np.ndarray,
    windows: np.ndarray,
    starts: np.ndarray,
    times: np.ndarray,
    edges: np.ndarray,
    step: float,
    out: np.ndarray,
) -> None:
    """Fill `out` (n, 2) with the angles at `times` (n,), which `edges` divides among the windows.

    Each window begins at its first time. `starts` (count, 8) has the encoders' angles and speeds,
    and the two phases of each spring's ringing about the motor's torque, in N m. `drive` holds
    the log's time, torques and their integrals. The steps are the simulator's, with the forces
    taken at the middle of each, which makes them accurate to second order.
    """
    body = bodies[0]
    values = parameters[0]
    spring1 = springs[0]
    spring2 = springs[1]
    friction1 = values.friction[0] - spring1.friction  # the links' own
    friction2 = values.friction[1] - spring2.friction
    for index in range(len(windows)):
        window = windows[index]
        sample = edges[index]
        delay = values.delay if window.commanded else values.sensor_delay
        lag1 = values.motor_lag[0] if window.commanded else 0.0
        lag2 = values.motor_lag[1] if window.commanded else 0.0
        lag_decay1 = lag1 / (lag1 + step)
        lag_decay2 = lag2 / (lag2 + step)
        lead = math.ceil(5.0 * max(lag1, lag2) / step)  # steps for the lag to forget its start
        begin = times[sample]
        row = window.first
        earliest = begin - lead * step - delay
        while row > window.stretch and drive[row, TIME] > earliest:
            row -= 1
        row, impulse1, impulse2 = _impulse(drive, row, window.last, earliest)
        motor1 = values.motor_gain[0] * drive[row, TORQUE1]
        motor2 = values.motor_gain[1] * drive[row, TORQUE2]
        rotor_angle1 = starts[index, ANGLE1]
        rotor_angle2 = starts[index, ANGLE2]
        rotor_speed1 = starts[index, SPEED1]
        rotor_speed2 = starts[index, SPEED2]
        twist1 = spring1.compliance * starts[index, IN_PHASE1]
        twist2 = spring2.compliance * starts[index, IN_PHASE2]
        twist_rate1 = spring1.admittance * starts[index, QUADRATURE1]
        twist_rate2 = spring2.admittance * starts[index, QUADRATURE2]
        v1 = rotor_speed1 - twist_rate1
        v2 = rotor_speed2 - twist_rate2  # the links'
        change1 = 0.0
        change2 = 0.0  # of those, in the last step
        count = -lead
        while sample < edges[index + 1]:
            count += 1
            now = begin + count * step
            row, next_impulse1, next_impulse2 = _impulse(drive, row, window.last, now - delay)
            wanted1 = values.motor_gain[0] * (next_impulse1 - impulse1) / step
            wanted2 = values.motor_gain[1] * (next_impulse2 - impulse2) / step
            motor1 = wanted1 + (motor1 - wanted1) * lag_decay1
            motor2 = wanted2 + (motor2 - wanted2) * lag_decay2
            impulse1 = next_impulse1
            impulse2 = next_impulse2
            if count <= 0:
                continue
            if count == 1:
                twist1 += spring1.compliance * (motor1 - spring1.friction * np.sign(v1))
                twist2 += spring2.compliance * (motor2 - spring2.friction * np.sign(v2))
            twist1 += twist_rate1 * step / 2
            twist2 += twist_rate2 * step / 2
            rotor_angle1 += rotor_speed1 * step / 2
            rotor_angle2 += rotor_speed2 * step / 2
            mid_angle1 = rotor_angle1 - twist1
            mid_angle2 = rotor_angle2 - twist2
            net1 = _past_friction(spring1, motor1, rotor_speed1, twist1, twist_rate1)
            net2 = _past_friction(spring2, motor2, rotor_speed2, twist2, twist_rate2)
            link_torque1 = _spring_torque(spring1, net1, twist1, twist_rate1)
            link_torque2 = _spring_torque(spring2, net2, twist2, twist_rate2)
            speed1 = v1 + change1 / 2
            speed2 = v2 + change2 / 2
            sin2 = np.sin(mid_angle2)
            cos2 = np.cos(mid_angle2)
            start_coriolis1, start_coriolis2 = coriolis_torque(body, sin2, cos2, v1, v2)
            mid_coriolis1, mid_coriolis2 = coriolis_torque(body, sin2, cos2, speed1, speed2)
            passive1 = (
                values.damping[0] * v1
                + values.stiffness[0] * mid_angle1
                + mid_coriolis1
                - start_coriolis1
            )
            passive2 = (
                values.damping[1] * v2
                + values.stiffness[1] * mid_angle2
                + mid_coriolis2
                - start_coriolis2
            )
            friction_impulse1 = step * friction_torque(
                friction1, values.load_friction[0], link_torque1
            )
            friction_impulse2 = step * friction_torque(
                friction2, values.load_friction[1], link_torque2
            )
            new1, new2 = advance_velocity(
                body,
                (np.sin(mid_angle1), np.cos(mid_angle1), sin2, cos2),
                (v1, v2),
                (link_torque1 - passive1, link_torque2 - passive2),
                (-friction_impulse1, -friction_impulse2),
                (friction_impulse1, friction_impulse2),
                step,
            )
            change1 = new1 - v1
            change2 = new2 - v2
            v1 = new1
            v2 = new2
            twist_rate1 += spring1.mobility * (net1 - link_torque1) - spring1.give * change1
            twist_rate2 += spring2.mobility * (net2 - link_torque2) - spring2.give * change2
            acceleration1 = (v1 + twist_rate1 - rotor_speed1) / step
            acceleration2 = (v2 + twist_rate2 - rotor_speed2) / step
            rotor_speed1 = v1 + twist_rate1
            rotor_speed2 = v2 + twist_rate2
            twist1 += twist_rate1 * step / 2
            twist2 += twist_rate2 * step / 2
            rotor_angle1 += rotor_speed1 * step / 2
            rotor_angle2 += rotor_speed2 * step / 2
            while sample < edges[index + 1] and times[sample] <= now:
                back = now - times[sample]
                out[sample, 0] = rotor_angle1 - back * (rotor_speed1 - acceleration1 * back / 2)
                out[sample, 1] = rotor_angle2 - back * (rotor_speed2 - acceleration2 * back / 2)
                sample += 1
