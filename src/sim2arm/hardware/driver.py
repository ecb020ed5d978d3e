"""The interface to an arm's motors, and the drivers by name."""

from __future__ import annotations

import hashlib
import math
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from sim2arm.errors import InputError
from sim2arm.plugins import Plugins

if TYPE_CHECKING:
    from sim2arm.experiment import Experiment
    from sim2arm.experiment.hardware import HardwareSettings

Pair = Sequence[float]
"""One value a joint, the first joint first."""

ENTRY_POINTS = "sim2arm.drivers"
_HANDOVER = 5.0  # s to wait for the last run's watchdog to finish
_SHIPPED = {
    "cubemars": "sim2arm.hardware.drivers.cubemars.driver:CubeMarsDriver",
    "ros2_control": "sim2arm.ros.ros2_control:Ros2ControlDriver",
    "simulator": "sim2arm.hardware.drivers.simulated:SimulatedDriver",
}
_DRIVERS = Plugins("driver", ENTRY_POINTS, _SHIPPED)


class Reading(NamedTuple):
    """One measurement, with the driver's own signs and zeros."""

    stamp: float  # s on any clock; when it was measured. It is new only if this changes
    position: Pair  # rad
    velocity: Pair | None = None  # rad/s; None or NaN to have it estimated
    error: str | None = None  # what a motor reports to be wrong


class Driver(ABC):
    """Moves numbers to and from the motors; signs, limits and safety are its caller's.

    No method may block for more than about a millisecond, nor raise because the link is down.
    The watchdog opens a second instance in its own process, so opening must move nothing.
    """

    claim: socket.socket | None = None
    """Held for as long as this program is the one that drives the address."""
    trouble: str = ""
    """Why no readings come, if the driver knows."""
    damps: bool = False
    """Whether the motors apply the `damping` of `write`."""
    zero_step: Pair = (0.0, 0.0)
    """In rad: a power-up may move each zero by any multiple of this. 0 if the motor keeps it."""
    speed_range: Pair = (math.inf, math.inf)
    """In rad/s: the readings saturate here, so the guard's speed limit is kept below it."""

    def __init__(self, experiment: Experiment) -> None:
        self.settings = experiment.hardware

    @classmethod
    def address(cls, settings: HardwareSettings) -> str | None:
        """Names the connection, which one program at a time may open. None if it is simulated."""
        return f"{settings.driver} {settings.options}"

    @abstractmethod
    def read(self) -> list[Reading]:
        """The readings that have arrived since the last call, oldest first."""

    @abstractmethod
    def write(self, effort: Pair, damping: Pair) -> None:
        """Command an effort; a motor that can also subtracts `damping` times its velocity."""

    def connected(self) -> bool:
        """Whether a `write` now would be the only one to reach the motors; else see `trouble`."""
        return True

    def enable(self) -> None:  # noqa: B027
        """Switch the motors on, with no torque."""

    def disable(self) -> None:  # noqa: B027
        """Switch the motors off."""

    def confirmed(self) -> bool:
        """Whether the motors have answered the last `enable` or `disable`.

        Until they have, each `write` and `poll` repeats it.
        """
        return True

    def poll(self) -> None:  # noqa: B027
        """Ask motors that are off for a reading, if they only speak when spoken to."""

    def await_answer(self) -> None:  # noqa: B027
        """Wait briefly for the reading that answers the last `write` or `poll`."""

    def close(self) -> None:  # noqa: B027
        """Release the connection, without cutting off another instance that is stopping the arm."""

    def now(self) -> float:
        """The time in s. Only a simulated arm has another than the monotonic clock's."""
        return time.monotonic()

    def sleep(self, duration: float) -> None:
        """Let `duration` s pass on `now`'s clock."""
        time.sleep(max(duration, 0.0))


def driver_class(name: str) -> type[Driver]:
    """A shipped or installed driver. An experiment can only name one: it never names code."""
    return _DRIVERS.load(name, "hardware.driver")


def open_driver(experiment: Experiment) -> Driver:
    """Connect to the arm that `experiment.hardware` describes."""
    kind = driver_class(experiment.hardware.driver)
    # First, because merely opening and closing a serial adapter cuts off whoever is using it.
    address = kind.address(experiment.hardware)
    claim = None if address is None else _claim(address)
    driver = kind(experiment)
    driver.claim = claim
    return driver


def _claim(address: str) -> socket.socket:
    claim = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    deadline = time.monotonic() + _HANDOVER
    while time.monotonic() < deadline:
        with suppress(OSError):  # an abstract name: even a killed process leaves no trace
            claim.bind(f"\0sim2arm-driver-{hashlib.sha256(address.encode()).hexdigest()}")
            return claim
        time.sleep(0.05)
    claim.close()
    raise InputError(f"another sim2arm command is driving or parking this arm ({address})")
