"""A driver as the guard sees it: in the URDF's signs and zeros, and with bad readings held back."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from sim2arm.control.ringing import FeedbackFilter
from sim2arm.hardware.driver import Driver, Reading
from sim2arm.hardware.homing import POWER_UP, Zero
from sim2arm.hardware.safety.heat import Heat
from sim2arm.hardware.safety.limits import Fault, Response, SafetyLimits, saturate
from sim2arm.hardware.velocity import VelocityEstimator

_MAX_JUMP = 0.1  # rad by which an angle may change beyond what the speeds explain
_MAX_MISMATCH = 0.06  # rad by which the angle and the integrated velocity may disagree
_MISMATCH_TIME = 0.5  # s: the time constant with which that mismatch is forgotten
_VELOCITY_BIAS = 0.1  # rad/s that a resting joint may report
_MAX_UNSEEN_TRAVEL = 0.01  # rad of integrated velocity while the angle stays the same
_LATENCY_WINDOW = 0.5  # s over which the least latency is taken as the new baseline
_MAX_CLOCK_SKEW = 0.01  # s/s by which the stamps' clock may be slow. More is a growing queue
_COARSEST_RESOLUTION = 0.01  # rad: the encoder's step, until a smaller one has been seen
_BACKLOG_TIME = 0.5  # s in which a backlog must drain; after that the latency has changed
LOAD_TIME = 0.25  # s: the time constant of `load`, the mean torque
_ZEROS = np.zeros(2)


class State(NamedTuple):
    """One accepted reading, in the URDF's joint angles."""

    arrival: float  # s, on the driver's `now`
    time: float  # s on the same clock, but spaced as the stamps are
    position: np.ndarray  # (2,), rad
    velocity: np.ndarray  # (2,), rad/s


class Noise(NamedTuple):
    """The readings' standard deviations (2,). The defaults stand until preflight has listened."""

    position: np.ndarray = np.full(2, 0.002)  # rad
    velocity: np.ndarray = np.full(2, 0.05)  # rad/s


class StateFilter:
    """Everything that reaches the motors passes `send`, which keeps it within peak and heat."""

    def __init__(self, driver: Driver, limits: SafetyLimits) -> None:
        self.driver = driver
        self.limits = limits
        settings = limits.settings
        self._sign = np.array(settings.sign, float)
        self._offset = np.array(settings.offset)
        self._scale = np.array(settings.torque_scale)
        self.state: State | None = None
        self.count = 0  # of accepted readings
        self.torque = _ZEROS  # as last sent
        self.damping = _ZEROS  # as last sent
        self.jump: str | None = None  # latched: the readings cannot be trusted until a preflight
        self.load = _ZEROS  # N m, the recent mean of the torque
        self.needs_preflight = True  # until one passes, and whenever its result is in doubt
        self.noise = Noise()
        # The least change of each angle so far, in rad.
        self.resolution = np.full(2, _COARSEST_RESOLUTION)
        self.zero = Zero(driver, limits)
        self.heat = Heat(limits)
        self.feedback = FeedbackFilter()
        self._sent_at = driver.now()
        self._received_at = self._sent_at
        self._jump_kind = ""
        self._suspect: State | None = None
        self._stamp: float | None = None
        self._errors: deque[str | None] = deque([None, None], maxlen=2)
        self._rejected = ""
        self._estimator = VelocityEstimator(1.4 * limits.period)
        self._late_since = math.inf
        self._latency = math.inf  # s from the stamps' clock to ours, at the least
        self._recent_latency = math.inf  # the least since `_recent_from`
        self._recent_from = -math.inf
        self._last_latency = -math.inf
        self._mismatch = _ZEROS
        self._travel = _ZEROS
        self._mismatched = False
        self._early = False
        self._free = np.isinf(limits.arm.upper)
        self._moved_at = [0.0, 0.0]
        self._unseen_travel = [0.0, 0.0]
        self._max_acceleration = float(limits.arm.torque_limit.sum()) / limits.least_inertia

    def send(self, torque: np.ndarray, damping: np.ndarray = _ZEROS) -> None:
        """Command `torque` in N m, less `damping` times the velocity on motors that can."""
        if not math.isfinite(torque[0] + torque[1]):
            torque = _ZEROS
            damping = self.limits.damping
        now = self.driver.now()
        applied = self.applied()
        held = now - self._sent_at
        self.heat.add(applied, held)
        self.load = self.load + min(held / LOAD_TIME, 1.0) * (applied - self.load)
        self._sent_at = now
        self.torque = saturate(torque, self.heat.torque_limit())
        self.damping = damping
        effort = self._sign * self._scale * self.torque
        self.driver.write(effort.tolist(), (self._scale * damping).tolist())

    def send_blind_stop(self) -> None:
        """The stop that needs no state: the motor's own damping, or else no torque."""
        self.send(_ZEROS, self.limits.damping)

    def applied(self) -> np.ndarray:
        """The torque in N m that the last command amounts to."""
        if self.state is None or not self.driver.damps:
            return self.torque
        return self.torque - self.damping * self.state.velocity

    def receive(self) -> list[State]:
        """Take in what the driver has, and return the new states. The last is `state`."""
        readings = self.driver.read()
        now = self.driver.now()  # afterwards, so that a stall in between makes them late
        if now - self._received_at > self.limits.timeout:
            self.zero.discount_stall(now - self._received_at)
        self._received_at = now
        return [state for reading in readings if (state := self._take(reading, now))]

    def home(self) -> None:
        """The arm is in its rest pose now: establish its zero, or raise a Fault."""
        before = self.zero.shift
        self.zero.home()
        if (self.zero.shift != before).any():
            self._start_afresh()

    def watch_ringing(self, velocity_error: np.ndarray, least: np.ndarray | float) -> bool:
        """Slow `feedback` if a loop's `velocity_error` (2,) rings by over `least`, in rad/s.

        Returns whether it rings although `feedback` has its longest lag.
        """
        noise = self.noise.velocity * (self.feedback.lag == 0)
        return self.feedback.watch(velocity_error, np.maximum(4 * noise, least))

    def with_lag(self, response: Response) -> Response:
        """`response` as a loop that acts on `feedback` meets it now."""
        return response._replace(lag=self.feedback.lag)

    def answers(self, now: float) -> bool:
        """Whether readings still come, whatever they are worth."""
        return self.state is not None and now - self.state.time <= self.limits.timeout

    def usable(self, now: float) -> State | None:
        """The state, unless it is too old or too doubtful to compute a torque from."""
        return None if self._problem(now) else self.state

    def checked(self, now: float) -> State:
        """The state, or a Fault that says what is wrong with it or with a motor."""
        self.check_motors()
        problem = self._problem(now)
        if problem or self.state is None:
            raise Fault(problem or "no state")
        return self.state

    def check_motors(self) -> None:
        """Raise a Fault for a motor's error, or for readings that can no longer be trusted."""
        if self._errors[0] and self._errors[1]:  # one frame may be garbled
            raise Fault(self._errors[1], kind="motor error")
        if self.jump:
            raise Fault(self.jump, self._jump_kind)

    @property
    def is_trusted(self) -> bool:
        """Whether the angles, for as long as they come, are the URDF's."""
        return not self.jump and self.zero.is_known

    def _distrust(self, kind: str, cause: str) -> None:
        self.jump = cause
        self._jump_kind = kind

    def _problem(self, now: float) -> str | None:
        limits = self.limits
        state = self.state
        if self.jump:
            return self.jump
        if state is None or not self.answers(now):
            age = "" if state is None else f" for {1000 * (now - state.time):.0f} ms"
            cause = self._rejected or self.driver.trouble
            return f"no fresh state from the arm{age}" + (f": {cause}" if cause else "")
        for joint, name in enumerate(limits.names):
            allowed = _MAX_UNSEEN_TRAVEL + 3 * self.resolution[joint]
            still = state.arrival - self._moved_at[joint]
            if abs(self._unseen_travel[joint]) > allowed and still > 0.7 * limits.timeout:
                return (
                    f"the state is stuck: {name} reports {state.velocity[joint]:.2f} rad/s, and "
                    f"its angle does not change"
                )
        return None

    def _start_afresh(self) -> None:
        """The next reading need not follow from the last."""
        self.state = None
        self._estimator = VelocityEstimator(1.4 * self.limits.period)
        self.feedback.restart()

    def _take(self, reading: Reading, now: float) -> State | None:
        self._errors.append(reading.error)
        if reading.stamp == self._stamp:
            self._rejected = "its stamps are frozen"
            return None
        self._stamp = reading.stamp
        if not math.isfinite(reading.stamp + sum(reading.position)):
            self._rejected = f"its angles are not finite: {list(reading.position)}"
            return None
        if self._is_late(now - reading.stamp, now):
            return None
        position = self._sign * reading.position + self._offset + self.zero.shift
        measured = reading.velocity is not None and math.isfinite(sum(reading.velocity))
        last = self.state
        if last and self._free.any():  # some drivers wrap the angle of a joint that turns freely
            position -= self._free * math.tau * np.rint((position - last.position) / math.tau)
        velocity = self._sign * reading.velocity if measured else last.velocity if last else _ZEROS
        time = min(reading.stamp + self._latency, now)
        state = State(now, max(time, last.time) if last else time, position, velocity)
        if last and now - last.arrival <= self.limits.timeout:
            if not self._plausible(last, state):
                return None
            if measured:
                self._check_velocity(last, state)
        is_explained = last is None or self._explains(last, state)
        if self.zero.follow(np.array(reading.position), now, is_explained) and last:
            self._distrust("zero", "the motors may have lost their zero, so the arm must be homed")
        if last and now - last.arrival > POWER_UP:
            may_have_restarted = bool(abs(position - last.position).max() > _MAX_JUMP)
            self.needs_preflight |= may_have_restarted
        if not measured:
            self._estimator.add(round(1e9 * reading.stamp), position.tolist())
            state = state._replace(velocity=np.array(self._estimator.velocity()))
        self._note_motion(last, state)
        self.feedback.add(state.time, position, state.velocity, self.limits.timeout)
        self.state = state
        self._suspect = None
        self._rejected = ""
        self.count += 1
        return state

    def _explains(self, last: State, state: State) -> bool:
        """Whether the speeds rule out that the change across a gap includes a rotor's turn."""
        gap = state.arrival - last.arrival
        if gap <= self.limits.timeout:  # `_plausible` has judged it
            return True
        travels = gap * np.array([_ZEROS, last.velocity, state.velocity])
        change = state.position - last.position
        least = travels.min(axis=0)
        most = travels.max(axis=0)
        unexplained = abs(change - change.clip(least, most))
        if gap > POWER_UP:  # the arm may have stopped at once, and the rest be a new zero
            unexplained = np.maximum(unexplained, most - least)
        step = np.array(self.driver.zero_step)
        return bool(((unexplained < step / 2) | (step == 0)).all())

    def _note_motion(self, last: State | None, state: State) -> None:
        """Keep each encoder's step, and the integrated velocity of an angle that stays the same."""
        for joint, speed in enumerate(state.velocity.tolist()):
            change = abs(state.position[joint] - last.position[joint]) if last else math.inf
            if change:
                self.resolution[joint] = min(self.resolution[joint], change)
            if last is None or change or abs(speed) < _VELOCITY_BIAS:
                self._moved_at[joint] = state.arrival
                self._unseen_travel[joint] = 0.0
            else:
                self._unseen_travel[joint] += speed * (state.arrival - last.arrival)

    def _is_late(self, latency: float, now: float) -> bool:
        """Tell a backlog from fresh readings, whichever clock stamps them."""
        late = latency - self._latency
        was_early = self._early
        self._early = -math.inf < late < -self.limits.timeout
        if self._early and not was_early:  # one stamp may be garbled
            return True
        if late > self.limits.timeout:
            self._late_since = min(self._late_since, now)
            self._rejected = f"its readings come {1000 * late:.0f} ms later than they did"
            if now - self._late_since < _BACKLOG_TIME + self.limits.timeout:
                return True
            # A clock was set, or the link has slowed. Only preflight can tell which.
            self._distrust("latency", self._rejected)
            self._latency = latency
            self._recent_latency = latency
        self._late_since = math.inf
        confirmed = max(latency, self._last_latency)  # by two readings
        self._last_latency = latency
        self._recent_latency = min(self._recent_latency, confirmed)
        self._latency = min(self._latency, confirmed)
        if now - self._recent_from > _LATENCY_WINDOW:
            allowed = self._latency + _MAX_CLOCK_SKEW * min(
                now - self._recent_from, 2 * _LATENCY_WINDOW
            )
            self._latency = min(self._recent_latency, allowed)
            self._recent_latency = math.inf
            self._recent_from = now
        return False

    def _plausible(self, last: State, state: State) -> bool:
        """Hold back one reading that does not follow from the last. A second one is no glitch."""
        angle_jumped, speed_jumped = self._jumps(last, state)
        if not (angle_jumped or speed_jumped):
            return True
        suspect = self._suspect
        self._suspect = state
        self._rejected = "its readings jump"
        if suspect is None or any(self._jumps(suspect, state)):
            return False
        if angle_jumped:
            change = state.position - last.position
            joint = int(abs(change).argmax())
            angle = f"the angle of {self.limits.names[joint]}"
            cause = f"{angle} jumped by {change[joint]:.2f} rad"
            self._distrust(angle, cause)
            self.zero.forget(cause)
        return True

    def _check_velocity(self, last: State, state: State) -> None:
        """The brake pushes against the velocity, so one that goes wrong would drive the arm."""
        elapsed = state.time - last.time
        if not 0 < elapsed < self.limits.timeout:
            return
        turned = state.position - last.position
        integrated = (state.velocity + last.velocity) * (elapsed / 2)
        decay = math.exp(-elapsed / _MISMATCH_TIME)
        angle_error = 4 * self.noise.position + self.resolution
        self._mismatch = decay * self._mismatch + turned - integrated
        self._travel = decay * self._travel + np.maximum(abs(integrated), abs(turned) - angle_error)
        wrong = abs(self._mismatch) > _MAX_MISMATCH + 2 * angle_error + self._travel / 2
        was_mismatched = self._mismatched
        self._mismatched = wrong.any()
        if was_mismatched and wrong.any():  # one reading may be garbled
            velocity = f"the velocity of {self.limits.names[wrong.argmax()]}"
            if not self.jump:
                self._distrust(velocity, f"{velocity} does not match the change in its angle")
            self._mismatch = _ZEROS

    def _jumps(self, last: State, state: State) -> tuple[bool, bool]:
        """Whether an angle, and whether a speed, changed by more than the arm can."""
        elapsed = max(abs(state.time - last.time), state.arrival - last.arrival)
        gained = self._max_acceleration * elapsed
        speed = max(*abs(last.velocity), *abs(state.velocity)) + min(gained, 5.0)
        reach = _MAX_JUMP + 2 * speed * (elapsed + self.limits.period)
        angle_jumped = state.position - last.position
        speed_jumped = state.velocity - last.velocity
        return max(abs(angle_jumped)) > reach, max(abs(speed_jumped)) > 1.0 + 2 * gained
