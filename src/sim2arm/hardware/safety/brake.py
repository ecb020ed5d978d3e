"""Bringing the arm to rest, and letting one that hangs down slowly."""

from collections.abc import Sequence

import numpy as np

from sim2arm.hardware.driver import Pair
from sim2arm.hardware.safety.energy_watch import EnergyWatch, Trend
from sim2arm.hardware.safety.gravity_support import GravitySupport
from sim2arm.hardware.safety.limits import Response, saturate
from sim2arm.hardware.state_filter import State, StateFilter

_REST_TIME = 0.3  # s for which the angles must stay within _REST_ANGLE to count as rest
_REST_ANGLE = 0.002  # rad, beyond the sensor's noise and step
_REST_FILTER_TIME = 0.04  # s: the time constant of the angles by which rest is judged
_LEAST_GAIN_SHARE = 0.2  # of the damping gain, where the velocity is mostly noise
_RINGING_SPEED = 0.04  # rad/s of amplitude: a smaller oscillation does no harm
_REENGAGE_SPEED = 0.5  # rad/s that a released arm may gain before the brake engages again
_NO_POSE = np.full(2, np.inf)  # no pose is near it
_ZEROS = np.zeros(2)


class Brake:
    """Damps the arm within the torque limits, and holds up no more of its weight than needed.

    Its feedback is delayed, so it watches its own effect. If the arm rings, it low-passes its
    readings. If that does not help, or the arm gains energy, it lets go: the motors' own damping
    is left, and `failure` says why. An arm that rests or lingers ends with no torque. Without a
    `response`, the wiring is unproven and feedback could push the wrong way, so the stop is blind.
    It then only takes back the `impulse` (2,), in N m s, of a pulse that was cut short.
    """

    def __init__(
        self, state_filter: StateFilter, response: Response | None, impulse: np.ndarray = _ZEROS
    ) -> None:
        self.state_filter = state_filter
        self.limits = state_filter.limits
        self._response = response
        self._impulse = impulse
        self.at_rest = False
        self.failure: str | None = None
        self._time = state_filter.driver.now()
        self._engage(self._time, from_rest=False)
        self._release_speed = 0.0
        self._lag_at_rest: float | None = None
        self._smoothed: np.ndarray | None = None
        self._rest_pose = _NO_POSE
        self._still_since = 0.0
        self._frozen: tuple[int, float] | None = None

    @property
    def has_set_down(self) -> bool:
        """Whether the arm would stay as it is without the brake."""
        is_idle = self._is_released and not self.support.torque.any()
        is_blind = self._response is None or not self.state_filter.is_trusted
        return self.at_rest or is_idle or is_blind or not self.limits.hangs

    def distrust(self, joint: int) -> None:
        """Stop blindly for as long as this joint repeats its present angle."""
        if self.state_filter.state is not None:
            self._frozen = joint, self.state_filter.state.position[joint]

    def apply(self) -> None:
        """Send one stop. Call it every tick."""
        state_filter = self.state_filter
        now = state_filter.driver.now()
        last_tick = self._time
        elapsed = min(now - last_tick, 4 * self.limits.tick)
        self._time = now
        state = state_filter.usable(now)
        was_at_rest = self.at_rest
        self._watch_rest(state, elapsed)
        if state and self._frozen:
            joint, angle = self._frozen
            self._frozen = self._frozen if state.position[joint] == angle else None
        if self.at_rest:
            self._restore_lag()
        elif was_at_rest:
            self._engage(last_tick, from_rest=True)
        elif (
            self._is_released
            and not self.failure
            and self._speed() > self._release_speed + _REENGAGE_SPEED
        ):
            self._engage(now, from_rest=False)
        if state and self._response is None and self._impulse.any():
            return self._cancel_impulse(elapsed)
        self._impulse = _ZEROS
        is_untrusted = self._frozen or not state_filter.is_trusted
        if state is None or self._response is None or is_untrusted or self.at_rest:
            self.support.torque = _ZEROS
            return state_filter.send_blind_stop()
        response = state_filter.with_lag(self._response)
        if not self._is_released:
            self._check_effect(now, state, response)
        if self._is_released:
            self.support.fade(elapsed)
            state_filter.send(self.support.torque, self.limits.damping)
        else:
            self._damp(response, elapsed)

    def _engage(self, now: float, from_rest: bool) -> None:
        self._watch = EnergyWatch(self.limits, now, from_rest)
        self.support = GravitySupport(self.state_filter)
        self._is_released = self.failure is not None

    def _restore_lag(self) -> None:
        """Any next motion is by hand, and its vibration must not leave the filter slower."""
        if self._lag_at_rest is None:
            self._lag_at_rest = self.state_filter.feedback.lag
        self.state_filter.feedback.set_lag(self._lag_at_rest)

    def _speed(self) -> float:
        return float(abs(self.state_filter.feedback.smooth_velocity).max())

    def _check_effect(self, now: float, state: State, response: Response) -> None:
        feedback = self.state_filter.feedback
        rings = self.state_filter.watch_ringing(feedback.velocity, _RINGING_SPEED)
        reaction = self.limits.reaction_time(response)
        trend = self._watch.judge(now, state.position, feedback.smooth_velocity, reaction)
        if rings:
            self.failure = "the arm kept shaking under the brake"
        elif trend is Trend.RISING:
            self.failure = "the brake did not slow the arm"
        self._is_released = self.failure is not None or trend is Trend.LINGERING
        self._release_speed = self._speed()

    def _damp(self, response: Response, elapsed: float) -> None:
        state_filter = self.state_filter
        limits = self.limits
        position = state_filter.feedback.position
        velocity = state_filter.feedback.velocity
        limit = state_filter.heat.torque_limit()
        rate = limits.brake_rate(response)
        inertia = limits.inertia(position) * response.least_inertia_ratio
        if limits.hangs:
            self.support.regulate(response, elapsed)
        # Near rest the raw velocity is mostly noise, which full gain would turn into a buzz.
        signal_to_noise = abs(velocity) / (8 * state_filter.noise.velocity + 1e-9)
        share = 1.0 if response.lag else min(max(*signal_to_noise, _LEAST_GAIN_SHARE), 1.0)
        wanted = self.support.torque - share * rate * inertia @ velocity
        (m11, m12), (_, m22) = inertia.tolist()
        torque = np.array(saturate_brake_torque(wanted.tolist(), (m11, m12, m22), limit.tolist()))
        # The motor's own damping does a part, which goes on if the link is lost now.
        damping = limits.damping if state_filter.driver.damps else _ZEROS
        damping = np.minimum(damping, limit / np.maximum(abs(velocity), 1e-9))
        motor_torque = damping * velocity
        state_filter.send(saturate(torque - motor_torque, limit) + motor_torque, damping)

    def _cancel_impulse(self, elapsed: float) -> None:
        """With both joints in step, so that this is right however the arm is wired."""
        limits = self.limits
        time_left = (abs(self._impulse) / limits.pulse_torque).max()
        torque = -self._impulse / max(time_left, limits.tick)
        self._impulse = self._impulse * max(1 - elapsed / max(time_left, 1e-9), 0.0)
        self.state_filter.send(torque, limits.damping)

    def _watch_rest(self, state: State | None, elapsed: float) -> None:
        """Judged by the smoothed angles, because a velocity may have a bias."""
        if state is None:
            self.at_rest = False
            self._smoothed = None
            self._rest_pose = _NO_POSE
            return
        last = state.position if self._smoothed is None else self._smoothed
        self._smoothed = last + min(elapsed / _REST_FILTER_TIME, 1.0) * (state.position - last)
        allowed = _REST_ANGLE + self.state_filter.noise.position + self.state_filter.resolution
        allowed = allowed * (4 if self.at_rest else 1)
        if self.support.torque.any() or not (abs(self._smoothed - self._rest_pose) < allowed).all():
            self.at_rest = False
            self._rest_pose = self._smoothed
            self._still_since = state.arrival
        elif state.arrival - self._still_since > _REST_TIME:
            self.at_rest = True


def saturate_brake_torque(
    wanted: Pair, inertia: Sequence[float], limit: Pair
) -> tuple[float, float]:
    """The torque within `limit` that leaves the least kinetic energy; three clamps find it.

    Clipping each joint alone would let the lighter link whip round while the other saturates.
    """
    m11, m12, m22 = inertia
    first = min(max(wanted[0], -limit[0]), limit[0])
    second = min(max(wanted[1] + m12 / m11 * (first - wanted[0]), -limit[1]), limit[1])
    first = min(max(wanted[0] + m12 / m22 * (second - wanted[1]), -limit[0]), limit[0])
    return first, second
