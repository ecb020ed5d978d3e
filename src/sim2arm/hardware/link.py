"""A driver as the guard sees it: in the URDF's signs and zeros, and with bad readings held back."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from sim2arm.hardware.driver import Driver, Reading
from sim2arm.hardware.envelope import Envelope, Fault, within
from sim2arm.hardware.velocity import VelocityEstimator

_JUMP = 0.1  # rad that a reading may differ from what the speeds explain
_MISMATCH, _MEMORY = 0.06, 0.5  # rad that angle and velocity may disagree by, over so many s
_CREEP = 0.1  # rad/s that a resting joint may report
_LOST_TRAVEL = 0.01  # rad that the velocity may claim while the position stays the same
_DRIFT = 0.01  # a reading: how quickly a longer transit becomes the usual one
_LASTING = 0.5  # s after which late readings are no backlog
_NONE = np.zeros(2)


class State(NamedTuple):
    """One accepted reading, in the URDF's joint angles."""

    arrival: float  # s, on the driver's `now`
    time: float  # s on the same clock, but spaced as the stamps are
    position: np.ndarray  # (2,), rad
    velocity: np.ndarray  # (2,), rad/s


class Link:
    """Everything that reaches the motors passes `send`, which clips it to the peak limit."""

    def __init__(self, driver: Driver, envelope: Envelope) -> None:
        self.driver, self.envelope = driver, envelope
        settings = envelope.settings
        self._sign, self._offset = np.array(settings.sign, float), np.array(settings.offset)
        self._scale = np.array(settings.torque_scale)
        self.state: State | None = None
        self.count = 0  # of accepted readings
        self.torque, self.damping = _NONE, _NONE  # as last sent
        self.jump: str | None = None  # latched: the readings cannot be trusted until a preflight
        self._suspect: State | None = None
        self._stamp: float | None = None
        self._errors: deque[str | None] = deque([None, None], maxlen=2)
        self._rejected = ""
        self._estimator = VelocityEstimator(1.4 * envelope.period)
        self._late_since = math.inf
        self._transit = math.inf  # from the stamps' clock to ours, at the quickest
        most = envelope.most
        self._blur = 4 * most["position_noise"] + most["encoder_resolution"] + most["backlash"]
        self._mismatch = self._travel = _NONE
        self._mismatched = self._early = False
        self._free = np.isinf(envelope.arm.upper)
        self._moved_at, self._claimed = [0.0, 0.0], [0.0, 0.0]
        self._acceleration = float(envelope.arm.torque_limit.sum()) / envelope.least_inertia

    def send(self, torque: np.ndarray, damping: np.ndarray = _NONE) -> None:
        """Command `torque` in N m, less `damping` times the velocity on motors that can."""
        if not math.isfinite(torque[0] + torque[1]):
            torque, damping = _NONE, self.envelope.damping
        self.torque, self.damping = within(torque, self.envelope.torque_limit), damping
        effort = self._sign * self._scale * self.torque
        self.driver.write(effort.tolist(), (self._scale * damping).tolist())

    def send_blind_stop(self) -> None:
        """The stop that needs no state: the motor's own damping, or else no torque."""
        self.send(_NONE, self.envelope.damping)

    def applied(self) -> np.ndarray:
        """The torque in N m that the last command amounts to."""
        if self.state is None or not self.driver.damps:
            return self.torque
        return self.torque - self.damping * self.state.velocity

    def receive(self) -> bool:
        """Take in what the driver has, and say whether `state` is new."""
        before, readings = self.count, self.driver.read()
        now = self.driver.now()  # afterwards, so that a stall in between makes them late
        for reading in readings:
            self._take(reading, now)
        return self.count > before

    def usable(self, now: float) -> State | None:
        """The state, unless it is too old or too doubtful to compute a torque from."""
        return None if self._doubt(now) else self.state

    def checked(self, now: float) -> State:
        """The state, or a Fault that says what is wrong with it or with a motor."""
        # An error counts on its second frame: one frame may be garbled.
        problem = (self._errors[0] and self._errors[1]) or self._doubt(now)
        if problem or self.state is None:
            raise Fault(problem)
        return self.state

    def _doubt(self, now: float) -> str | None:
        envelope, state = self.envelope, self.state
        if self.jump:
            return self.jump
        if state is None or now - state.time > envelope.timeout:
            age = "" if state is None else f" for {1000 * (now - state.time):.0f} ms"
            cause = self._rejected or self.driver.trouble
            return f"no fresh state from the arm{age}" + (f": {cause}" if cause else "")
        for joint, name in enumerate(envelope.names):
            allowed = _LOST_TRAVEL + 3 * envelope.most["encoder_resolution"][joint]
            still = state.arrival - self._moved_at[joint]
            if abs(self._claimed[joint]) > allowed and still > 0.7 * envelope.timeout:
                return (
                    f"the state is stuck: {name} reports {state.velocity[joint]:.2f} rad/s, and "
                    f"its angle does not change"
                )
        return None

    def _take(self, reading: Reading, now: float) -> None:
        self._errors.append(reading.error)
        if reading.stamp == self._stamp:
            self._rejected = "its stamps are frozen"
            return
        self._stamp = reading.stamp
        position = self._sign * reading.position + self._offset
        if not math.isfinite(reading.stamp + position[0] + position[1]):
            self._rejected = f"its angles are not finite: {list(reading.position)}"
            return
        measured = reading.velocity is not None and math.isfinite(sum(reading.velocity))
        last = self.state
        if last and self._free.any():  # some drivers wrap the angle of a joint that turns freely
            position -= self._free * math.tau * np.rint((position - last.position) / math.tau)
        velocity = self._sign * reading.velocity if measured else last.velocity if last else _NONE
        transit = now - reading.stamp
        if self._is_late(transit, now):
            return
        state = State(now, reading.stamp + self._transit, position, velocity)
        if last and now - last.arrival <= self.envelope.timeout:
            if not self._plausible(last, state):
                return
            if measured:
                self._compare(last, state)
        if not measured:
            self._estimator.add(round(1e9 * reading.stamp), position.tolist())
            state = state._replace(velocity=np.array(self._estimator.velocity()))
        for joint in (0, 1):
            speed = state.velocity[joint]
            if last is None or position[joint] != last.position[joint] or abs(speed) < _CREEP:
                self._moved_at[joint], self._claimed[joint] = now, 0.0
            else:
                self._claimed[joint] += speed * (now - last.arrival)
        self.state, self._suspect, self._rejected = state, None, ""
        self.count += 1

    def _is_late(self, transit: float, now: float) -> bool:
        """Tell a backlog from fresh readings, whichever clock stamps them."""
        late = transit - self._transit
        early, self._early = self._early, -math.inf < late < -self.envelope.timeout
        if self._early and not early:  # one stamp may be garbled
            return True
        if late > self.envelope.timeout:
            self._late_since = min(self._late_since, now)
            self._rejected = f"its readings come {1000 * late:.0f} ms later than they did"
            if now - self._late_since < _LASTING + self.envelope.timeout:
                return True
            # A clock was set, or the link has slowed. Only preflight can tell which.
            self.jump, self._transit = self._rejected, transit
        self._late_since = math.inf
        self._transit = min(transit, self._transit + _DRIFT * abs(transit - self._transit))
        return False

    def _plausible(self, last: State, state: State) -> bool:
        """Hold back one reading that does not follow from the last. A second one is no glitch."""
        moved, sped = self._surprise(last, state)
        if not (moved or sped):
            return True
        suspect, self._suspect = self._suspect, state
        self._rejected = "its readings jump"
        if suspect is None or any(self._surprise(suspect, state)):
            return False
        if moved:
            change = state.position - last.position
            joint = int(abs(change).argmax())
            self.jump = (
                f"the angle of {self.envelope.names[joint]} jumped by {change[joint]:.2f} rad"
            )
        return True

    def _compare(self, last: State, state: State) -> None:
        """The brake pushes against the velocity, so one that goes wrong would drive the arm."""
        elapsed = state.time - last.time
        if not 0 < elapsed < self.envelope.timeout:
            return
        turned = state.position - last.position
        claimed = (state.velocity + last.velocity) * (elapsed / 2)
        kept = math.exp(-elapsed / _MEMORY)
        self._mismatch = kept * self._mismatch + turned - claimed
        self._travel = kept * self._travel + np.maximum(abs(claimed), abs(turned) - self._blur)
        wrong = abs(self._mismatch) > _MISMATCH + 2 * self._blur + self._travel / 2
        doubted, self._mismatched = self._mismatched, wrong.any()
        if doubted and wrong.any():  # one reading may be garbled
            name = self.envelope.names[wrong.argmax()]
            self.jump = (
                self.jump or f"the velocity of {name} does not match the change in its angle"
            )
            self._mismatch = _NONE

    def _surprise(self, last: State, state: State) -> tuple[bool, bool]:
        """Whether an angle, and whether a speed, changed by more than the arm can."""
        elapsed = max(abs(state.time - last.time), state.arrival - last.arrival)
        gained = self._acceleration * elapsed
        speed = max(*abs(last.velocity), *abs(state.velocity)) + min(gained, 5.0)
        reach = _JUMP + 2 * speed * (elapsed + self.envelope.period)
        moved, sped = state.position - last.position, state.velocity - last.velocity
        return max(abs(moved)) > reach, max(abs(sped)) > 1.0 + 2 * gained
