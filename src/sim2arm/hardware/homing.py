"""The zero of motors whose encoder is on the rotor, and so forgets its turns at each power-up.

Such a motor still knows its angle within one turn of the rotor. So homing needs the arm only near
a known pose, and the zero that it gives is as exact as the motor's own.
"""

import hashlib
import json
import math
import time
from contextlib import suppress

import numpy as np

from sim2arm.errors import InputError
from sim2arm.files import read_limited, user_state, write_atomically
from sim2arm.hardware.driver import Driver
from sim2arm.hardware.preflight.wiring_faults import off_rest_pose
from sim2arm.hardware.safety.limits import Fault, SafetyLimits

_REST_POSE_TOLERANCE = 0.1  # rad, where a rotor's turn is 0.6 rad or more at the joint
_SAME_POSE_TOLERANCE = 0.015  # rad between two readings that show the same pose
POWER_UP = 0.25  # s: no motor restarts in a shorter silence
_LONGEST_STALL = 0.5  # s: a longer one could hide a whole power cycle
_MEMORY = 3600.0  # s for which the last run's zero is believed
_MAX_BYTES = 1000


class Zero:
    """Whole turns of the rotors, as `shift` (2,) in rad of the URDF's angles.

    The zero lasts for as long as the readings go on, or resume where they ended: also in the next
    run. `homed_at` (2,) is the driver's reading in the rest pose; None if it must be homed.
    """

    def __init__(self, driver: Driver, limits: SafetyLimits) -> None:
        self._limits = limits
        self._step = np.array(driver.zero_step, float)
        self._can_move = bool(self._step.any())
        self.shift = np.zeros(2)
        self.homed_at: np.ndarray | None = None
        self._cause = "these motors forget their zero whenever they lose power"
        self._reading = np.full(2, np.nan)
        self._read_at = -math.inf
        address = driver.address(limits.settings)
        name = hashlib.sha256(f"{address} {limits.names}".encode()).hexdigest()[:16]
        self._path = user_state() / f"zero-{name}" if address and self._can_move else None

    @property
    def is_known(self) -> bool:
        """Whether the angles are the URDF's."""
        return not self._can_move or self.homed_at is not None

    def check(self) -> None:
        """Raise a Fault unless the zero is known."""
        if not self.is_known:
            first, second = self._limits.rest_pose
            raise Fault(
                f"the arm must be homed: {self._cause}. Put it in its rest pose, at "
                f"{first:.2f} and {second:.2f} rad, and run `sim2arm preflight` with --home, or "
                f"`sim2arm send home` while the nodes run"
            )

    def follow(self, reading: np.ndarray, now: float, is_explained: bool) -> bool:
        """Take in the driver's angles (2,), and say whether the zero was lost before them.

        They are not `is_explained` if their change in a short gap may include a rotor's turn.
        """
        if not self._can_move:
            return False
        unmoved = (abs(reading - self._reading) <= _SAME_POSE_TOLERANCE) | (self._step == 0)
        was_silent = now - self._read_at > POWER_UP
        is_lost = self.is_known and ((was_silent and not unmoved.all()) or not is_explained)
        if is_lost:
            self.forget("its angles changed while no readings came, as after a power-up")
        self._reading = reading
        self._read_at = now
        return is_lost

    def discount_stall(self, stall: float) -> None:
        """This process has not asked for `stall` s, which is no silence of the motors."""
        self._read_at += min(stall, _LONGEST_STALL)

    def forget(self, cause: str) -> None:
        """The zero can no longer be trusted."""
        self.homed_at = None
        self._cause = cause

    def home(self) -> None:
        """The arm is in its rest pose at the latest reading. A Fault if it does not read so."""
        if self._can_move:
            self.forget("its last homing failed")
            self.adopt(self._reading)

    def adopt(self, homed_at: np.ndarray, now: float | None = None) -> None:
        """Take over a homing. With `now`, the next reading follows on from unseen ones."""
        settings = self._limits.settings
        moves = self._step > 0
        error = self._limits.rest_pose - (settings.sign * homed_at + settings.offset)
        shift = self._step * np.rint(error / np.where(moves, self._step, 1.0))
        if (abs(error - shift)[moves] > _REST_POSE_TOLERANCE).any():
            raise off_rest_pose(self._limits, (error - shift) * moves)
        self.shift = shift
        self.homed_at = homed_at
        self._read_at = self._read_at if now is None else now

    def recall(self) -> None:
        """Take over the last run's zero, which the first reading then has to confirm."""
        if self._path is None:
            return
        with suppress(InputError, ValueError, KeyError, TypeError, Fault, OSError):
            saved = json.loads(read_limited(self._path, "zero", _MAX_BYTES))
            self._path.unlink()  # a run that dies unseen must leave no zero behind
            if 0 <= time.time() - saved["time"] < _MEMORY:
                self._reading = np.array(saved["reading"], float).reshape(2)
                self.adopt(np.array(saved["homed_at"], float).reshape(2))

    def remember(self) -> None:
        """Leave the zero for the next run. If that fails, the next run asks for homing."""
        if self._path and self.homed_at is not None:
            saved = {"homed_at": self.homed_at.tolist(), "reading": self._reading.tolist()}
            with suppress(OSError):
                write_atomically(self._path, json.dumps(saved | {"time": time.time()}))
