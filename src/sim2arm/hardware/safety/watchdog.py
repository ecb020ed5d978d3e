"""A second process that stops the arm if the one that drives it is killed or frozen.

It has a session of its own, so a signal to the launcher's process group does not reach it, and a
connection of its own to the motors, which it leaves alone while heartbeats come.
"""

import math
import select
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.hardware.driver import Driver, driver_class
from sim2arm.hardware.safety.brake import Brake
from sim2arm.hardware.safety.limits import Fault, Response, SafetyLimits
from sim2arm.hardware.safety.parking import Parked, park
from sim2arm.hardware.state_filter import Noise, StateFilter
from sim2arm.signals import STOP_SIGNALS, ignore_signals

_READY = b"r"
_TOOK_OVER = b"!"
# The silence, in timeouts, after which it takes over. A process that wakes later than one timeout
# latches its own fault.
_TAKEOVER_TIMEOUTS = 1.4
_REPLY_TIMEOUT = 1.0  # s without an answer, after which the watchdog counts as frozen
_START_TIME = 10.0  # s for a new watchdog to answer, before it may be replaced
_HEARTBEAT = np.dtype(
    [
        ("powered", bool),
        ("response", float, len(Response._fields)),  # NaN until preflight has passed
        ("noise", float, (len(Noise._fields), 2)),
        ("heat", float, 2),
        ("load", float, 2),
        ("homed_at", float, 2),  # NaN if there is no homing to hand over
    ]
)
"""A heartbeat: all that the watchdog needs to stop the arm as the driving process would."""


class Watchdog:
    """The driving process's end. Together, the two processes hold the driver's `claim`."""

    def __init__(self, experiment: Experiment, claim: socket.socket) -> None:
        self._experiment = experiment.model_dump_json().encode()
        self._claim = claim
        self._took_over = False
        self._start()

    def beat(self, powered: bool, response: Response | None, state_filter: StateFilter) -> None:
        """Say that the arm is being looked after. Call it every tick, before anything is sent."""
        homed_at = math.nan if state_filter.zero.homed_at is None else state_filter.zero.homed_at
        beat = (
            powered,
            response or math.nan,
            state_filter.noise,
            state_filter.heat.level,
            state_filter.load,
            homed_at,
        )
        with suppress(OSError):
            self._socket.send(np.array(beat, _HEARTBEAT).tobytes())
        with suppress(OSError):
            while answer := self._socket.recv(1):
                self._took_over |= answer == _TOOK_OVER
                self._heard_at = time.monotonic()
            self._heard_at = -math.inf

    @property
    def ready(self) -> bool:
        """Whether it runs, and could reach the motors."""
        return time.monotonic() - self._heard_at < _REPLY_TIMEOUT

    def check(self) -> None:
        """Raise a Fault if it has stopped the arm, or no longer could."""
        if self._took_over:
            raise Fault("the watchdog took over the arm, because this process had stalled")
        if not self.ready:
            raise Fault("the watchdog has ended, is frozen, or has lost the motors")

    def revive(self) -> None:
        """Forget a takeover, and replace a process that has ended or does not answer."""
        self._took_over = False
        late = time.monotonic() - self._started_at > _START_TIME
        if self._process.poll() is not None or (late and not self.ready):
            self.close(parked=True)
            self._start()

    def close(self, parked: bool) -> None:
        """End the process. If the arm is not `parked`, it stays until it has parked it."""
        if parked:
            self._process.kill()
            self._process.wait()
        self._socket.close()

    def _start(self) -> None:
        self._socket, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.setblocking(False)
        self._heard_at = -math.inf
        self._started_at = time.monotonic()
        with theirs, TemporaryFile() as settings:
            settings.write(self._experiment)
            settings.seek(0)
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno())],
                stdin=settings,
                stdout=subprocess.DEVNULL,
                pass_fds=(theirs.fileno(), self._claim.fileno()),
                start_new_session=True,
            )


def watch(connection: socket.socket, driver: Driver, limits: SafetyLimits) -> Parked | None:
    """Brake whenever the heartbeats pause with the motors on; park once they end."""
    beat = np.zeros(1, _HEARTBEAT)[0]
    brake = None
    while True:
        wait = limits.tick if brake else _TAKEOVER_TIMEOUTS * limits.timeout
        if select.select([connection], [], [], wait)[0]:
            try:
                message = connection.recv(_HEARTBEAT.itemsize)
            except OSError:
                break
            if not message:
                break
            beat = np.frombuffer(message, _HEARTBEAT)[0]
            brake = None
            if driver.connected():
                _answer(connection, _READY)
        elif brake:
            brake.state_filter.receive()
            brake.apply()
        elif beat["powered"]:
            brake = _take_over(StateFilter(driver, limits), beat)
            _answer(connection, _TOOK_OVER)
    if not beat["powered"]:
        return None
    brake = brake or _take_over(StateFilter(driver, limits), beat)
    parked = park(brake)
    if parked is Parked.OFF:
        brake.state_filter.zero.remember()
    return parked


def _take_over(state_filter: StateFilter, beat: np.void) -> Brake:
    state_filter.send_blind_stop()
    state_filter.driver.read()  # what has piled up is old
    state_filter.noise = Noise(*beat["noise"])
    state_filter.heat.level = beat["heat"]
    state_filter.load = beat["load"]
    if np.isfinite(beat["homed_at"]).all():
        state_filter.zero.adopt(beat["homed_at"], state_filter.driver.now())
    if not np.isfinite(beat["response"]).all():
        return Brake(state_filter, None)
    response = Response(*beat["response"].tolist())
    state_filter.feedback.soften(response.lag)
    return Brake(state_filter, response)


def _answer(connection: socket.socket, answer: bytes) -> None:
    with suppress(OSError):
        connection.send(answer, socket.MSG_DONTWAIT)


def main() -> None:
    """The process: the experiment's JSON comes on standard input, the socket as an argument."""
    ignore_signals(STOP_SIGNALS)  # it ends by itself, after the arm has stopped
    with suppress(OSError):
        Path("/proc/self/comm").write_text("arm_watchdog")
    experiment = Experiment.model_validate_json(sys.stdin.buffer.read())
    try:
        driver = driver_class(experiment.hardware.driver)(experiment)
    except InputError as error:
        sys.exit(f"sim2arm: the watchdog cannot start: {error}")
    try:
        parked = watch(socket.socket(fileno=int(sys.argv[1])), driver, SafetyLimits(experiment))
    finally:
        driver.close()
    if parked:
        with suppress(OSError):
            print(f"sim2arm: the watchdog took over, and {parked.value}", file=sys.stderr)


if __name__ == "__main__":
    main()
