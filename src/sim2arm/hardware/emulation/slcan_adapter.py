"""A serial CAN adapter that speaks the slcan (Lawicel) protocol, emulated on a pseudo-terminal."""

import os
import re
import select
import tty
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sim2arm.errors import InputError

_TRANSMIT = re.compile(rb"t([0-9A-F]{3})8([0-9A-F]{16})")
_OK = b"\r"
_SENT = b"z\r"
_REFUSED = b"\a"
_MEGABIT = b"S8"
_QUEUE = 10  # frames, as in SocketCAN by default
_TERMINALS = Path("/dev/pts")


class Frame(NamedTuple):
    """A standard CAN frame."""

    identifier: int
    data: bytes

    def line(self) -> bytes:
        """As the adapter reports it."""
        return f"t{self.identifier:03X}{len(self.data)}{self.data.hex().upper()}\r".encode()


class EmulatedAdapter:
    """`port` becomes a link to the terminal. It is on the bus from an `O` until a `C`."""

    def __init__(self, port: Path) -> None:
        self._port = port
        # A killed emulator leaves its link behind, to a terminal that is gone.
        if port.resolve().parent == _TERMINALS and not port.exists():
            port.unlink(missing_ok=True)
        self._master, self._terminal = os.openpty()
        tty.setraw(self._terminal)
        os.set_blocking(self._master, False)
        try:
            port.parent.mkdir(parents=True, exist_ok=True)
            port.symlink_to(os.ttyname(self._terminal))
        except OSError as error:
            raise InputError(f"cannot create the port {port}: {error.strerror}") from error
        self.is_open = False
        self._bitrate = b""
        self._unfinished = b""
        self._queue: list[Frame] = []
        self._output = b""

    def wait(self, timeout: float) -> bool:
        """Whether bytes arrive within `timeout` s."""
        return bool(select.select([self._master], [], [], timeout)[0])

    def transmit(self, acknowledged: bool) -> list[Frame]:
        """The frames that go out now. Unless a motor acknowledges them, the oldest ones wait."""
        with suppress(BlockingIOError):
            while received := os.read(self._master, 65536):
                self._unfinished += received
        *lines, self._unfinished = self._unfinished.split(b"\r")
        for line in lines:
            self._output += self._obey(line)
        if not (acknowledged and self._bitrate == _MEGABIT):
            del self._queue[_QUEUE:]
            return []
        frames = self._queue
        self._queue = []
        return frames

    def report(self, lines: bytes) -> None:
        """Send the computer the adapter's own answers, and these lines from the bus."""
        if output := self._output + (lines if self.is_open else b""):
            with suppress(BlockingIOError):  # nobody reads: an adapter drops frames too
                os.write(self._master, output)
        self._output = b""

    def close(self) -> None:
        """Remove the link and the terminal."""
        self._port.unlink(missing_ok=True)
        os.close(self._master)
        os.close(self._terminal)

    def _obey(self, line: bytes) -> bytes:
        if self.is_open and (frame := _TRANSMIT.fullmatch(line)):
            self._queue.append(Frame(int(frame[1], 16), bytes.fromhex(frame[2].decode())))
            return _SENT
        if self.is_open and line == b"C":
            self.is_open = False
        elif not self.is_open and line == b"O" and self._bitrate:
            self.is_open = True
        elif not self.is_open and line.startswith(b"S"):
            self._bitrate = line
        elif line:
            return _REFUSED
        return _OK
