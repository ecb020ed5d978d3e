"""Bringing the arm to rest, and letting one that hangs down slowly."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from sim2arm.arm.dynamics import coriolis_torque, gravity_torque, mass_matrix
from sim2arm.hardware.driver import Pair
from sim2arm.hardware.envelope import Envelope, Response, within
from sim2arm.hardware.link import Link, State

SINK_SPEED = 0.4  # rad/s
_REST_TIME, _BLIND_TIME, _PARK_TIME = 0.3, 1.0, 14.0  # s; a launcher waits for 15
_MAX_STEPS, _ABSURD = 100, 1e3  # of a forecast, and the rad/s at which it gives up
_QUIET = 0.2  # of the gain, at rest
_REST_ANGLE = 0.002  # rad, beyond the sensor's noise and step
_SMOOTHING = 0.04  # s
_NOWHERE = np.full(2, np.inf)


class Brake:
    """Damps the arm within the torque limits, and holds up no more of its weight than needed.

    The damping only ever takes energy out, and the support only ever opposes gravity. An arm that
    has come to rest, hanging or on something, ends with no torque. Without a `response`, the
    wiring is unproven and feedback could push the wrong way, so the stop is the blind one.
    """

    def __init__(self, link: Link, response: Response | None) -> None:
        self.link, self.envelope, self.response = link, link.envelope, response
        most = self.envelope.most
        self._rest_angle = _REST_ANGLE + most["position_noise"] + most["encoder_resolution"]
        self._noise = 8 * most["velocity_noise"] + 1e-9
        self.at_rest = False
        self.support = np.zeros(2)  # N m against gravity
        self._extra = np.zeros(2)  # N m of support beyond the nominal arm's weight
        if response and link.state:  # an arm with more inertia is about as much heavier
            self._extra = (min(response[1:]) - 1) * abs(self.envelope.weight(link.state.position))
        self._smoothed: np.ndarray | None = None
        self._rest_pose, self._still_since = _NOWHERE, 0.0
        self._frozen: tuple[int, float] | None = None
        self._time = link.driver.now()

    def distrust(self, joint: int) -> None:
        """Stop blindly for as long as this joint repeats its present angle."""
        if self.link.state is not None:
            self._frozen = joint, self.link.state.position[joint]

    def apply(self) -> None:
        """Send one stop. Call it every tick."""
        now = self.link.driver.now()
        elapsed, self._time = min(now - self._time, 4 * self.envelope.tick), now
        state = self.link.usable(now)
        if state is None:
            self.at_rest, self._smoothed, self._rest_pose = False, None, _NOWHERE
        else:
            self._watch_rest(state, elapsed)
            if self._frozen and state.position[self._frozen[0]] != self._frozen[1]:
                self._frozen = None
        if state is None or self.response is None or self._frozen or self.at_rest:
            self.support = np.zeros(2)
            return self.link.send_blind_stop()

        envelope, limit = self.envelope, self.envelope.torque_limit
        inertia = envelope.inertia(state.position) * min(self.response[1:])
        gain = envelope.brake_rate(self.response) * inertia
        if envelope.hangs:
            self._adjust_support(state, gain * envelope.brake_rate(self.response) / 2 * elapsed)
        # Near rest the velocity is mostly noise, which full gain would turn into a buzz.
        share = min(max(*abs(state.velocity) / self._noise, _QUIET), 1.0)
        wanted = (self.support - share * gain @ state.velocity).tolist()
        torque = np.array(
            _nearest_allowed(wanted, inertia.take([0, 1, 3]).tolist(), limit.tolist())
        )
        # The motor's own damping does a part, which goes on if the link is lost now.
        damping = envelope.damping if self.link.driver.damps else np.zeros(2)
        damping = np.minimum(damping, limit / np.maximum(abs(state.velocity), 1e-9))
        own = damping * state.velocity
        self.link.send(within(torque - own, limit) + own, damping)

    def _watch_rest(self, state: State, elapsed: float) -> None:
        """Judged by the smoothed angles, because a velocity may have a bias."""
        last = state.position if self._smoothed is None else self._smoothed
        self._smoothed = last + min(elapsed / _SMOOTHING, 1.0) * (state.position - last)
        allowed = self._rest_angle * (4 if self.at_rest else 1)
        if self.support.any() or not (abs(self._smoothed - self._rest_pose) < allowed).all():
            self._rest_pose, self._still_since, self.at_rest = self._smoothed, state.arrival, False
        elif state.arrival - self._still_since > _REST_TIME:
            self.at_rest = True

    def _adjust_support(self, state: State, gain: np.ndarray) -> None:
        """Hold more while a joint sinks faster than SINK_SPEED, and less while it is slower."""
        weight = self.envelope.weight(state.position)
        upward = np.sign(weight)
        too_fast = within(-upward * state.velocity - SINK_SPEED, np.array(SINK_SPEED))
        most = abs(weight) + np.minimum(self.envelope.weight_error, 2 * abs(weight))
        held = np.clip(abs(weight) + self._extra + gain.diagonal() * too_fast, 0.0, 1.2 * most)
        self._extra, self.support = held - abs(weight), upward * held


def park(brake: Brake, tick: Callable[[], object] | None = None) -> None:
    """Brake until the arm rests, and switch the motors off. `tick` replaces the plain loop's body.

    If it cannot be seen to rest, the motors stay on with the blind stop as their last command.
    """
    link, driver = brake.link, brake.link.driver
    began = seen = driver.now()
    while not brake.at_rest and driver.now() < min(began + _PARK_TIME, seen + _BLIND_TIME):
        if tick:
            tick()
        else:
            link.receive()
            brake.apply()
        seen = driver.now() if link.usable(driver.now()) else seen
        driver.sleep(link.envelope.tick)
    link.send_blind_stop()
    if brake.at_rest:
        driver.disable()


def way_to_rest(
    envelope: Envelope, response: Response, state: State, torque: np.ndarray
) -> np.ndarray:
    """The poses (n, 2) that the arm passes if the brake is called now; the last is its rest.

    `torque` (2,) in N m acts until the brake does. It runs on floats, because it runs every tick.
    """
    body, limit = envelope.body, envelope.torque_limit.tolist()
    reaction = envelope.reaction(response)
    # Because it lags, the brake's last, unsaturated part takes less room than its rate suggests.
    tail = 1 / envelope.brake_rate(response) - reaction
    gain, weight = min(response[1:]) / tail, response.weight1
    (q1, q2), (v1, v2) = state.position.tolist(), state.velocity.tolist()
    (torque1, torque2), step, way = torque.tolist(), reaction + envelope.tick, [(q1, q2)]
    for count in range(_MAX_STEPS):
        sin2, cos2 = math.sin(q2), math.cos(q2)
        m11, m12, m22 = mass_matrix(body, sin2, cos2)
        load1, load2 = gravity_torque(body, math.sin(q1), math.cos(q1), sin2, cos2)
        if count:
            wanted = load1 - gain * (m11 * v1 + m12 * v2), load2 - gain * (m12 * v1 + m22 * v2)
            torque1, torque2 = _nearest_allowed(wanted, (m11, m12, m22), limit)
            if (torque1, torque2) == wanted:
                break
            step = tail * (0.5 if count < 16 else 1.0)
        coriolis1, coriolis2 = coriolis_torque(body, sin2, cos2, v1, v2)
        net1, net2 = (torque1 - load1) / weight - coriolis1, (torque2 - load2) / weight - coriolis2
        scale = step / (m11 * m22 - m12 * m12)
        gain1, gain2 = (m22 * net1 - m12 * net2) * scale, (m11 * net2 - m12 * net1) * scale
        q1, q2 = q1 + (v1 + gain1 / 2) * step, q2 + (v2 + gain2 / 2) * step
        v1, v2 = v1 + gain1, v2 + gain2
        way.append((q1, q2))
        if abs(v1) + abs(v2) > _ABSURD:
            break
    return np.array([*way, (q1 + v1 * weight / gain, q2 + v2 * response.weight2 / gain)])


def _nearest_allowed(wanted: Pair, inertia: Sequence[float], limit: Pair) -> tuple[float, float]:
    """The torque within `limit` that leaves the least kinetic energy; three clamps find it.

    Clipping each joint alone would let the lighter link whip round while the other saturates.
    """
    m11, m12, m22 = inertia
    first = min(max(wanted[0], -limit[0]), limit[0])
    second = min(max(wanted[1] + m12 / m11 * (first - wanted[0]), -limit[1]), limit[1])
    first = min(max(wanted[0] + m12 / m22 * (second - wanted[1]), -limit[0]), limit[0])
    return first, second
