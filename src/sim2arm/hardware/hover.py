"""Preflight's support against gravity, for an arm that rests on a stop or a table."""

import numpy as np

from sim2arm.hardware.envelope import Envelope, Fault
from sim2arm.hardware.findings import BUILT_IN_GRAVITY
from sim2arm.hardware.link import State

HEIGHT = 0.2  # rad
_RISEN = 0.015  # rad, beyond the sensor's noise
_RAMP_TIME, _MOVE_TIME = 2.0, 0.8  # s for the nominal weight, and for HEIGHT
_OVERSHOOT = 0.1  # of the weight: how far the ramp runs on before a rise shows
_FASTEST = 7.0  # 1/s


class Hover:
    """Lifts each loaded joint a little, and holds it loosely while the pulses act.

    A joint gets feedback only once it has risen under its own motor, which proves its sign.
    """

    def __init__(self, envelope: Envelope, state: State) -> None:
        self._envelope, self._rest, self._time = envelope, state.position, state.arrival
        weight, most, arm = envelope.weight(state.position), envelope.most, envelope.arm
        self._upward = np.sign(weight)
        room = np.where(weight > 0, arm.upper - self._rest, self._rest - arm.lower)
        # An arm that was limp needs support only where more than friction has held it.
        heavy = abs(weight) > 2 * most["friction"] + 0.03 * envelope.usual_torque
        self.loaded = heavy & (room > 2 * HEIGHT)
        self._most = 1.3 + np.minimum(envelope.weight_error / np.maximum(abs(weight), 1e-9), 2.0)
        inertia = envelope.inertia(state.position)
        self._inertia = np.sqrt(inertia.diagonal() / np.linalg.inv(inertia).diagonal())
        delay = most["delay"] + most["sensor_delay"] + most["motor_lag"].max()
        self._rate = min(0.25 / (delay + 2 * envelope.tick), _FASTEST)
        self._threshold = _RISEN + 6 * most["position_noise"]
        self._risen = np.zeros(2, bool)
        self._share, self._height, self._integral = np.zeros((3, 2))
        self._landing, self._left = False, 1.0

    @property
    def aloft(self) -> bool:
        """Whether every loaded joint has been sent to its height."""
        return bool((self._height >= HEIGHT)[self.loaded].all())

    def land(self) -> bool:
        """Set the arm down from now on, and say whether that is done."""
        self._landing = True
        return self._left == 0 or not self._risen.any()

    def torque(self, state: State, now: float) -> np.ndarray:
        """The support (2,) in N m. Call it every tick."""
        if not self.loaded.any():
            return np.zeros(2)
        elapsed, self._time = min(now - self._time, 4 * self._envelope.tick), now
        rise = (state.position - self._rest) * self._upward
        climb = HEIGHT * elapsed / _MOVE_TIME * (-1 if self._landing else 1)
        self._height = np.clip(self._height + climb * self._risen, 0.0, HEIGHT)
        if not self._landing:
            self._ramp(rise, elapsed)
        elif not self._height.any():
            self._left = max(self._left - elapsed / _MOVE_TIME, 0.0)
        error = self._risen * self._upward * (self._height - rise)
        self._integral += error * elapsed
        rate = self._rate
        feedback = rate * (rate * (error + rate / 3 * self._integral) - 2 * state.velocity)
        weight = self._share * self._envelope.weight(state.position)
        return self._left * (weight + self._risen * self._inertia * feedback)

    def _ramp(self, rise: np.ndarray, elapsed: float) -> None:
        for joint in np.flatnonzero(self.loaded & ~self._risen):
            name = self._envelope.names[joint]
            self._share[joint] += elapsed / _RAMP_TIME
            share = self._share[joint]
            if rise[joint] > self._threshold[joint] and share < 0.5:
                raise Fault(
                    f"preflight: {name} rose under {share:.0%} of its weight. Unless a sign is "
                    f"flipped (hardware.sign) or the joints are swapped, {BUILT_IN_GRAVITY}"
                )
            if rise[joint] > self._threshold[joint]:
                self._risen[joint], self._share[joint] = True, share - _OVERSHOOT
            elif share > self._most[joint] or rise[joint] < -4 * self._threshold[joint]:
                raise Fault(
                    f"preflight: {name} does not rise under {share:.0%} of its weight. A sign is "
                    f"flipped (hardware.sign), the joints are swapped, or it is blocked or "
                    f"overloaded"
                )
