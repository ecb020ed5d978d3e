"""The record of a run. A thread writes it as it goes, so the disk never holds the loop up."""

import csv
import os
import threading
from collections import deque
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np

from sim2arm.errors import InputError
from sim2arm.file_names import REPORT_FILE, REPORT_FILES
from sim2arm.files import OFFSET_COLUMNS, RECORDING
from sim2arm.hardware.state_filter import State
from sim2arm.replacing import Replacement

RECORDED_FILES = (RECORDING, "events.csv")
_COLUMNS = ("time", "pos1", "pos2", "vel1", "vel2", "tau1", "tau2", "request1", "request2", "mode")
_FLUSH_INTERVAL = 0.05  # s: the most that a killed process loses
_FLUSHES_PER_SYNC = 20  # so a power cut loses about a second
_PAST_PREFLIGHT = {"armed", "running", "shadow"}  # modes, as events.csv has them


class Recorder:
    """Writes RECORDED_FILES to `out`. Times are in s since `origin`, on the driver's clock.

    Each row states `offset`, the `hardware.offset` in rad, so that `identify` can correct it.
    An earlier recording there makes way when the first row comes, and is deleted only once this
    run has passed preflight and ended without a fault.
    """

    def __init__(self, out: Path, origin: float, offset: Sequence[float] = ()) -> None:
        self.error: str | None = None
        self._origin = origin
        self._offset = tuple(offset)
        files = RECORDED_FILES + (REPORT_FILES if _holds_hardware_report(out) else ())
        has_earlier = any((out / name).is_file() for name in files)
        self._replacement = Replacement(out, files) if has_earlier else None
        folder = self._replacement.staging if self._replacement else out
        self._files = [(folder / name).open("w", newline="") for name in RECORDED_FILES]
        self._modes: set[str] = set()
        self._rows: deque[tuple[object, ...]] = deque([_COLUMNS + OFFSET_COLUMNS[: len(offset)]])
        self._events: deque[tuple[object, ...]] = deque([("time", "mode", "message")])
        self._sent: deque[tuple[float, np.ndarray]] = deque(maxlen=10_000)
        self._held: np.ndarray | None = None  # the torque at the time of `_open`
        self._open: tuple[State, str] | None = None  # the row whose torque is not known yet
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._write, name="recorder", daemon=True)
        self._thread.start()

    def sent(self, time: float, torque: np.ndarray) -> None:
        """Note that `torque` (2,) in N m was commanded at `time`."""
        self._sent.append((time, torque))

    def measured(self, state: State, request: np.ndarray | None, mode: str) -> None:
        """Begin a row, and end the last one: its torque is the mean command until this one."""
        if self._open and state.time < self._open[0].time + 1e-5:
            return
        began = self._open[0].time if self._open else state.time
        mean = self._held
        while self._sent and self._sent[0][0] < state.time:
            time, torque = self._sent.popleft()
            if mean is None or self._held is None or time <= began:
                mean = torque
            else:
                mean = mean + (torque - self._held) * (state.time - time) / (state.time - began)
            self._held = torque
        if self._open:
            row, row_mode = self._open
            pairs = (row.position, row.velocity, mean, request)
            cells = [f"{pair[j]:.7g}" if pair is not None else "" for pair in pairs for j in (0, 1)]
            self._rows.append((f"{row.time - self._origin:.6f}", *cells, row_mode, *self._offset))
        self._open = state, mode

    def event(self, time: float, mode: str, message: str) -> None:
        """Note a change of mode, and its cause."""
        self._modes.add(mode)
        self._events.append((f"{time - self._origin:.6f}", mode, message))

    def close(self) -> None:
        """Write what is left."""
        self._closing.set()
        self._thread.join()

    def _write(self) -> None:
        try:
            with self._files[0], self._files[1]:
                self._flush_until_closed()
            if self._replacement and self._modes & _PAST_PREFLIGHT and "fault" not in self._modes:
                self._replacement.finish()
        except OSError as error:
            self.error = f"the run can no longer be recorded: {error.strerror}"
            self._rows = deque(maxlen=0)
            self._events = deque(maxlen=0)
        finally:
            if self._replacement:
                self._replacement.abandon()

    def _flush_until_closed(self) -> None:
        uncommitted = self._replacement
        for flushes in count(1):
            closing = self._closing.wait(_FLUSH_INTERVAL)
            if uncommitted and self._open:  # the arm has answered
                uncommitted.commit()
                uncommitted = None
            for file, rows in zip(self._files, (self._rows, self._events), strict=True):
                writer = csv.writer(file, lineterminator="\n")
                writer.writerows([rows.popleft() for _ in range(len(rows))])
                file.flush()
                if closing or flushes % _FLUSHES_PER_SYNC == 0:
                    os.fsync(file.fileno())
            if closing:
                return


def check_keeps_gate_report(out: Path | None) -> None:
    """Refuse to put the report of a few goals where it would delete a policy's clearance."""
    if out and (out / REPORT_FILE).is_file() and not _holds_hardware_report(out):
        raise InputError(
            f"--out {out} would replace the report that passed the policy: choose another folder"
        )


def _holds_hardware_report(folder: Path) -> bool:
    """Such a report is of the recording beside it. The gate's is of the policy, and stays."""
    report = folder / REPORT_FILE
    if not report.is_file():
        return False
    with report.open("rb") as file:
        return b'"sim2arm hardware report"' in file.read(100)
