"""Two CubeMars motors behind a serial CAN adapter, emulated on a pseudo-terminal."""

import os
import re
import select
import tty
from contextlib import suppress
from pathlib import Path

from sim2arm.errors import InputError
from sim2arm.experiment.hardware import CubeMarsSettings
from sim2arm.hardware.cubemars import DISABLE, ENABLE, Command, Reply, codecs
from sim2arm.hardware.plant import Plant

_FRAME = re.compile(rb"t([0-9A-F]{3})8([0-9A-F]{16})$")  # the adapter's other lines set it up
_OVERHEATED = 1
_TERMINALS = Path("/dev/pts")


class EmulatedBus:
    """`settings.channel` becomes a link to the terminal, which python-can opens as `slcan`.

    Like the real ones, the motors start off, answer every frame, hold their last command for ever,
    and resume it when they are switched on.
    """

    def __init__(self, plant: Plant, settings: CubeMarsSettings) -> None:
        self._plant, self._ids, self._codecs = plant, settings.ids, codecs(settings)
        self._link = Path(settings.channel)
        if settings.interface != "slcan" or not self._link.is_absolute():
            raise InputError(
                "emulated motors need hardware.cubemars.interface=slcan, and a new absolute path "
                "as hardware.cubemars.channel"
            )
        # A killed emulator leaves its link behind, to a terminal that is gone.
        if self._link.resolve().parent == _TERMINALS and not self._link.exists():
            self._link.unlink(missing_ok=True)
        self._master, self._terminal = os.openpty()
        tty.setraw(self._terminal)
        os.set_blocking(self._master, False)
        try:
            self._link.parent.mkdir(parents=True, exist_ok=True)
            self._link.symlink_to(os.ttyname(self._terminal))
        except OSError as error:
            raise InputError(f"cannot create the port {self._link}: {error.strerror}") from error
        self.powered, self._held = [False, False], [Command(), Command()]
        self._pending = b""

    def wait(self, timeout: float) -> bool:
        """Whether bytes arrive within `timeout` s."""
        return bool(select.select([self._master], [], [], timeout)[0])

    def serve(self) -> None:
        """Obey and answer the frames that have arrived."""
        with suppress(BlockingIOError):
            self._pending += os.read(self._master, 65536)
        *lines, self._pending = self._pending.split(b"\r")
        answers = []
        for frame in filter(None, map(_FRAME.search, lines)):
            motor = int(frame[1], 16)
            if motor in self._ids and "cut_link" not in self._plant.faults:
                self._obey(self._ids.index(motor), bytes.fromhex(frame[2].decode()))
                answers.append(self._answer(self._ids.index(motor)))
        if answers:
            acting = [
                c if on else Command() for c, on in zip(self._held, self.powered, strict=True)
            ]
            self._plant.command([c.torque for c in acting], [c.damping for c in acting])
            with suppress(BlockingIOError):  # nobody reads: an adapter drops frames too
                os.write(self._master, b"".join(answers))

    def close(self) -> None:
        """Remove the link and the terminal."""
        self._link.unlink(missing_ok=True)
        os.close(self._master)
        os.close(self._terminal)

    def _obey(self, joint: int, data: bytes) -> None:
        if data in (ENABLE, DISABLE):
            self.powered[joint] = data == ENABLE
        elif data[:7] != ENABLE[:7]:
            self._held[joint] = self._codecs[joint].unpack_command(data)

    def _answer(self, joint: int) -> bytes:
        garbled = "garbled_frame" in self._plant.faults
        reading = self._plant.reading(self._plant.time)
        if reading is None or reading.velocity is None:
            return b""
        error = _OVERHEATED if reading.error and (garbled or joint == 1) else 0
        torque = self._held[joint].torque * self.powered[joint]
        reply = Reply(
            self._ids[joint], reading.position[joint], reading.velocity[joint], torque, error
        )
        line = f"t0008{self._codecs[joint].pack_reply(reply).hex().upper()}\r".encode()
        return b"t0?\r" * garbled + line
