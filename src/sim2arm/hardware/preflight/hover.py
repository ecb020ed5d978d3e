"""Preflight's support against gravity, for an arm that rests on a stop or a table."""

import numpy as np

from sim2arm.arm.parameters import loop_delay
from sim2arm.hardware.preflight.runaway import (
    COUPLED_SPEED,
    COUPLED_TIME,
    LIFT_SPEED,
    PULSE_SPEED,
    check_runaway,
)
from sim2arm.hardware.safety.limits import Fault, saturate
from sim2arm.hardware.state_filter import State, StateFilter

# How far a loaded joint is lifted, in rad, so that it stays off its support during the pulses.
LIFT_ANGLE = 0.2
_LIFT_OFF_ANGLE = 0.015  # rad of rise, beyond the sensor's noise, that show lift-off
_RAMP_TIME = 2.0  # s to take up the nominal weight
_MOVE_TIME = 0.8  # s to rise by LIFT_ANGLE
_OVERSHOOT = 0.1  # of the weight: how far the ramp runs on before a rise shows
_MAX_BANDWIDTH = 7.0  # 1/s of the position loop, however short the delay
_LEAST_SHARE = 0.4  # of the URDF's gravity torque: a joint that rises under less rested on nothing
_MOST_SHARE = 2.2  # of that torque, plus friction: a joint that has not risen by then is a fault
_DAMPED_SPEED = 2 * LIFT_ANGLE / _MOVE_TIME  # rad/s up to which the damping torque never saturates
# The speed in rad/s that a larger damping torque may give the lightest link in one loop delay.
_MAX_SPEED_STEP = 1.5


class Hover:
    """Lifts each loaded joint a little, and holds it loosely while the pulses act.

    A joint gets feedback only once it has risen under its own motor, which proves its sign. That
    does not prove which link it is, so the speed is bounded, and at first the damping torque too.
    """

    def __init__(self, state_filter: StateFilter, state: State) -> None:
        self._state_filter = state_filter
        limits = state_filter.limits
        self._limits = limits
        self._rest = state.position
        self._time = state.arrival
        weight = limits.gravity_torque(state.position)
        arm = limits.arm
        self._upward = np.sign(weight)
        room = np.where(weight > 0, arm.upper - self._rest, self._rest - arm.lower)
        # An arm that was limp needs support only where more than friction has held it.
        friction = limits.holding_friction
        self.loaded = (abs(weight) > friction) & (room > 2 * LIFT_ANGLE)
        self._most = _MOST_SHARE + friction / np.maximum(abs(weight), friction)
        self._inertia = limits.joint_inertia(state.position)
        # The delay is not measured yet. A wider range only makes this loop gentler.
        experiment = limits.experiment
        domains = experiment.training_domain, experiment.test_domain
        self._delay = max(loop_delay(domain.high) for domain in domains)
        self._harmless_torque = (
            _MAX_SPEED_STEP * limits.least_inertia / (self._delay + 2 * limits.tick)
        )
        self.is_pulsed = False  # whether the lift is over, and the pulses have begun
        self._coupled_at = -np.inf  # s
        self.is_wired = False  # whether the pulses have shown which link each motor drives
        self._risen = np.zeros(2, bool)
        self._share = np.zeros(2)  # of the URDF's gravity torque, as feedforward
        self._height = np.zeros(2)  # rad, the setpoint above the rest pose
        self._integral = np.zeros(2)  # rad s, of the position error
        self._landing = False
        self._support_share = 1.0  # of the support, while it lands

    @property
    def lift(self) -> np.ndarray:
        """The turn (2,) in rad by which the arm is lifted."""
        return LIFT_ANGLE * self._upward * self.loaded

    @property
    def regulates(self) -> bool:
        """Whether the support depends on the motion."""
        return bool(self._risen.any())

    @property
    def aloft(self) -> bool:
        """Whether every loaded joint has been sent to its height."""
        return bool((self._height >= LIFT_ANGLE)[self.loaded].all())

    def land(self) -> bool:
        """Set the arm down from now on, and say whether that is done."""
        self._landing = True
        return self._support_share == 0 or not self._risen.any()

    def note_pulse(self, pulse: np.ndarray, now: float) -> None:
        """A `pulse` (2,) on a joint that the loop does not hold may knock one that it does."""
        if pulse[~self._risen].any():
            self._coupled_at = now

    def torque(self, state: State, now: float) -> np.ndarray:
        """The support (2,) in N m. Call it every tick."""
        if not (self.loaded.any() or self._share.any()):
            return np.zeros(2)
        if self.is_pulsed:  # then only the pulses move a joint that has not risen
            is_coupled = not self.is_wired and now - self._coupled_at < COUPLED_TIME
            check_runaway(
                self._state_filter, COUPLED_SPEED if is_coupled else PULSE_SPEED, self._risen
            )
        else:
            check_runaway(self._state_filter, LIFT_SPEED)
        limits = self._limits
        feedback = self._state_filter.feedback
        elapsed = min(now - self._time, 4 * limits.tick)
        self._time = now
        climb = LIFT_ANGLE * elapsed / _MOVE_TIME * (-1 if self._landing else 1)
        self._height = np.clip(self._height + climb * self._risen, 0.0, LIFT_ANGLE)
        taken_back = np.minimum(self._share + elapsed / _RAMP_TIME, 0.0)
        self._share = np.where(self.loaded, self._share, taken_back)
        if not self._landing:
            self._ramp((state.position - self._rest) * self._upward, elapsed)
        elif not self._height.any():
            self._support_share = max(self._support_share - elapsed / _MOVE_TIME, 0.0)
        error = self._risen * (self._rest + self._upward * self._height - feedback.position)
        self._integral += error * elapsed
        bandwidth = min(0.25 / (self._delay + feedback.lag + 2 * limits.tick), _MAX_BANDWIDTH)
        spring = self._inertia * bandwidth**2 * (error + bandwidth / 3 * self._integral)
        damping = 2 * self._inertia * bandwidth
        drag = damping * feedback.velocity
        if not self.is_wired:  # the swings that follow need all of the damping
            drag = saturate(drag, np.maximum(damping * _DAMPED_SPEED, self._harmless_torque))
        weight = self._share * limits.gravity_torque(feedback.position)
        return self._support_share * (weight + self._risen * (spring - drag))

    def _ramp(self, rise: np.ndarray, elapsed: float) -> None:
        threshold = _LIFT_OFF_ANGLE + 6 * self._state_filter.noise.position
        for joint in np.flatnonzero(self.loaded & ~self._risen):
            self._share[joint] += elapsed / _RAMP_TIME
            share = self._share[joint]
            if rise[joint] > threshold[joint] and share < _LEAST_SHARE:
                # It rested on nothing. The pulses and the lean will tell why the URDF thought so.
                self.loaded[joint] = False
                self._share[joint] = -share  # ramped back to 0, this takes the push back
            elif rise[joint] > threshold[joint]:
                self._risen[joint] = True
                self._share[joint] = share - _OVERSHOOT
            elif share > self._most[joint] or rise[joint] < -4 * threshold[joint]:
                raise Fault(
                    f"preflight: {self._limits.names[joint]} does not rise under {share:.0%} of "
                    f"its weight. A sign is flipped (hardware.sign), the joints are swapped, or it "
                    f"is blocked or overloaded"
                )
