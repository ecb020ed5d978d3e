"""The part of a stop that lets a hanging arm down slowly."""

import numpy as np

from sim2arm.hardware.safety.limits import Response, within
from sim2arm.hardware.state_filter import StateFilter

SINK_SPEED = 0.4  # rad/s
_RISING = 0.2  # rad/s
_LEAST_HEAVINESS = 0.7  # of what the arm's inertia suggests
_MOST_HEAVINESS = 2.0  # the same, beside a payload
_FADE_TIME = 1.5  # s
_LEAST_FADE = 0.05  # of the usual torque, each second
_NONE = np.zeros(2)


class GravitySupport:
    """`torque` (2,), in N m, only ever opposes gravity, and is no more than the arm needs."""

    def __init__(self, state_filter: StateFilter) -> None:
        self._state_filter = state_filter
        self._limits = state_filter.limits
        self.torque = _NONE
        self._load = state_filter.load  # N m that held the arm until now
        self._heaviness: np.ndarray | None = None  # its weight over the URDF's
        self._weight = _NONE  # N m, at the last tick
        self._extra = _NONE  # N m beyond that weight
        self._faded_for = 0.0  # s

    def regulate(self, response: Response, elapsed: float) -> None:
        """Hold more while a joint sinks faster than SINK_SPEED, and less while it is slower."""
        limits = self._limits
        feedback = self._state_filter.feedback
        nominal = limits.weight(feedback.position)
        payload = limits.payload_weight(feedback.position)
        upward = np.sign(nominal)
        lever = abs(nominal) + 1e-9
        climb = upward * feedback.velocity
        if self._heaviness is None:
            # The rotors make inertia overstate the weight, and a fast move distorts the load.
            lightest = _LEAST_HEAVINESS * response.lightest
            heaviest = response.weights.max() + np.minimum(payload / lever, 1.0)
            self._heaviness = np.clip(upward * self._load / lever, lightest, heaviest)
        else:
            # A rising joint gets no more support, so too much of it cannot carry the arm up.
            kept = np.minimum(self._heaviness, self._weight / lever)
            self._heaviness = np.where(climb > _RISING, kept, self._heaviness)
        self._weight = self._heaviness * abs(nominal)
        inertia = limits.joint_inertia(feedback.position) * response.lightest
        stiffness = inertia * limits.brake_rate(response) ** 2 / 2
        too_fast = within(-climb - SINK_SPEED, np.array(SINK_SPEED))
        most = _MOST_HEAVINESS * response.weights * abs(nominal) + payload
        held = np.clip(self._weight + self._extra + stiffness * too_fast * elapsed, 0.0, most)
        self._extra = held - self._weight
        self.torque = upward * held

    def fade(self, elapsed: float) -> None:
        """Let go on a schedule that no motion can feed, so that nothing drops at once."""
        limits = self._limits
        time_left = max(_FADE_TIME - self._faded_for, 1e-9)
        self._faded_for += elapsed
        rate = np.maximum(abs(self.torque) / time_left, _LEAST_FADE * limits.usual_torque)
        torque = self.torque - within(self.torque, rate * elapsed)
        opposes_gravity = torque * limits.weight(self._state_filter.feedback.position) > 0
        self.torque = torque * opposes_gravity
