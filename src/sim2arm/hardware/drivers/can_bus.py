"""A CAN bus through python-can, which never raises and which two processes can share."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import can
from can.interfaces.slcan import slcanBus

from sim2arm.errors import InputError, unknown_name

_BITRATE = 1_000_000
_SEND_TIMEOUT = 0.001  # s
_RETRY = 0.2  # s between attempts to open the bus, or to set a serial adapter up again
_MAX_FRAMES = 2000  # in one read, so that a flooded bus cannot hold the loop
_OPTIONS: dict[str, dict[str, Any]] = {"slcan": {"sleep_after_open": 0, "timeout": 0}}


class CanBus:
    """Standard data frames. While the bus is down they are dropped, and `trouble` says why."""

    def __init__(self, interface: str, channel: str) -> None:
        if interface not in can.VALID_INTERFACES:
            problem = unknown_name("interface", interface, sorted(can.VALID_INTERFACES))
            raise InputError(f"hardware.cubemars.interface: {problem}")
        logging.getLogger("can").setLevel(logging.CRITICAL)  # it logs what it also raises
        self.trouble = ""
        self._interface = interface
        self._channel = channel
        self._bus: can.BusABC | None = None
        self._retry_at = -math.inf

    def open(self) -> bool:
        """Connect if need be, and say whether the bus is open."""
        if self._bus is None and time.monotonic() >= self._retry_at:
            options = _OPTIONS.get(self._interface, {})
            try:
                self._bus = can.Bus(
                    self._channel, self._interface, ignore_config=True, bitrate=_BITRATE, **options
                )
                self.trouble = ""
            except (can.CanError, OSError, ValueError) as error:
                self._retry_at = time.monotonic() + _RETRY
                self.trouble = f"cannot open the {self._interface} bus {self._channel}: {error}"
        return self._bus is not None

    def send(self, identifier: int, data: bytes) -> None:
        """Hand a frame to the adapter. Only a reply can show that it arrived."""
        if self.open() and self._bus is not None:
            frame = can.Message(arbitration_id=identifier, is_extended_id=False, data=data)
            with suppress(can.CanError, OSError):
                self._bus.send(frame, _SEND_TIMEOUT)

    def receive(self) -> Iterator[can.Message]:
        """The frames that are waiting, oldest first."""
        for _ in range(_MAX_FRAMES):
            if self._bus is None:
                return
            try:
                frame = self._bus.recv(0)
                # A serial adapter's acknowledgement is no frame either, and frames may follow it.
                if frame is None and not (
                    self._adapter and self._adapter.serialPortOrig.in_waiting
                ):
                    return
            except (ValueError, IndexError):  # a garbled line
                continue
            except (can.CanError, OSError):
                self.close()
                self.open()
                return
            if frame is not None and not (frame.is_error_frame or frame.is_extended_id):
                yield frame

    def rejoin(self, silence: float) -> None:
        """Put a serial adapter back on the bus, after `silence` s without a reply.

        Opening an open adapter disturbs nobody. Setting the bit rate, which one that was reset has
        lost, takes it off the bus for a moment, so that is the last resort.
        """
        if self._adapter is None:
            return
        with suppress(can.CanError, OSError):
            if silence > _RETRY and time.monotonic() >= self._retry_at:
                self._retry_at = time.monotonic() + _RETRY
                self._adapter.set_bitrate(_BITRATE)
            else:
                self._adapter.open()

    def close(self) -> None:
        """Let go, and leave a serial adapter on the bus: the watchdog may be using it."""
        if self._adapter:
            with suppress(OSError):  # first, so that python-can cannot send its `C`
                self._adapter.serialPortOrig.close()
        if self._bus is not None:
            with suppress(can.CanError, OSError):
                self._bus.shutdown()
        self._bus = None

    @property
    def _adapter(self) -> slcanBus | None:
        return self._bus if isinstance(self._bus, slcanBus) else None
