"""Bringing the arm to rest, and letting one that hangs down slowly."""

from collections.abc import Sequence

import numpy as np

from sim2arm.hardware.driver import Pair
from sim2arm.hardware.safety.energy_watch import EnergyWatch, Trend
from sim2arm.hardware.safety.gravity_support import GravitySupport
from sim2arm.hardware.safety.limits import Response, within
from sim2arm.hardware.state_filter import State, StateFilter

_REST_TIME = 0.3  # s
_REST_ANGLE = 0.002  # rad, beyond the sensor's noise and step
_SMOOTHING = 0.04  # s, of the angles by which rest is judged
_QUIET = 0.2  # of the gain, at rest
_RINGING = 0.04  # rad/s: an oscillation that is smaller does no harm
_SLIPPING = 0.5  # rad/s gained since it let go of a lingering arm, at which it takes hold again
_NOWHERE = np.full(2, np.inf)
_NONE = np.zeros(2)


class Brake:
    """Damps the arm within the torque limits, and holds up no more of its weight than needed.

    Its feedback is delayed, so it watches its own effect. If the arm rings, it acts on softer
    readings. If that does not help, or the arm gains energy, it lets go: the motors' own damping
    is left, and `failure` says why. An arm that rests or lingers ends with no torque. Without a
    `response`, the wiring is unproven and feedback could push the wrong way, so the stop is blind.
    It then only takes back the `impulse` (2,), in N m s, of a pulse that was cut short.
    """

    def __init__(
        self, state_filter: StateFilter, response: Response | None, impulse: np.ndarray = _NONE
    ) -> None:
        self.state_filter = state_filter
        self.limits = state_filter.limits
        self._response = response
        self._impulse = impulse
        self.at_rest = False
        self.failure: str | None = None
        self._time = state_filter.driver.now()
        self._take_hold(self._time, from_rest=False)
        self._let_go_speed = 0.0
        self._lag_at_rest: float | None = None
        self._smoothed: np.ndarray | None = None
        self._rest_pose = _NOWHERE
        self._still_since = 0.0
        self._frozen: tuple[int, float] | None = None

    @property
    def has_set_down(self) -> bool:
        """Whether the arm would stay as it is without the brake."""
        is_idle = self._has_let_go and not self.support.torque.any()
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
            self._take_hold(last_tick, from_rest=True)
        elif (
            self._has_let_go and not self.failure and self._speed() > self._let_go_speed + _SLIPPING
        ):
            self._take_hold(now, from_rest=False)
        if state and self._response is None and self._impulse.any():
            return self._take_back(elapsed)
        self._impulse = _NONE
        is_doubted = self._frozen or not state_filter.is_trusted
        if state is None or self._response is None or is_doubted or self.at_rest:
            self.support.torque = _NONE
            return state_filter.send_blind_stop()
        response = state_filter.with_lag(self._response)
        if not self._has_let_go:
            self._check_effect(now, state, response)
        if self._has_let_go:
            self.support.fade(elapsed)
            state_filter.send(self.support.torque, self.limits.damping)
        else:
            self._damp(response, elapsed)

    def _take_hold(self, now: float, from_rest: bool) -> None:
        self._watch = EnergyWatch(self.limits, now, from_rest)
        self.support = GravitySupport(self.state_filter)
        self._has_let_go = self.failure is not None

    def _restore_lag(self) -> None:
        """The next motion is a hand's. Its shaking says nothing lasting of the joints."""
        if self._lag_at_rest is None:
            self._lag_at_rest = self.state_filter.feedback.lag
        self.state_filter.feedback.set_lag(self._lag_at_rest)

    def _speed(self) -> float:
        return float(abs(self.state_filter.feedback.smooth_velocity).max())

    def _check_effect(self, now: float, state: State, response: Response) -> None:
        feedback = self.state_filter.feedback
        rings = self.state_filter.watch_ringing(feedback.velocity, _RINGING)
        reaction = self.limits.reaction(response)
        trend = self._watch.judge(now, state.position, feedback.smooth_velocity, reaction)
        if rings:
            self.failure = "the arm kept shaking under the brake"
        elif trend is Trend.RISING:
            self.failure = "the brake did not slow the arm"
        self._has_let_go = self.failure is not None or trend is Trend.LINGERING
        self._let_go_speed = self._speed()

    def _damp(self, response: Response, elapsed: float) -> None:
        state_filter = self.state_filter
        limits = self.limits
        position = state_filter.feedback.position
        velocity = state_filter.feedback.velocity
        limit = state_filter.heat.torque_limit()
        rate = limits.brake_rate(response)
        inertia = limits.inertia(position) * response.lightest
        if limits.hangs:
            self.support.regulate(response, elapsed)
        # Near rest the raw velocity is mostly noise, which full gain would turn into a buzz.
        clarity = abs(velocity) / (8 * state_filter.noise.velocity + 1e-9)
        share = 1.0 if response.lag else min(max(*clarity, _QUIET), 1.0)
        wanted = self.support.torque - share * rate * inertia @ velocity
        entries = inertia.take([0, 1, 3]).tolist()
        torque = np.array(nearest_allowed(wanted.tolist(), entries, limit.tolist()))
        # The motor's own damping does a part, which goes on if the link is lost now.
        damping = limits.damping if state_filter.driver.damps else _NONE
        damping = np.minimum(damping, limit / np.maximum(abs(velocity), 1e-9))
        own = damping * velocity
        state_filter.send(within(torque - own, limit) + own, damping)

    def _take_back(self, elapsed: float) -> None:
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
            self._rest_pose = _NOWHERE
            return
        last = state.position if self._smoothed is None else self._smoothed
        self._smoothed = last + min(elapsed / _SMOOTHING, 1.0) * (state.position - last)
        allowed = _REST_ANGLE + self.state_filter.noise.position + self.state_filter.resolution
        allowed = allowed * (4 if self.at_rest else 1)
        if self.support.torque.any() or not (abs(self._smoothed - self._rest_pose) < allowed).all():
            self.at_rest = False
            self._rest_pose = self._smoothed
            self._still_since = state.arrival
        elif state.arrival - self._still_since > _REST_TIME:
            self.at_rest = True


def nearest_allowed(wanted: Pair, inertia: Sequence[float], limit: Pair) -> tuple[float, float]:
    """The torque within `limit` that leaves the least kinetic energy; three clamps find it.

    Clipping each joint alone would let the lighter link whip round while the other saturates.
    """
    m11, m12, m22 = inertia
    first = min(max(wanted[0], -limit[0]), limit[0])
    second = min(max(wanted[1] + m12 / m11 * (first - wanted[0]), -limit[1]), limit[1])
    first = min(max(wanted[0] + m12 / m22 * (second - wanted[1]), -limit[0]), limit[0])
    return first, second
