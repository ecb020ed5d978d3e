"""The motions that preflight is made of, and its record of them. Each yields one torque a tick."""

from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from sim2arm.hardware.preflight.hover import Hover
from sim2arm.hardware.preflight.runaway import PULSE_SPEED, check_runaway
from sim2arm.hardware.safety.limits import Fault, saturate
from sim2arm.hardware.state_filter import Noise, State, StateFilter

MAX_EXCURSION = 0.5  # rad from where the arm should be, at which the test ends
PAUSE = 0.08  # s after a burst
_RINGING_SPEED = 0.15  # rad/s of amplitude, above which a loop counts as ringing
_RELEASE_RATE = 4.0  # times the rate at which `press` ramped its torque up
_LEAST_SAMPLES = 8  # readings, for a cubic trend and the noise about it
_MAD_PER_STD = 0.6745  # the median absolute deviation of Gaussian noise, in standard deviations
_ZEROS = np.zeros(2)


class Samples(NamedTuple):
    """A stretch of readings."""

    time: np.ndarray  # (n,), s
    position: np.ndarray  # (n, 2), rad
    velocity: np.ndarray  # (n, 2), rad/s


class Pulse(NamedTuple):
    """The torque (2,) that acts since a time, and the burst's impulse (2,) before that."""

    since: float
    torque: np.ndarray
    impulse: np.ndarray


_NO_PULSE = Pulse(0.0, _ZEROS, _ZEROS)


class Pulser:
    """`home` (2,) is the pose in rad that the arm should stay near."""

    def __init__(self, state_filter: StateFilter, hover: Hover, home: np.ndarray) -> None:
        self._state_filter = state_filter
        self._limits = state_filter.limits
        self._hover = hover
        self.home = home
        self.torque_cap = state_filter.limits.pulse_torque
        self._pulse = _NO_PULSE
        self.drift = _ZEROS  # rad/s, left from the last burst
        self._states: list[tuple[float, ...]] = []  # each a row of Samples
        self._sent: list[tuple[float, ...]] = []

    @property
    def impulse(self) -> np.ndarray:
        """What the present burst has put in so far and has yet to take out (2,), in N m s."""
        pulse = self._pulse
        held = min(self._state_filter.driver.now() - pulse.since, self._limits.timeout)
        return pulse.impulse + held * pulse.torque

    def mark(self) -> int:
        """The number of the latest reading, for `samples` and `travel`."""
        return max(len(self._states) - 1, 0)

    def samples(self, first: int = 0) -> Samples:
        """The readings from the `first` on."""
        rows = np.array(self._states[first:])
        position, velocity = np.hsplit(rows[:, 1:], 2)
        return Samples(rows[:, 0], position, velocity)

    def sent(self) -> np.ndarray:
        """Rows (m, 3) of a time in s, and the torques in N m that were held from then on."""
        return np.array(self._sent)

    def travel(self, first: int) -> np.ndarray:
        """Each joint's range in rad since the reading `first`, less the sensor's noise."""
        return np.ptp(self.samples(first).position, axis=0) - 4 * self._state_filter.noise.position

    def is_frozen(self, first: int) -> bool:
        """Whether every reading since the `first` is the same, to the last digit."""
        _, position, velocity = self.samples(first)
        return not (np.ptp(position, axis=0).any() or np.ptp(velocity, axis=0).any())

    def strayed(self) -> float:
        """How far in rad a joint is from `home`, at the most."""
        return float(abs(self.samples(self.mark()).position - self.home).max())

    def noise(self) -> Noise:
        """Of the readings so far, about a cubic that leaves out a slow swing."""
        samples = self.samples()
        if len(samples.time) < _LEAST_SAMPLES:
            return Noise()
        trend = np.vander(samples.time - samples.time.mean(), 4)
        signals = np.hstack([samples.position, samples.velocity])
        # Clipped, and then by the median, so that one garbled reading loosens no threshold.
        signals = signals.clip(*np.sort(signals, axis=0)[[1, -2]])
        errors = signals - trend @ np.linalg.lstsq(trend, signals, rcond=None)[0]
        return Noise(*np.split(np.median(abs(errors), axis=0) / _MAD_PER_STD, 2))

    def start_afresh(self) -> None:
        """Forget the record, and stay near the present pose."""
        del self._states[:-1], self._sent[:-1]
        self.home = self.samples().position[0]

    def wait(self, duration: float, supported: bool = True) -> Iterator[np.ndarray]:
        """Apply no pulse for `duration` s, and at least for a tick."""
        end = self._state_filter.driver.now() + duration - self._limits.tick / 2
        yield self._torque(_ZEROS, supported)
        while self._state_filter.driver.now() < end:
            yield self._torque(_ZEROS, supported)

    def burst(self, torques: np.ndarray, width: float) -> Generator[np.ndarray, None, np.ndarray]:
        """Hold each of `torques` (n, 2) for `width` s, and return each joint's travel in rad."""
        driver = self._state_filter.driver
        tick = self._limits.tick
        first = self.mark()
        for torque in saturate(torques, self.torque_cap):
            end = driver.now() + (round(width / tick) - 0.5) * tick
            while (now := driver.now()) < end:
                self._pulse = Pulse(now, torque, self.impulse)
                yield self._torque(torque)
        self._pulse = _NO_PULSE
        paused = self.mark()
        yield from self.wait(PAUSE)
        self.drift = abs(self.samples((paused + self.mark() + 1) // 2).velocity.mean(axis=0))
        return self.travel(first)

    def move(
        self, turn: np.ndarray, duration: float, delay: float, inertia: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Turn `home` by `turn` (2,) rad in `duration` s, under a loop for this `delay` in s and
        `inertia` (2,) in kg m^2. Each motor must be known to turn as its encoder counts."""
        driver = self._state_filter.driver
        feedback = self._state_filter.feedback
        start = self.home
        began = driver.now()
        share = 0.0
        while share < 1:
            share = min((driver.now() - began) / duration, 1.0)
            self.home = start + share * turn
            bandwidth = min(0.3 / (delay + feedback.lag + 0.02), 8.0)
            error = self.home - feedback.position
            torque = saturate(
                bandwidth * inertia * (bandwidth / 2 * error - feedback.velocity), self.torque_cap
            )
            check_runaway(self._state_filter, PULSE_SPEED)
            self._watch()
            yield self._torque(torque)

    def press(
        self, torque: np.ndarray, duration: float, travel: float
    ) -> Generator[np.ndarray, None, bool]:
        """Ramp up to `torque` (2,) in N m over `duration` s, and down again. It ends early once a
        pressed joint is `travel` rad from `home`, and returns whether that happened."""
        step = self._limits.tick / duration
        share = 0.0
        has_moved = False
        while share < 1 and not has_moved:
            share += step
            yield self._torque(share * torque)
            turn = self._state_filter.feedback.position - self.home
            has_moved = bool((abs(turn)[torque != 0] > travel).any())
        while share > 0:
            share = max(share - _RELEASE_RATE * step, 0.0)
            yield self._torque(share * torque)
        return has_moved

    def _watch(self) -> None:
        if self._state_filter.watch_ringing(self._state_filter.feedback.velocity, _RINGING_SPEED):
            raise Fault("preflight: the joints flex so much that the gentlest loop shakes them")

    def _torque(self, pulse: np.ndarray, supported: bool = True) -> np.ndarray:
        now = self._state_filter.driver.now()
        state = self._state_filter.checked(now)
        self._note(state)
        self._hover.note_pulse(pulse, now)
        support = self._hover.torque(state, now) if supported else _ZEROS
        if self._hover.regulates and not pulse.any():
            self._watch()
        total = saturate(support + pulse, self._limits.torque_limit)
        self._sent.append((now, *total))
        return total

    def _note(self, state: State) -> None:
        if not self._states or state.time > self._states[-1][0]:
            self._states.append((state.time, *state.position, *state.velocity))
        strayed = abs(state.position - self.home)
        if strayed.max() > MAX_EXCURSION:
            name = self._limits.names[strayed.argmax()]
            raise Fault(
                f"preflight: {name} strayed by over {MAX_EXCURSION:g} rad. "
                "The joints may be swapped, "
                f"a sign flipped, or the torque's scale far too large"
            )
