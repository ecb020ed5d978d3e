"""One arm's modes, from off to running and back. Every torque passes through here."""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from enum import Enum
from pathlib import Path

import numpy as np

from sim2arm.experiment import Experiment
from sim2arm.hardware.clearance.check import outside_ranges
from sim2arm.hardware.driver import Driver
from sim2arm.hardware.preflight.procedure import Preflight
from sim2arm.hardware.preflight.result import PreflightResult
from sim2arm.hardware.recorder import Recorder
from sim2arm.hardware.safety.brake import Brake
from sim2arm.hardware.safety.drift import Drifted, DriftWatch
from sim2arm.hardware.safety.gravity_support import SINK_SPEED
from sim2arm.hardware.safety.guard import Guard, Stuck
from sim2arm.hardware.safety.limits import Fault, Response, SafetyLimits, saturate
from sim2arm.hardware.safety.parking import Parked, park
from sim2arm.hardware.safety.watchdog import Watchdog
from sim2arm.hardware.state_filter import State, StateFilter

_START_TIME = 10.0  # s for the motors, the watchdog and the first command to appear
_SETTLE_TIME = 3.0  # s for the motors to confirm that they are on, and for the arm to rest
_SINK_TIME = 20.0  # s for a hanging arm to be let down
_STOP_REPLY_TIMEOUT = 0.25  # s without a reading, after which a stop is not known to arrive
_HOMING_SPEED = 0.3  # rad/s: a faster arm is not lying in its rest pose


class Mode(str, Enum):
    """Only in PREFLIGHT and RUNNING does anything but a stop reach the motors."""

    DISABLED = "disabled"
    STARTING = "starting"
    PREFLIGHT = "preflight"
    ARMED = "armed"  # waiting for the first command
    RUNNING = "running"
    SHADOW = "shadow"
    FAULT = "fault"


ENABLING = (Mode.STARTING, Mode.PREFLIGHT, Mode.ARMED)
_ACTIVE = (Mode.PREFLIGHT, Mode.ARMED, Mode.RUNNING)


class ArmController:
    """Call `tick` at `due`, and `command` with each answer to a state that it returns.

    `cleared` is the experiment on which the policy passed; the arm must then fit its ranges,
    at preflight and while it runs.
    `on_change` hears each mode and its cause, after the motors have.
    """

    def __init__(
        self,
        experiment: Experiment,
        driver: Driver,
        out: Path | None = None,
        cleared: Experiment | None = None,
        on_change: Callable[[Mode, str], None] = lambda mode, message: None,
    ) -> None:
        self.limits = SafetyLimits(experiment)
        self.driver = driver
        self.state_filter = StateFilter(driver, self.limits)
        self.state_filter.zero.recall()
        self.guard = Guard(self.state_filter)
        self.drift = DriftWatch(cleared) if cleared else None
        self.mode = Mode.DISABLED
        self.message = "no torque until it is enabled"
        self.preflight_result: PreflightResult | None = None
        self.fault: Fault | None = None  # what caused the last stop, if anything did
        self.stop_cause: str | None = None  # of the last stop since `enable`, even while disabled
        self.brake = Brake(self.state_filter, None)
        self.due = driver.now()
        self._ticked_at = self.due
        self._commanded_at = self.due
        self._started_at = self.due
        self.clock_has_paused = False  # the one that stamps the states, which then get no answer
        self._cleared = cleared
        self._on_change = on_change
        self._shadow = driver.settings.shadow
        self._powered = False
        self._ticks = 0
        self._steps: Iterator[np.ndarray | None] = iter(())
        self._preflight: Preflight | None = None
        self._fault_kinds: set[str] = set()  # of the faults that `message` names
        self._silent_ticks = 0
        self.is_parked = False  # after `close`: seen at rest, with the motors off
        self._request: np.ndarray | None = None
        self._torque = np.zeros(2)
        self._ramp_base = np.zeros(2)  # N m: the brake's support, from which the torque ramps in
        claim = None if self._shadow else driver.claim
        self.watchdog = Watchdog(experiment, claim) if claim else None
        self.recorder = Recorder(out, driver.now(), experiment.hardware.offset) if out else None

    @property
    def response(self) -> Response | None:
        """What preflight measured, for as long as the angles can be trusted."""
        if self.state_filter.jump:
            return None
        source = self._preflight or self.preflight_result
        response = source.response if source else None
        return response and self.state_filter.with_lag(response)

    def home(self) -> None:
        """The arm is in its rest pose: establish its zero, or raise a Fault."""
        if self.mode in (*ENABLING, Mode.RUNNING):
            raise Fault("the arm cannot be homed while it is enabled")
        self._home()

    def enable(self, home: bool = False) -> None:
        """Clear a fault and start the checks. `mode` then leaves ENABLING, one way or the other.

        With `home`, the arm is in its rest pose, unless it has not moved since it was homed.
        """
        self.stop_cause = None
        if self._shadow:
            self._forget_arm()
            if home and not self.state_filter.zero.is_known:
                with suppress(Fault):  # the next reading's check says what is missing
                    self._home()
            return self._change(Mode.SHADOW, "shadow mode: commands are recorded, and none is sent")
        if self.mode not in ENABLING:
            self._stop(Mode.STARTING, "checking the arm")
            self._steps = self._start(home)

    def disable(self, cause: str = "disabled on request") -> None:
        """Brake. A latched fault stays."""
        if self.mode is not Mode.FAULT:
            self._stop(Mode.DISABLED, cause)

    def trip(self, fault: Fault) -> None:
        """Brake, and latch the first cause until `enable`. A disabled arm only notes it."""
        if self.mode is Mode.DISABLED:
            self.stop_cause = self.stop_cause or str(fault)
        elif self.mode is not Mode.FAULT:
            self._stop(Mode.FAULT, str(fault), fault)

    def command(self, torque: np.ndarray) -> None:
        """Apply a fresh and checked `torque` (2,) in N m, if the arm is enabled."""
        now = self.driver.now()
        self._request = torque
        if self.mode not in (Mode.ARMED, Mode.RUNNING):
            return
        try:
            self._check_time(now)
        except Fault as fault:
            return self.trip(fault)
        first = self.mode is Mode.ARMED
        if first:
            self._started_at = now
            self._ramp_base = self.brake.support.torque
        ramp = (now - self._started_at) / self.limits.settings.ramp_time
        if ramp < 1:
            torque = self._ramp_base + saturate(
                torque - self._ramp_base, ramp * self.limits.torque_limit
            )
        self._torque = torque
        self._commanded_at = now
        self._send(torque)
        if first:
            self._change(Mode.RUNNING, "enabled")
        if self.drift:
            try:
                self.drift.check()  # only now, so that it delays no command
            except Drifted as fault:
                self.trip(fault)

    def tick(self) -> State | None:
        """Read, check and send. Once a control period, it returns the state to be answered."""
        driver = self.driver
        limits = self.limits
        if self.watchdog:
            self.watchdog.beat(self._powered, self.response, self.state_filter)
        self._receive()
        now = driver.now()
        try:
            if self.mode is Mode.RUNNING and now - self._commanded_at > limits.timeout:
                waited = 1000 * (now - self._commanded_at)
                raise Fault(
                    f"no fresh command for {waited:.0f} ms: the policy is dead or stalled"
                    + ", or /clock is frozen" * self.clock_has_paused
                )
            self._send(self._torque if self.mode is Mode.RUNNING else next(self._steps, None))
        except Fault as fault:
            self.trip(fault)
        self._check_stop()
        # A late tick moves the grid, so that two states never follow within a period.
        self.due = max(self.due, now - limits.tick / 4) + limits.tick
        self._ticked_at = now
        self._ticks += 1
        self._silent_ticks += 1
        driver.await_answer()  # so that a stop need not wait for the next tick
        self._receive()
        state = None if self._ticks % limits.ticks else self.state_filter.usable(driver.now())
        if state and self.drift and self.mode is Mode.RUNNING:
            self.drift.note(state, self.state_filter.applied(), driver.now())
        return state

    def close(self) -> None:
        """Park the arm, and release everything. If the motors are not seen to end with no torque,
        the watchdog tries too."""
        parked = False
        try:
            self.disable("shutting down")
            outcome = park(self.brake, self.tick) if self._powered else Parked.OFF
            parked = outcome is Parked.OFF
            if parked:
                self.state_filter.zero.remember()
            else:
                self._latch(Fault(outcome.value))
        finally:
            self.is_parked = parked
            if self.watchdog:
                self.watchdog.close(parked)
            self.driver.close()
            if self.driver.claim:
                self.driver.claim.close()
            if self.recorder:
                self.recorder.close()

    def _check_time(self, now: float) -> None:
        if now - self._ticked_at > self.limits.timeout:
            raise Fault(f"this process stalled for {1000 * (now - self._ticked_at):.0f} ms")
        if self.watchdog:
            self.watchdog.check()
        if self.recorder and self.recorder.error:
            raise Fault(self.recorder.error)

    def _receive(self) -> None:
        """The one way in for readings, so that none goes unchecked."""
        states = self.state_filter.receive()
        if states:
            self._silent_ticks = 0
        if states and self.recorder and (self._powered or self._shadow):
            self.recorder.measured(states[-1], self._request, self.mode.value)
        try:
            self._check(states)
        except Fault as fault:
            self._latch(fault)

    def _check(self, states: list[State]) -> None:
        state_filter = self.state_filter
        guard = self.guard
        mode = self.mode
        if mode in _ACTIVE:
            now = self.driver.now()
            self._check_time(now)
            state_filter.checked(now)
        elif not (self._powered or mode is Mode.SHADOW):
            return
        response = self.response if mode is Mode.RUNNING else None
        for state in states:
            guard.check_speed(state)
        if states:
            guard.check_heat(states[-1], response)
        if mode is Mode.STARTING:
            return  # `_start` checks the rest, because it may first have to home the arm
        state_filter.check_motors()
        if not states:
            return
        state_filter.zero.check()
        for state in states:
            guard.check_pose(state, in_workspace=mode in (*_ACTIVE, Mode.SHADOW))
        if response and self.preflight_result:
            guard.check_controllable(states[-1], self.preflight_result, response)

    def _check_stop(self) -> None:
        """Say so if the stop has failed, or may not reach the motors."""
        if not self._powered or self.mode in (Mode.PREFLIGHT, Mode.RUNNING):
            return
        if failure := self.brake.failure:
            self._latch(Fault(f"{failure}, so it was let go. If it runs on, cut its power"))
        is_stopped = self.mode in (Mode.DISABLED, Mode.FAULT)
        if is_stopped and self._silent_ticks * self.limits.tick > _STOP_REPLY_TIMEOUT:
            self._latch(Fault(Parked.UNSEEN.value))

    def _latch(self, fault: Fault) -> None:
        """Stop for `fault`, in any mode. After the first cause, each other kind is named once."""
        if self.mode is not Mode.FAULT:
            self._stop(Mode.FAULT, str(fault), fault)
        elif fault.kind not in self._fault_kinds:
            self._fault_kinds.add(fault.kind)
            self._change(Mode.FAULT, f"{self.message}; {fault}")

    def _send(self, torque: np.ndarray | None) -> None:
        """Send `torque`, or for None the stop."""
        if not self._powered:
            return self.driver.poll()
        now = self.driver.now()
        if torque is None:
            self.brake.apply()
        else:
            self.state_filter.send(torque)
        if self.recorder:
            self.recorder.sent(now, self.state_filter.applied())

    def _stop(self, mode: Mode, message: str, fault: Fault | None = None) -> None:
        self._steps = iter(())
        self._request = None
        self.fault = fault
        self.stop_cause = None if mode is Mode.STARTING else message
        self._fault_kinds = {fault.kind} if fault else set()
        if self._preflight:
            self.brake = Brake(self.state_filter, self.response, self._preflight.impulse)
            self._preflight = None
        elif self.mode is Mode.RUNNING:
            self.brake = Brake(self.state_filter, self.response)
        if isinstance(fault, Stuck | Drifted):
            self.state_filter.needs_preflight = True  # its load may have changed
        if isinstance(fault, Stuck):
            self.brake.distrust(fault.joint)
        if self._powered:
            self._send(None)
        self._change(mode, message)

    def _change(self, mode: Mode, message: str) -> None:
        self.mode = mode
        self.message = message
        if self.recorder:
            self.recorder.event(self.driver.now(), mode.value, message)
        self._on_change(mode, message)

    def _home(self) -> None:
        state_filter = self.state_filter
        if not state_filter.answers(self.driver.now()):
            state_filter.checked(self.driver.now())  # says why
        if abs(state_filter.feedback.smooth_velocity).max() > _HOMING_SPEED:
            raise Fault("the arm is moving: let it come to rest in its rest pose")
        if not self.brake.has_set_down:
            raise Fault("the arm is still being let down: wait until it rests")
        self._forget_arm()
        state_filter.home()

    def _forget_arm(self) -> None:
        """Nothing that preflight found holds any longer."""
        self.preflight_result = None
        self.state_filter.needs_preflight = True
        self.state_filter.jump = None
        self.brake = Brake(self.state_filter, None)

    def _start(self, home: bool) -> Iterator[np.ndarray | None]:
        """The steps of `enable`, one a tick: a torque, or None for the stop."""
        state_filter = self.state_filter
        driver = self.driver
        watchdog = self.watchdog
        if self.brake.failure and not self.brake.has_set_down:  # a new brake would drop the arm
            raise Fault("the arm is still being let go: wait until it rests")
        if state_filter.jump or self.brake.failure:
            self._forget_arm()
        yield from self._wait(driver.connected, lambda: driver.trouble)
        if watchdog:
            watchdog.revive()
            yield from self._wait(lambda: watchdog.ready, lambda: "the watchdog does not answer")
        self._powered = True
        if watchdog:  # it must know before any motor is on
            watchdog.beat(self._powered, self.response, state_filter)
        driver.enable()
        yield from self._await_readings()
        state_filter.checked(driver.now())
        yield from self._wait(driver.confirmed, lambda: "the motors do not switch on", _SETTLE_TIME)
        # Both begin with no torque.
        if state_filter.needs_preflight or not state_filter.zero.is_known:
            yield from self._wait(
                lambda: state_filter.checked(driver.now()) and self.brake.has_set_down,
                lambda: "the arm is still being let down",
                _SINK_TIME,
            )
        yield from self._wait(
            lambda: abs(state_filter.checked(driver.now()).velocity).max() < 1.5 * SINK_SPEED,
            lambda: "the arm is moving: let it come to rest",
            _SETTLE_TIME,
        )
        if home and not state_filter.zero.is_known:
            self._home()
            yield from self._await_readings()
        state_filter.zero.check()
        self.guard.check_start(state_filter.checked(driver.now()))
        self.guard.reset()
        if state_filter.needs_preflight:
            self.preflight_result = yield from self._run_preflight()
            self.brake = Brake(state_filter, self.response)
            if self._cleared and (problems := outside_ranges(self.preflight_result, self._cleared)):
                raise Fault(f"the policy was not tested on such an arm: {'; '.join(problems)}")
            state_filter.needs_preflight = False
            self.guard.reset()
        assert self.preflight_result
        if self.drift:
            self.drift.restart()
        self._change(
            Mode.ARMED, f"preflight passed: {self.preflight_result.summary(self.limits.names)}"
        )
        yield from self._wait(
            lambda: self.mode is Mode.RUNNING, lambda: "no policy answers the joint states"
        )

    def _await_readings(self) -> Iterator[None]:
        count = self.state_filter.count
        with suppress(Fault):  # `checked` says more
            yield from self._wait(lambda: self.state_filter.count > count + 2, str, _SETTLE_TIME)

    def _run_preflight(self) -> Generator[np.ndarray, None, PreflightResult]:
        self.preflight_result = None
        self.state_filter.feedback.set_lag(0.0)
        self._preflight = Preflight(self.state_filter)
        self._change(Mode.PREFLIGHT, self._preflight.announcement)
        preflight_result = yield from self._preflight.run()
        self._preflight = None
        return preflight_result

    def _wait(
        self, done: Callable[[], object], cause: Callable[[], str], timeout: float = _START_TIME
    ) -> Iterator[None]:
        deadline = self.driver.now() + timeout
        while not done():
            if self.driver.now() > deadline:
                raise Fault(cause())
            yield None
