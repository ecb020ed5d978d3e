"""Two CubeMars motors behind a serial CAN adapter, as the makers' firmware behaves."""

import math
from pathlib import Path

from sim2arm.errors import InputError
from sim2arm.experiment.hardware import CubeMarsSettings
from sim2arm.experiment.motors import Motor
from sim2arm.hardware.drivers.cubemars.protocol import DISABLE, ENABLE, Codec, Command, Reply
from sim2arm.hardware.emulation.faults import strikes
from sim2arm.hardware.emulation.plant import Plant
from sim2arm.hardware.emulation.slcan_adapter import EmulatedAdapter, Frame

_OVERHEATED = 1
_POWER_CUT = 1.0  # s
_FIRST_TURN = 0.25  # of a turn: a rotor that wakes further past its zero counts from the next one
_LOST_SWITCHES = {ENABLE: "lost_enable", DISABLE: "lost_disable"}
_THIRD_MOTOR = 127  # its CAN ID


class EmulatedMotor:
    """One motor, from its power-up on.

    It starts off, holds its last command for ever, ignores commands while it is off, and resumes
    the last one when it is switched on.
    """

    def __init__(self, motor: Motor) -> None:
        self.codec = Codec.for_motor(motor)
        self.is_on = False
        self._held = Command()
        self._zero_step = motor.zero_step
        self._zero: float | None = None  # rad

    @property
    def command(self) -> Command:
        """What it applies."""
        return self._held if self.is_on else Command()

    def obey(self, data: bytes) -> None:
        """Take a frame that is addressed to it."""
        if data in (ENABLE, DISABLE):
            self.is_on = data == ENABLE
        elif self.is_on and data[:7] != ENABLE[:7]:
            self._held = self.codec.unpack_command(data)

    def angle(self, output: float) -> float:
        """What it reports for the `output` angle in rad: it has forgotten its rotor's turns."""
        if self._zero is None:
            step = self._zero_step
            self._zero = step * math.ceil(output / step - _FIRST_TURN) if step else 0.0
        return output - self._zero


class EmulatedBus:
    """`settings.channel` becomes the adapter's port, which python-can opens as `slcan`."""

    def __init__(self, plant: Plant, settings: CubeMarsSettings) -> None:
        port = Path(settings.channel)
        if settings.interface != "slcan" or not port.is_absolute():
            raise InputError(
                "emulated motors need hardware.cubemars.interface=slcan, and a new absolute path "
                "as hardware.cubemars.channel"
            )
        self._plant = plant
        self._settings = settings
        self.motors = list(map(EmulatedMotor, settings.motors()))
        self.adapter = EmulatedAdapter(port)
        self._unpowered_until = -math.inf

    def serve(self) -> None:
        """Obey and answer the frames that have arrived. Call it now and then even if none has."""
        faults = self._plant.faults
        changed = self._suffer(faults)
        reachable = "cut_link" not in faults and self._plant.time >= self._unpowered_until
        lines = []
        for frame in self.adapter.transmit(reachable):
            if frame.identifier not in self._settings.ids:
                continue
            joint = self._settings.ids.index(frame.identifier)
            switch_lost = joint == 1 and _LOST_SWITCHES.get(frame.data) in faults
            if not (switch_lost or strikes(faults, "lost_command")):
                self.motors[joint].obey(frame.data)
                lines.append(self._answer(joint))
                changed = True
        if changed:
            commands = [motor.command for motor in self.motors]
            self._plant.command([c.torque for c in commands], [c.damping for c in commands])
        self.adapter.report(b"".join(lines))

    def close(self) -> None:
        """Remove the port."""
        self.adapter.close()

    def _suffer(self, faults: set[str]) -> bool:
        """Let the one-shot faults strike, and say whether that switched a motor off."""
        if strikes(faults, "closed_adapter"):
            self.adapter.is_open = False
        if strikes(faults, "power_cycle"):
            self.motors = list(map(EmulatedMotor, self._settings.motors()))
            self._unpowered_until = self._plant.time + _POWER_CUT
            return True
        if strikes(faults, "switched_off"):
            self.motors[1].is_on = False
            return True
        return False

    def _answer(self, joint: int) -> bytes:
        faults = self._plant.faults
        garbled = "garbled_frame" in faults
        reading = self._plant.reading(self._plant.time)
        if reading is None or reading.velocity is None:
            return b""
        motor = self.motors[joint]
        identifier = self._settings.ids[joint]
        position = reading.position[joint] if garbled else motor.angle(reading.position[joint])
        velocity = reading.velocity[joint]
        torque = motor.command.torque - motor.command.damping * velocity
        error = _OVERHEATED if reading.error and (garbled or joint == 1) else 0
        data = motor.codec.pack_reply(Reply(identifier, position, velocity, torque, error))
        reply = Frame(0, data[:6]) if "old_firmware" in faults else Frame(identifier, data)
        if self._settings.reply_id is not None:
            reply = reply._replace(identifier=self._settings.reply_id)
        lines = b"t0?\r" * garbled + reply.line()
        if "other_traffic" in faults:
            lines = Frame(_THIRD_MOTOR, bytes([identifier]) + bytes(7)).line() + lines
        return lines
