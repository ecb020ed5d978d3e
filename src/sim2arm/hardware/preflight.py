"""Short, weak pulses that show how an arm is wired and how it responds.

No pulse depends on a reading, and each burst's impulses cancel. So whatever is miswired, the arm
goes a little way, comes back and stops.
"""

import math
from collections.abc import Generator, Iterator

import numpy as np

from sim2arm.hardware.envelope import Fault, within
from sim2arm.hardware.findings import (
    BUILT_IN_GRAVITY,
    Findings,
    check_wiring,
    measure,
    way_to_coupling,
)
from sim2arm.hardware.hover import HEIGHT, Hover
from sim2arm.hardware.link import Link
from sim2arm.hardware.pulse_fit import PulseFit

TORQUE_SHARE = 0.3  # of the peak limit, beside the support against gravity
_WARNING, _SETTLE_TIME, _MOVE_TIME, _PAUSE = 0.5, 1.0, 1.5, 0.08  # s
_NUDGE, _WIDTH, _SLOW = 0.08, 0.14, 0.3  # s of a pulse: a nudge's, a swing's, and the longest
_SWING, _LEAN, _STRAY = 0.07, 0.35, 0.5  # rad: a burst's aim, a lean's, and what ends the test
_NOISY = 0.05  # rad/s of noise in the velocity, above which one swing is too few
_RESTLESS, _STIRRED = 0.1, 0.004  # rad
_PACE = 4.0  # rad/s: an arm with a lower speed limit gets smaller and slower swings
_MAX_NUDGES, _MAX_SWINGS = 20, 12
_STEP, _LEAST_GROWTH = (
    2.0,
    1.3,
)  # aims that a nudge may add to the last, unless it grows this little
_CERTAIN = 0.9  # of the motion explained
_OUT_AND_BACK = (1.0, -1.0, -1.0, 1.0)


class Preflight:
    """`run` yields one torque (2,) in N m a tick, and returns Findings or raises a Fault."""

    def __init__(self, link: Link) -> None:
        self._link, self._driver, self._envelope = link, link.driver, link.envelope
        envelope, arm = link.envelope, link.envelope.arm
        state = link.checked(self._driver.now())
        self._home, self._hover = state.position, Hover(envelope, state)
        above, below = arm.upper - self._home, self._home - arm.lower
        self._direction = np.where(above < np.minimum(below, _STRAY), -1.0, 1.0)
        self._cap = np.minimum(TORQUE_SHARE * arm.torque_limit, envelope.torque_limit)
        self._slower = math.sqrt(max(_PACE / envelope.speed.min(), 1.0))
        self._aim = _SWING / self._slower
        self._drift = np.zeros(2)  # rad/s, left from the last burst
        self._states: list[tuple[float, ...]] = []
        self._sent: list[tuple[float, ...]] = []
        # An arm that hangs would not stay where it was put.
        self._elbow_move = 0.0 if envelope.hangs else way_to_coupling(envelope, self._home)
        self._leans = envelope.hangs and not self._hover.loaded.any()
        axis = abs(arm.axes[2]).argmax()
        senses = self._direction * np.sign(arm.axes[2, axis]) * (1.0, arm.elbow_sign)
        ways = [
            f"{name} {'counter-clockwise' if sense > 0 else 'clockwise'}"
            for name, sense in zip(arm.joint_names, senses, strict=True)
        ]
        self.announcement = (
            f"preflight: stand clear. For a few seconds, pulses of up to {self._cap.max():.2g} N m "
            f"move the joints a few degrees and back. Seen from +{'xyz'[axis]} of "
            f"{arm.root_frame}: {', and then '.join(ways)}"
        )
        if self._hover.loaded.any():
            self.announcement += f". First, the arm rises by {HEIGHT:g} rad"
        if self._leans:
            self.announcement += f". Last, the arm leans out by up to {_LEAN:g} rad"
        if self._elbow_move:
            self.announcement += f". Also, {arm.joint_names[1]} turns by {self._elbow_move:.1f} rad"

    def run(self) -> Generator[np.ndarray, None, Findings]:
        """Listen, take the arm's weight, pulse it ever harder until it moves, and analyse."""
        count, began = self._link.count, self._driver.now()
        yield from self._hold(None, _WARNING)
        rate = (self._link.count - count) / (self._driver.now() - began)
        if self._travel(0).max() > _RESTLESS:
            raise Fault("preflight: the arm moves with no torque. Let it come to rest")
        if self._hover.loaded.any():
            while not self._hover.aloft:
                yield from self._hold(np.zeros(2), 0.0)
            yield from self._hold(np.zeros(2), _SETTLE_TIME)
            self._start_afresh()
        try:
            fit, enough = yield from self._test_wiring()
            if self._elbow_move:
                yield from self._move(fit, np.array([0.0, self._elbow_move]), _MOVE_TIME)
                yield from self._move(fit, np.zeros(2), _MOVE_TIME / 3)
                self._start_afresh()
                fit, enough = yield from self._test_wiring()
            yield from self._swing(fit, enough)
            fit = self._fit()
            yield from self._hold(np.zeros(2), 0.0)
            findings = measure(self._envelope, fit, rate)
            if self._leans:
                yield from self._feel_weight(fit)
            return findings
        except Fault:
            while not self._hover.land():  # if the arm has strayed, this ends at once
                yield from self._hold(np.zeros(2), 0.0)
            raise

    def _start_afresh(self) -> None:
        del self._states[:-1], self._sent[:-1]
        self._home = np.array(self._states[0][1:3])

    def _test_wiring(self) -> Generator[np.ndarray, None, tuple[PulseFit, np.ndarray]]:
        """Pulses that barely overcome friction can look miswired, so they get a second try."""
        gentle = 0.5 * self._aim * self._envelope.least_inertia / (_NUDGE * self._slower) ** 2
        enough = np.minimum(gentle, self._cap)  # as if each motor drove the lightest link
        for aim in (self._aim, 2 * self._aim):
            for joint in (0, 1):
                enough[joint] = yield from self._nudge(joint, enough[joint], aim)
            fit = self._fit()
            yield from self._hold(np.zeros(2), 0.0)
            try:
                check_wiring(self._envelope, fit)
                break
            except Fault:
                if aim > self._aim or fit.explained > _CERTAIN:
                    raise
        return fit, enough

    def _move(self, fit: PulseFit, turn: np.ndarray, duration: float) -> Iterator[np.ndarray]:
        """Feedback is safe by now: each motor is known to turn as its encoder counts."""
        rate = min(0.3 / (fit.delay + 0.02), 8.0)
        least = 1 / self._envelope.inertia(self._home).diagonal()
        gain = rate / np.maximum(fit.mobility.diagonal(), least)
        start, began, share = self._home, self._driver.now(), 0.0
        while share < 1:
            share = min((self._driver.now() - began) / (duration * self._slower), 1.0)
            self._home, state = start + share * turn, np.array(self._states[-1])
            torque = gain * (rate / 2 * (self._home - state[1:3]) - state[3:])
            yield from self._hold(within(torque, self._cap), 0.0)

    def _feel_weight(self, fit: PulseFit) -> Iterator[np.ndarray]:
        """Lean a hanging arm out and back. Friction and inertia cancel, and its weight is left."""
        yield from self._move(fit, np.zeros(2), _MOVE_TIME / 3)
        del self._states[:-1], self._sent[:-1]
        for way in (1, -1, 0):
            turn = np.array([way * _LEAN * self._direction[0], 0.0])
            yield from self._move(fit, turn, _MOVE_TIME / (2 if way else 5))
        states = np.array(self._states)
        weight = self._envelope.weight(states[:, 1:3])[:, 0].mean()
        change = states[-1] - states[0]  # it may have been swinging
        slowing = self._envelope.inertia(self._home)[0] @ change[3:] / change[0]
        felt = np.mean(self._sent, axis=0)[1] - slowing
        if abs(weight) > self._envelope.most["friction"][0] + abs(slowing) and felt / weight < 0.4:
            name = self._envelope.names[0]
            raise Fault(f"preflight: {name} does not feel its weight, so {BUILT_IN_GRAVITY}")

    def _nudge(self, joint: int, torque: float, aim: float) -> Generator[np.ndarray, None, float]:
        """Pulse one motor, from `torque` up, until the arm moves by about `aim` rad.

        Returns the torque in N m that was enough to move the arm.
        """
        cap, width = self._cap[joint], _NUDGE * self._slower
        # Once friction lets go, all further torque moves the arm, so it may grow only in steps.
        step = _STEP * self._aim / width**2 / abs(self._envelope.mobility(self._home, width / 2))
        step = step[:, joint].min()
        yield from self._calm(width)
        for _ in range(_MAX_NUDGES):
            push = torque * self._direction * (np.arange(2) == joint)
            travel = (yield from self._burst(np.outer(_OUT_AND_BACK, push), width)).max()
            if travel > 0.5 * aim or width > 2 * _WIDTH * self._slower:
                break
            growth = 0.8 * aim / max(travel, 0.3 * aim)
            growth = min(growth, max(1 + step / torque, _LEAST_GROWTH))
            width *= np.sqrt(max(growth * torque / cap, 1.0))
            torque = min(growth * torque, cap)
        if travel < 2 * _STIRRED:
            raise Fault(
                f"preflight: the arm does not move under {torque:.2g} N m on "
                f"{self._envelope.names[joint]}. The motor is off or blocked, the readings are "
                f"stuck, or the torque's scale is far too small"
            )
        return torque

    def _calm(self, width: float) -> Iterator[np.ndarray]:
        """Let the last burst's swinging die down, lest it pass for the next one's effect."""
        end = self._driver.now() + _SETTLE_TIME
        while self._drift.max() * 4 * width > self._aim and self._driver.now() < end:
            yield from self._burst(np.zeros((1, 2)), _PAUSE)

    def _swing(self, fit: PulseFit, enough: np.ndarray) -> Iterator[np.ndarray]:
        """Swing the first joint once and the second twice: this shows the whole arm's mass."""
        inertia = self._envelope.inertia(self._home)
        signs = self._direction * np.transpose([np.repeat(_OUT_AND_BACK, 2), _OUT_AND_BACK * 2])
        shape = signs * (1.0, 3.0) * self._aim / (_WIDTH * self._slower) ** 2 @ inertia
        strongest = (self._cap / abs(shape).max(axis=0)).min()
        lighter = abs(fit.mobility).sum() / abs(np.linalg.inv(inertia)).sum()
        size, boost = 1.5 / max(1.3 * lighter, 1.0), np.zeros(2)
        wanted = min((self._envelope.most["velocity_noise"].max() / _NOISY) ** 2, 3.0)  # swings
        for _ in range(_MAX_SWINGS):
            strength = min(size, strongest)
            width = min(_WIDTH * self._slower * np.sqrt(size / strength), _SLOW)
            travel = yield from self._burst(strength * shape + boost * signs, width / 2)
            weak = travel < 0.3 * self._aim
            if travel.max() < 0.6 * self._aim and width < _SLOW:
                size *= 2
            elif (weak & (boost < self._cap)).any():  # friction holds one joint
                size /= max(travel.max() / self._aim, 1.0)
                boost += weak * np.maximum(boost / 2, enough / 4)
            elif (wanted := wanted - 1) <= 0:
                break

    def _burst(self, torques: np.ndarray, width: float) -> Generator[np.ndarray, None, np.ndarray]:
        """Hold each of `torques` (n, 2) for `width` s, and return the travel that they add."""
        first, tick = len(self._states) - 1, self._envelope.tick
        leftover = np.minimum(self._drift * len(torques) * width / 2, 1.5 * self._aim)
        for torque in torques:
            yield from self._hold(within(torque, self._cap), round(width / tick) * tick)
        last = len(self._states) - 1
        yield from self._hold(np.zeros(2), _PAUSE)
        self._drift = abs(np.mean(self._states[(last + len(self._states)) // 2 :], axis=0)[3:])
        return self._travel(first) - leftover

    def _fit(self) -> PulseFit:
        return PulseFit(self._envelope, np.array(self._states), np.array(self._sent))

    def _hold(self, torque: np.ndarray | None, duration: float) -> Iterator[np.ndarray]:
        """Apply `torque` on top of the support for `duration` s or a tick; None is neither."""
        link, now = self._link, self._driver.now()
        end = now + max(duration - self._envelope.tick / 2, 0.0)
        while True:
            state = link.checked(now)
            if not self._states or state.time > self._states[-1][0]:
                self._states.append((state.time, *state.position, *state.velocity))
            strayed = abs(state.position - self._home)
            if strayed.max() > _STRAY:
                name = self._envelope.names[strayed.argmax()]
                raise Fault(
                    f"preflight: {name} strayed by over {_STRAY:g} rad. The joints may be swapped, "
                    f"a sign flipped, or the torque's scale far too large"
                )
            total = np.zeros(2) if torque is None else self._hover.torque(state, now) + torque
            total = within(total, self._envelope.torque_limit)
            self._sent.append((now, *total))
            yield total
            if (now := self._driver.now()) >= end:
                return

    def _travel(self, first: int) -> np.ndarray:
        """Each joint's range in rad since the state `first`, less the sensor's noise."""
        travel = np.ptp(self._states[first:], axis=0)[1:3]
        return travel - 4 * self._envelope.most["position_noise"]
