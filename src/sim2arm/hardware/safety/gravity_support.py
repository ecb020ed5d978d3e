"""The part of a stop that lets a hanging arm down slowly."""

import numpy as np

from sim2arm.hardware.safety.limits import Response, saturate
from sim2arm.hardware.state_filter import StateFilter

SINK_SPEED = 0.4  # rad/s at which a stopped arm is let down
_RISING_SPEED = 0.2  # rad/s upward, above which the feedforward may no longer grow
_LEAST_MASS_RATIO = 0.7  # times the inertia ratio, which the rotors inflate
_MOST_MASS_RATIO = 2.0  # times the inertia ratio: the most support, beside a payload's
_FADE_TIME = 1.5  # s in which the support ramps to zero once the brake has let go
_LEAST_FADE_RATE = 0.05  # of the usual torque, each second
_ZEROS = np.zeros(2)


class GravitySupport:
    """`torque` (2,), in N m, only ever opposes gravity, and is no more than the arm needs."""

    def __init__(self, state_filter: StateFilter) -> None:
        self._state_filter = state_filter
        self._limits = state_filter.limits
        self.torque = _ZEROS
        self._load = state_filter.load  # N m that held the arm until now
        self._mass_ratio: np.ndarray | None = None  # its weight over the URDF's
        self._feedforward = _ZEROS  # N m, at the last tick
        self._integral = _ZEROS  # N m beyond that weight
        self._faded_for = 0.0  # s

    def regulate(self, response: Response, elapsed: float) -> None:
        """Hold more while a joint sinks faster than SINK_SPEED, and less while it is slower."""
        limits = self._limits
        feedback = self._state_filter.feedback
        nominal = limits.gravity_torque(feedback.position)
        payload = limits.payload_torque(feedback.position)
        upward = np.sign(nominal)
        gravity_size = abs(nominal) + 1e-9
        upward_speed = upward * feedback.velocity
        if self._mass_ratio is None:
            # The rotors make inertia overstate the weight, and a fast move distorts the load.
            lightest = _LEAST_MASS_RATIO * response.least_inertia_ratio
            heaviest = response.inertia_ratios.max() + np.minimum(payload / gravity_size, 1.0)
            self._mass_ratio = np.clip(upward * self._load / gravity_size, lightest, heaviest)
        else:
            # A rising joint gets no more support, so too much of it cannot carry the arm up.
            kept = np.minimum(self._mass_ratio, self._feedforward / gravity_size)
            self._mass_ratio = np.where(upward_speed > _RISING_SPEED, kept, self._mass_ratio)
        self._feedforward = self._mass_ratio * abs(nominal)
        inertia = limits.joint_inertia(feedback.position) * response.least_inertia_ratio
        integral_gain = inertia * limits.brake_rate(response) ** 2 / 2
        speed_error = saturate(-upward_speed - SINK_SPEED, np.array(SINK_SPEED))
        most = _MOST_MASS_RATIO * response.inertia_ratios * abs(nominal) + payload
        held = np.clip(
            self._feedforward + self._integral + integral_gain * speed_error * elapsed, 0.0, most
        )
        self._integral = held - self._feedforward
        self.torque = upward * held

    def fade(self, elapsed: float) -> None:
        """Let go on a schedule that no motion can feed, so that nothing drops at once."""
        limits = self._limits
        time_left = max(_FADE_TIME - self._faded_for, 1e-9)
        self._faded_for += elapsed
        rate = np.maximum(abs(self.torque) / time_left, _LEAST_FADE_RATE * limits.usual_torque)
        torque = self.torque - saturate(self.torque, rate * elapsed)
        opposes_gravity = torque * limits.gravity_torque(self._state_filter.feedback.position) > 0
        self.torque = torque * opposes_gravity
