"""The `cubemars` driver: two AK motors on one CAN bus, through python-can."""

import math
from pathlib import Path
from typing import NamedTuple

import can

from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.experiment.hardware import HardwareSettings
from sim2arm.experiment.motors import Motor
from sim2arm.hardware.driver import Driver, Pair, Reading
from sim2arm.hardware.drivers.can_bus import CanBus
from sim2arm.hardware.drivers.cubemars.protocol import DISABLE, ENABLE, Codec, Command, Reply
from sim2arm.hardware.drivers.cubemars.requests import Requests

_ANSWER_TIMEOUT = 0.002  # s that a tick waits for the replies to its frames
_POLL_INTERVAL = 0.0002  # s between reads of the bus meanwhile
_REJOIN_TIME = 0.008  # s without any reply, after which the adapter may have been closed
_MAX_REPLY_SKEW = 0.015  # s by which the two replies of one reading may differ
_LISTEN_TIME = 0.2  # s before the first frame, to hear whether the bus is in use
_NO_TORQUE = 0.002  # of the torque range, or 4 steps of a frame: less in a reply counts as none
_SOME_TORQUE = 0.02  # of the torque range, or 40 steps: a command that must show in the replies
_SWITCHED_OFF_TIME = 0.05  # s of no torque where some is commanded, after which a motor is off
_ZERO_EFFORT = (0.0, 0.0)


class _Sample(NamedTuple):
    stamp: float  # s: when it was asked for. A motor answers at once, whenever we read it
    reply: Reply


class _Joint:
    """What the driver knows of one motor."""

    def __init__(self, identifier: int, motor: Motor, reply_id: int | None) -> None:
        self.identifier = identifier
        self.motor = motor
        self.codec = Codec.for_motor(motor)
        self.requests = Requests(self.codec)
        # The original firmware replies on ID 0, and later ones on the motor's own.
        self.reply_ids = {0, identifier} if reply_id is None else {reply_id}
        self.command = Command()
        self.sample: _Sample | None = None  # the newest, until it is part of a reading
        self.limp_since = math.inf

    def error(self, sample: _Sample) -> str | None:
        """The original firmware has no error byte: it switches itself off, and still answers."""
        reply = sample.reply
        expected = self.command.torque - self.command.damping * reply.velocity
        scale = self.motor.torque_range
        limp = abs(expected) > _SOME_TORQUE * scale and abs(reply.torque) < _NO_TORQUE * scale
        limp &= self.requests.last_switch != DISABLE
        self.limp_since = min(self.limp_since, sample.stamp) if limp else math.inf
        if reply.error:
            return f"motor {self.identifier} reports error {reply.error}"
        if sample.stamp - self.limp_since > _SWITCHED_OFF_TIME:
            return f"motor {self.identifier} is off: it applies none of {expected:.2g} N m"
        return None


class CubeMarsDriver(Driver):
    """A motor answers each frame with its state, so every write is also a request."""

    damps = True

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        settings = self.settings.cubemars
        self._bus = CanBus(settings.interface, settings.channel)
        motors = settings.motors()
        efforts = experiment.nominal_arm.torque_limit * self.settings.torque_scale
        ranges = [motor.torque_range for motor in motors]
        if (efforts > ranges).any():
            raise InputError(
                f"the arm's torque limits, {efforts.tolist()} N m, are over the motors' range, "
                f"{ranges}: check hardware.cubemars.motor, or lower arm.torque_limit"
            )
        self.zero_step = [motor.zero_step for motor in motors]
        self.speed_range = [motor.speed_range for motor in motors]
        self._joints = {
            identifier: _Joint(identifier, motor, settings.reply_id)
            for identifier, motor in zip(settings.ids, motors, strict=True)
        }
        self._sent_at: float | None = None
        self._overheard = False  # another program, before this one sent anything
        self._other_reply_id: int | None = None
        if not self._bus.open():
            raise InputError(f"{self._bus.trouble}. Give --port, or another hardware.driver")
        self._listen_until = self.now() + _LISTEN_TIME

    @classmethod
    def address(cls, settings: HardwareSettings) -> str:
        motors = settings.cubemars
        if motors.interface == "socketcan":  # the one kind of bus that programs can share
            return f"motors {sorted(motors.ids)} on {motors.channel}"
        return str(Path("/dev", motors.channel).resolve())

    def read(self) -> list[Reading]:
        self._receive()
        joints = self._joints.values()
        newest = max((joint.sample.stamp for joint in joints if joint.sample), default=0.0)
        for joint in joints:
            if joint.sample and joint.sample.stamp < newest - _MAX_REPLY_SKEW:
                joint.sample = None
        samples = [joint.sample for joint in joints if joint.sample]
        if len(samples) < 2:
            self._report_silence([joint for joint in joints if not joint.sample], "no reply from")
            return []
        errors = [joint.error(sample) for joint, sample in zip(joints, samples, strict=True)]
        for joint in joints:
            joint.sample = None
        stamp = min(sample.stamp for sample in samples)
        position = [sample.reply.position for sample in samples]
        velocity = [sample.reply.velocity for sample in samples]
        return [Reading(stamp, position, velocity, ", ".join(filter(None, errors)) or None)]

    def write(self, effort: Pair, damping: Pair) -> None:
        joints = self._joints.values()
        self._receive()  # what waits is no answer to what is sent now
        if self._sent_at is None:  # the watchdog has overheard all that the node asked for
            self._overheard = False
            for joint in joints:
                joint.sample = None
        now = self.now()
        silence = min(joint.requests.silence(now) for joint in joints)
        if silence > _REJOIN_TIME:
            self._bus.rejoin(silence)
        for joint, torque, gain in zip(joints, effort, damping, strict=True):
            joint.command = Command(damping=gain, torque=torque)
            for frame in joint.requests.frames(joint.command, now):
                self._bus.send(joint.identifier, frame)
        self._sent_at = now

    def enable(self) -> None:
        self._switch(ENABLE)

    def disable(self) -> None:
        self._switch(DISABLE)

    def confirmed(self) -> bool:
        self._receive()
        unconfirmed = [joint for joint in self._joints.values() if not joint.requests.confirmed]
        if unconfirmed:
            self._report_silence(unconfirmed, "the switching is not confirmed by")
        return not unconfirmed

    def poll(self) -> None:
        # Even no torque would disturb another program that drives the motors.
        listening = self._sent_at is None and self.now() < self._listen_until
        if not (listening or self._overheard):
            self._write_no_torque()

    def connected(self) -> bool:
        if self._overheard:
            self.trouble = "the motors answer another program on this bus: stop it, and start again"
        elif not self._bus.open():
            self.trouble = self._bus.trouble
        else:
            return self.now() > self._listen_until
        return False

    def await_answer(self) -> None:
        deadline = (self._sent_at or 0.0) + _ANSWER_TIMEOUT
        while self.now() < deadline and any(j.requests.pending for j in self._joints.values()):
            self.sleep(_POLL_INTERVAL)
            self._receive()

    def close(self) -> None:
        self._bus.close()

    def _switch(self, frame: bytes) -> None:
        for joint in self._joints.values():
            joint.requests.switch(frame)
        self._write_no_torque()

    def _write_no_torque(self) -> None:
        """The damping stays, for a motor that is still on."""
        self.write(_ZERO_EFFORT, [joint.command.damping for joint in self._joints.values()])

    def _receive(self) -> None:
        listening = self._sent_at is None
        for frame in self._bus.receive():
            joint = self._sender(frame)
            if listening and (joint or frame.arbitration_id in self._joints):
                self._overheard = True
            if joint is None:
                continue
            stamp = self.now() if listening else joint.requests.answer(self.now())
            if stamp is not None:  # else another process asked, and nothing says when
                joint.sample = _Sample(stamp, joint.codec.unpack_reply(bytes(frame.data)))

    def _sender(self, frame: can.Message) -> _Joint | None:
        """The motor whose reply this is. A command can begin with a motor's ID too."""
        joint = self._joints.get(frame.data[0]) if 6 <= len(frame.data) <= 8 else None
        if joint is None or not frame.is_rx:  # not is_rx: sent from this computer
            return None
        if frame.arbitration_id not in joint.reply_ids:
            self._other_reply_id = frame.arbitration_id
            return None
        if frame.arbitration_id == 0:  # so what comes on its own ID is a command
            joint.reply_ids = {0}
        self._other_reply_id = None
        return joint

    def _report_silence(self, joints: list[_Joint], what: str) -> None:
        motors = " and ".join(str(joint.identifier) for joint in joints)
        self.trouble = self._bus.trouble or f"{what} motor {motors}"
        if self._other_reply_id is not None:
            self.trouble += (
                f". If the frames on CAN ID {self._other_reply_id} are replies, set "
                f"hardware.cubemars.reply_id"
            )
