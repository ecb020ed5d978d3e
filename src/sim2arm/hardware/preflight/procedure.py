"""Short, weak pulses that show how an arm is wired and how it responds.

No pulse depends on a reading, and each burst's impulses cancel. So whatever is miswired, the arm
goes a little way, comes back and stops.
"""

import math
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product

import numpy as np

from sim2arm.control.ringing import LAGS
from sim2arm.control.workspace import outside
from sim2arm.hardware.preflight.contact import (
    MAX_BACKLASH,
    has_landed,
    moves_one_way,
    resting,
    tilting_torque,
)
from sim2arm.hardware.preflight.flexible_fit import FlexibleFit
from sim2arm.hardware.preflight.gravity_check import (
    LEAN_ANGLE,
    check_balance,
    check_support,
    check_weight,
    denies_gravity,
    should_swing,
    zero_error,
)
from sim2arm.hardware.preflight.hover import LIFT_ANGLE, Hover
from sim2arm.hardware.preflight.pulse_fit import PulseFit
from sim2arm.hardware.preflight.pulser import MAX_EXCURSION, PAUSE, Pulser
from sim2arm.hardware.preflight.result import (
    PreflightResult,
    check_wiring,
    measure,
    too_flexible,
    turn_to_coupling,
    unexplained,
)
from sim2arm.hardware.preflight.rigid_fit import RigidFit
from sim2arm.hardware.preflight.runaway import Runaway
from sim2arm.hardware.preflight.wiring_faults import Miswired
from sim2arm.hardware.safety.limits import Fault, Response
from sim2arm.hardware.state_filter import StateFilter

_LISTEN_TIME = 0.5  # s with no torque at the start, in which the sensors' noise is measured
_SETTLE_TIME = 1.0  # s for the arm to settle after a lift or a burst
_MOVE_TIME = 1.5  # s of a move under feedback
_PROBE_WIDTH = 0.08  # s of each pulse of a probe, which drives one motor to check the wiring
_SWING_WIDTH = 0.14  # s of each pulse of a swing, which drives both to measure the inertia
_MAX_WIDTH = 0.3  # s of a swing's pulse, at most, when the torque cap makes it longer
_TAIL_TIME = 0.08  # s more of readings, for the ends that smoothing cuts off
_TARGET_TRAVEL = 0.07  # rad that a burst should move the arm: a few degrees, and well above noise
_LEAST_RATE = 20.0  # Hz of readings: a slower state cannot show a pulse
_COARSE_RESOLUTION = 0.07  # of the target travel: a larger encoder step blurs the pulses
_NOISY_VELOCITY = 0.05  # rad/s of noise in the velocity, above which one swing is too few
_MAX_IDLE_TRAVEL = 0.1  # rad that the arm may move with no torque, and still count as at rest
_LEAST_TRAVEL = 0.008  # rad: a motor whose strongest probe moves the arm less has failed
_FULL_SIZE_SPEED = 4.0  # rad/s: an arm with a lower speed limit gets smaller and slower swings
_MAX_PROBES = 20
_MAX_SWINGS = 12
_FLEXIBLE_SWINGS = 3  # more would pump a resonance up
# How far a probe's added torque may move the arm if stiction breaks away, in target travels.
_PROBE_STEP = 2.0
_STICTION = 0.03  # of the usual torque: the friction that a URDF may leave out
_LEAST_GROWTH = 1.3  # times the last probe's torque, even where that is more than _PROBE_STEP
_GOOD_FIT = 0.9  # R^2 of the accelerations, above which a wiring fault needs no second try
_EXCELLENT_FIT = 0.95  # R^2 at which a rigid fit outweighs earlier signs of flex
_LEAST_FIT = 0.75  # R^2 below which no cause can be named
_MAX_TWIST = 2.0  # times the link's travel: about a link that rings at 2.2 Hz on a held rotor
_LAG_TWISTS = (0.1, 0.5)  # times the link's travel: above each, feedback needs the next longer lag
_OUT_AND_BACK = (1.0, -1.0, -1.0, 1.0)  # a burst's signs: it ends at rest, where it began
_NO_TURN = np.zeros(2)


class Preflight:
    """`run` yields one torque (2,) in N m a tick, and returns its result or raises a Fault.

    If it is cut short, a brake may use `response` if there is one, and else undo `impulse`.
    """

    def __init__(self, state_filter: StateFilter) -> None:
        self._state_filter = state_filter
        self._limits = state_filter.limits
        limits = state_filter.limits
        arm = state_filter.limits.arm
        state = state_filter.checked(state_filter.driver.now())
        self._start = state.position
        self._hover = Hover(state_filter, state)
        self._pulser = Pulser(state_filter, self._hover, state.position)
        above = arm.upper - self._start
        below = self._start - arm.lower
        self._direction = np.where(above < np.minimum(below, MAX_EXCURSION), -1.0, 1.0)
        self._time_scale = math.sqrt(max(_FULL_SIZE_SPEED / limits.speed.min(), 1.0))
        self._target_travel = _TARGET_TRAVEL / self._time_scale
        self._may_flex = False
        self._flexes_plainly = False
        self.response: Response | None = None
        # An arm that hangs would not stay where it was put.
        self._elbow_move = 0.0 if limits.hangs else turn_to_coupling(limits, self._start)
        self._seems_to_hang = False
        self._zero_is_suspect = False
        self.announcement = self._announce()

    @property
    def impulse(self) -> np.ndarray:
        """What the pulses have put in and not yet taken out (2,), in N m s."""
        return self._pulser.impulse

    def run(self) -> Generator[np.ndarray, None, PreflightResult]:
        """Measure the noise, lift the arm, pulse it ever harder until it moves, and fit."""
        pulser = self._pulser
        rate = yield from self._listen()
        try:
            yield from self._lift()
            self._hover.is_pulsed = True
            fit, breakaway = yield from self._test_wiring()
            if self._elbow_move:
                turn = np.array([0.0, self._elbow_move])
                yield from self._move(turn, _MOVE_TIME, fit.delay, self._inertia(fit))
                yield from self._move(_NO_TURN, _MOVE_TIME / 3, fit.delay, self._inertia(fit))
                pulser.start_afresh()
                fit, breakaway = yield from self._test_wiring()
            yield from self._check_contact()  # the swings would hammer a link on its support
            self._hover.is_wired = True
            with self._qualifying_faults(fit):
                yield from self._swing(fit, breakaway)
            yield from self._check_contact()
            fit = yield from self._fit(needs_inertia=True)
            with self._qualifying_faults(fit):
                preflight_result = measure(self._limits, fit, rate)
            if fit.twist.max() > _MAX_TWIST:
                raise too_flexible(self._limits, fit)
            self.response = preflight_result.response
            if self._hover.loaded.any():
                check_support(
                    self._limits,
                    preflight_result,
                    pulser.samples(),
                    pulser.sent(),
                    self._hover.loaded,
                )
            elif self._limits.hangs or denies_gravity(self._limits) or self._seems_to_hang:
                preflight_result = yield from self._check_gravity(preflight_result)
            return preflight_result
        except Fault as fault:
            self.response = None
            if not isinstance(fault, Runaway):
                yield from self._land()
            raise
        finally:
            # The next run must not inherit a zero that may be a rotor's turn off. Dropping it
            # stops the arm blindly, so that waits until it has landed.
            if self._zero_is_suspect:
                self._state_filter.zero.forget("it did not hang freely where it should")

    def _announce(self) -> str:
        arm = self._limits.arm
        axis = abs(arm.axes[2]).argmax()
        senses = self._direction * np.sign(arm.axes[2, axis]) * (1.0, arm.elbow_sign)
        ways = [
            f"{name} {'counter-clockwise' if sense > 0 else 'clockwise'}"
            for name, sense in zip(arm.joint_names, senses, strict=True)
        ]
        text = (
            f"preflight: stand clear. For a few seconds, pulses of up to "
            f"{self._pulser.torque_cap.max():.2g} N m move the joints a few degrees and back. "
            f"Seen from +{'xyz'[axis]} of {arm.root_frame}: {', and then '.join(ways)}"
        )
        if self._hover.loaded.any():
            text += f". First, the arm rises by {LIFT_ANGLE:g} rad"
        else:
            text += f". Last, if it hangs, it leans out by up to {LEAN_ANGLE:g} rad"
        if self._elbow_move:
            text += f". Also, {arm.joint_names[1]} turns by {self._elbow_move:.1f} rad"
        return text

    def _listen(self) -> Generator[np.ndarray, None, float]:
        """Measure the sensors' noise, and return the readings' rate in Hz."""
        state_filter = self._state_filter
        count = state_filter.count
        began = state_filter.driver.now()
        yield from self._pulser.wait(_LISTEN_TIME, supported=False)
        state_filter.noise = self._pulser.noise()
        if self._pulser.travel(0).max() > _MAX_IDLE_TRAVEL:
            raise Fault("preflight: the arm moves with no torque. Let it come to rest")
        rate = (state_filter.count - count) / (state_filter.driver.now() - began)
        if rate < _LEAST_RATE:
            raise Fault(f"preflight: the state's rate is {rate:.0f} Hz, too low to see the pulses")
        check_balance(self._limits, self._start, self._hover.loaded)
        self._check_room(self._hover.lift + np.array([0.0, self._elbow_move]))
        return rate

    def _check_room(self, turn: np.ndarray) -> None:
        """Nothing is known yet of how to brake, so the pulses must keep off the walls."""
        swings = 1.5 * self._target_travel * np.array(list(product((-1, 0, 1), repeat=2)))
        way = self._pulser.home + np.linspace(0, 1, 8)[:, None, None] * turn
        if outside(self._limits.experiment, way + swings, 0.0).any():
            raise Fault(
                "preflight: its pulses could take the tip out of hardware.workspace. Move the arm "
                "toward the middle of that box"
            )

    def _lift(self) -> Iterator[np.ndarray]:
        if self._hover.loaded.any():
            while not self._hover.aloft:
                yield from self._pulser.wait(0.0)
            yield from self._pulser.wait(_SETTLE_TIME)
            self._pulser.start_afresh()

    def _land(self) -> Iterator[np.ndarray]:
        """If the arm strays or runs away, this ends at once, and the first cause stands."""
        with suppress(Fault):
            while not self._hover.land():
                yield from self._pulser.wait(0.0)

    def _test_wiring(self) -> Generator[np.ndarray, None, tuple[PulseFit, np.ndarray]]:
        """The fit, and the torques (2,) in N m that were enough to move the arm.

        Pulses that barely overcome friction or backlash can look miswired: they get a second try.
        """
        limits = self._limits
        first_torque = (
            0.5
            * self._target_travel
            * limits.least_inertia
            / (_PROBE_WIDTH * self._time_scale) ** 2
        )
        # As if each motor drove the lightest link.
        breakaway = np.minimum(first_torque, self._pulser.torque_cap)
        for target_travel in (self._target_travel, 2 * self._target_travel):
            for joint in (0, 1):
                breakaway[joint] = yield from self._probe(joint, breakaway[joint], target_travel)
            fit = yield from self._fit()
            if fit.twist.max() > 3 * _MAX_TWIST:  # stronger pulses would only wind it up
                yield from self._check_contact()
                raise too_flexible(limits, fit)
            try:
                with self._qualifying_faults(fit):
                    check_wiring(limits, fit)
                break
            except Fault:
                if target_travel > self._target_travel or (
                    fit.explained > _GOOD_FIT and not fit.flexes.any()
                ):
                    yield from self._check_contact()
                    raise
        if fit.twist.max() < _MAX_TWIST / 2:
            weight = min(self._inertia(fit) / limits.inertia(fit.pose).diagonal())
            self.response = Response(fit.delay, weight, weight)
        return fit, breakaway

    @contextmanager
    def _qualifying_faults(self, fit: PulseFit) -> Iterator[None]:
        """Give no verdict on a motion that flex or something unknown may have shaped."""
        try:
            yield
        except Runaway:
            raise
        except Fault as fault:
            step = self._state_filter.resolution.max()
            if step > _COARSE_RESOLUTION * self._target_travel and fit.explained < _EXCELLENT_FIT:
                raise unexplained(
                    f"An encoder's step of {step:.2g} rad or more is too coarse"
                ) from fault
            is_clear = fit.explained > _EXCELLENT_FIT or not self._flexes_plainly
            if fit.flexes.any():
                is_stiff = fit.twist.max() < _LAG_TWISTS[-1]
                is_clear = fit.explained > _LEAST_FIT and is_stiff and isinstance(fault, Miswired)
            if not is_clear:
                raise too_flexible(self._limits, fit) from fault
            if fit.explained < _LEAST_FIT:
                raise unexplained() from fault
            if self._may_flex and not fit.flexes.any():
                doubt = "Or a joint flexes or has backlash: the pulses cannot tell which"
                fault.args = (f"{fault}. {doubt}",)
            raise

    def _inertia(self, fit: PulseFit) -> np.ndarray:
        """What each motor alone (2,) has to move, in kg m^2, and no more than the URDF's."""
        least = 1 / self._limits.inertia(self._pulser.home).diagonal()
        return 1 / np.maximum(fit.mobility.diagonal(), least)

    def _move(
        self, turn: np.ndarray, duration: float, delay: float, inertia: np.ndarray
    ) -> Iterator[np.ndarray]:
        return self._pulser.move(turn, duration * self._time_scale, delay, inertia)

    def _check_gravity(
        self, preflight_result: PreflightResult
    ) -> Generator[np.ndarray, None, PreflightResult]:
        """Lean a hanging arm out and back. Friction and inertia cancel, and its weight is left."""
        limits = self._limits
        pulser = self._pulser
        lean = np.array([LEAN_ANGLE * self._direction[0], 0.0])
        self._check_room(lean)
        inertia = limits.joint_inertia(pulser.home) * preflight_result.response.least_inertia_ratio
        yield from self._move(_NO_TURN, _MOVE_TIME / 3, preflight_result.delay, inertia)
        pulser.start_afresh()
        for way in (1, -1, 0):
            yield from self._move(
                way * lean, _MOVE_TIME / (2 if way else 5), preflight_result.delay, inertia
            )
        check_weight(limits, preflight_result, self._start, pulser.samples(), pulser.sent())
        if not limits.hangs:
            return preflight_result
        if self._state_filter.driver.zero_step[0]:
            yield from self._check_homing()
            yield from self._move(_NO_TURN, _MOVE_TIME / 3, preflight_result.delay, inertia)
        return replace(
            preflight_result, zero_error=zero_error(limits, preflight_result, self._start)
        )

    def _probe(
        self, joint: int, torque: float, target_travel: float
    ) -> Generator[np.ndarray, None, float]:
        """Pulse one motor, from `torque` up, until the arm moves by about `target_travel` rad.

        Returns the torque in N m that was enough to move the arm.
        """
        pulser = self._pulser
        torque_cap = pulser.torque_cap[joint]
        width = _PROBE_WIDTH * self._time_scale
        # Once friction lets go, all further torque moves the arm, so it may grow only in steps.
        mobility = abs(self._limits.mobility(pulser.home, width / 2))[:, joint].max()
        step = _PROBE_STEP * self._target_travel / width**2 / mobility
        friction = 2 * self._limits.arm.nominal["friction"] + _STICTION * self._limits.usual_torque
        blind_limit = min(friction[joint] + step, torque_cap)
        yield from self._await_settling(width)
        for _ in range(_MAX_PROBES):
            first = pulser.mark()
            push = torque * self._direction * (np.arange(2) == joint)
            travel = (yield from self._burst(np.outer(_OUT_AND_BACK, push), width)).max()
            if pulser.is_frozen(first) and torque * _LEAST_GROWTH > blind_limit:
                break  # a frozen reading would hide what stronger pulses do to the arm
            if travel > 0.5 * target_travel or width > 2 * _SWING_WIDTH * self._time_scale:
                break
            growth = 0.8 * target_travel / max(travel, 0.3 * target_travel)
            growth = min(growth, max(1 + step / torque, _LEAST_GROWTH))
            if pulser.is_frozen(first):
                growth = min(growth, blind_limit / torque)
            width *= np.sqrt(max(growth * torque / torque_cap, 1.0))
            torque = min(growth * torque, torque_cap)
        if travel < _LEAST_TRAVEL:
            raise Fault(
                f"preflight: the arm does not move under {torque:.2g} N m on "
                f"{self._limits.names[joint]}. The motor is off or blocked, the readings are "
                f"stuck, the torque's scale is far too small, or the URDF lacks its friction"
                + ". Or it lies on something, with a wrong zero"
                * self._limits.hangs
            )
        return torque

    def _await_settling(self, width: float) -> Iterator[np.ndarray]:
        """Let the last burst's swinging die down, lest it pass for the next one's effect."""
        driver = self._state_filter.driver
        pulser = self._pulser
        end = driver.now() + _SETTLE_TIME
        while pulser.drift.max() * 4 * width > self._target_travel and driver.now() < end:
            yield from self._burst(np.zeros((1, 2)), PAUSE)

    def _swing(self, fit: PulseFit, breakaway: np.ndarray) -> Iterator[np.ndarray]:
        """Swing the first joint once and the second twice: this shows the whole arm's mass."""
        torque_cap = self._pulser.torque_cap
        target_travel = self._target_travel
        inertia = self._limits.inertia(self._pulser.home)
        signs = self._direction * np.transpose([np.repeat(_OUT_AND_BACK, 2), _OUT_AND_BACK * 2])
        shape = (
            signs * (1.0, 3.0) * target_travel / (_SWING_WIDTH * self._time_scale) ** 2 @ inertia
        )
        strongest = (torque_cap / abs(shape).max(axis=0)).min()
        mobility_ratio = abs(fit.mobility).sum() / abs(np.linalg.inv(inertia)).sum()
        size = 1.5 / max(1.3 * mobility_ratio, fit.twist.max(), 1.0)
        if fit.explained < _GOOD_FIT and not fit.flexes.any():
            # If the joints are swapped after all, the light link gets the heavy one's torque.
            size /= 3
        boost = np.zeros(2)
        swings = min((self._state_filter.noise.velocity.max() / _NOISY_VELOCITY) ** 2, 3.0)
        for _ in range(_FLEXIBLE_SWINGS if fit.flexes.any() else _MAX_SWINGS):
            strength = min(size, strongest)
            width = min(_SWING_WIDTH * self._time_scale * np.sqrt(size / strength), _MAX_WIDTH)
            travel = yield from self._burst(strength * shape + boost * signs, width / 2)
            weak = travel < 0.3 * target_travel
            if self._pulser.strayed() > MAX_EXCURSION / 2:  # friction lets a joint creep one way
                break
            if travel.max() < 0.6 * target_travel and width < _MAX_WIDTH:
                size *= 2
            elif (weak & (boost < torque_cap)).any():  # friction holds one joint
                size /= max(travel.max() / target_travel, 1.0)
                boost += weak * np.maximum(boost / 2, breakaway / 4)
            elif (swings := swings - 1) <= 0:
                break

    def _burst(self, torques: np.ndarray, width: float) -> Generator[np.ndarray, None, np.ndarray]:
        """The travel (2,) in rad that a burst adds to the last one's drift."""
        drifting = np.minimum(
            self._pulser.drift * len(torques) * width / 2, 1.5 * self._target_travel
        )
        return (yield from self._pulser.burst(torques, width)) - drifting

    def _check_contact(self) -> Iterator[np.ndarray]:
        """No fit holds for a link that knocks on a table, and one may still look plausible."""
        state_filter = self._state_filter
        pulser = self._pulser
        suspects = should_swing(self._limits, pulser.home, self._hover.loaded)
        suspects &= moves_one_way(state_filter, pulser.samples().position - pulser.home)
        if not suspects.any():
            return
        yield from pulser.wait(_SETTLE_TIME)
        first = pulser.mark()
        yield from pulser.wait(_SETTLE_TIME / 2)
        turn = pulser.samples().position - pulser.home
        suspects &= moves_one_way(state_filter, turn) & has_landed(turn, turn[first:])
        for joint in np.flatnonzero(suspects):
            raise self._resting(int(joint), "moves only one way")

    def _check_homing(self) -> Iterator[np.ndarray]:
        """An arm that was homed on a table, a rotor's turn from hanging, reads as if it hung.
        Backlash can hide that from the pulses, but a steady torque does not lift it."""
        limits = self._limits
        if should_swing(limits, self._start, self._hover.loaded)[0]:
            torque = np.array([tilting_torque(limits) * self._direction[0], 0.0])
            if not (yield from self._pulser.press(torque, _MOVE_TIME, MAX_BACKLASH)):
                raise self._resting(0, f"does not yield to {abs(torque[0]):.2g} N m")

    def _resting(self, joint: int, symptom: str) -> Fault:
        self._zero_is_suspect = True
        return resting(self._limits.names[joint], self._pulser.home[joint], symptom)

    def _fit(self, needs_inertia: bool = False) -> Generator[np.ndarray, None, PulseFit]:
        """Each fit takes a few ms, so a tick follows it."""
        state_filter = self._state_filter
        pulser = self._pulser
        yield from pulser.wait(_TAIL_TIME)
        flexible = FlexibleFit(state_filter, pulser.samples(), pulser.sent())
        yield from pulser.wait(0.0)
        rigid = RigidFit(state_filter, pulser.samples(), pulser.sent())
        yield from pulser.wait(0.0)
        self._flexes_plainly |= flexible.is_plain
        self._seems_to_hang = flexible.seems_to_hang
        self._may_flex |= bool(flexible.flexes.any())
        if not flexible.is_needed(rigid):
            # A stiff spring can hide from both tests, and still spoil the rigid fit's sharp window.
            is_spoilt = (
                needs_inertia and not rigid.fits_both_joints() and flexible.explained > _LEAST_FIT
            )
            return flexible if is_spoilt else rigid
        state_filter.feedback.soften(
            LAGS[1 + int(np.searchsorted(_LAG_TWISTS, flexible.twist.max()))]
        )
        return flexible
