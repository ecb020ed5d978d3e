"""The record of a run. A thread writes it as it goes, so the disk never holds the loop up."""

import csv
import os
import threading
from collections import deque
from pathlib import Path

import numpy as np

from sim2arm.files import RECORDING
from sim2arm.hardware.link import State

RECORDED_FILES = (RECORDING, "events.csv")
_COLUMNS = ("time", "pos1", "pos2", "vel1", "vel2", "tau1", "tau2", "request1", "request2", "mode")
_FLUSH = 0.05  # s: the most that a killed process loses
_FLUSHES_A_SYNC = 20  # and a power cut loses about a second


class Recorder:
    """Writes RECORDED_FILES to `out`. Times are in s since `origin`, on the driver's clock."""

    def __init__(self, out: Path, origin: float) -> None:
        self.error: str | None = None
        self._origin = origin
        self._files = [(out / name).open("w", newline="") for name in RECORDED_FILES]
        self._rows: deque[tuple[object, ...]] = deque([_COLUMNS])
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
            self._rows.append((f"{row.time - self._origin:.6f}", *cells, row_mode))
        self._open = state, mode

    def event(self, time: float, mode: str, message: str) -> None:
        """Note a change of mode, and its cause."""
        self._events.append((f"{time - self._origin:.6f}", mode, message))

    def close(self) -> None:
        """Write what is left."""
        self._closing.set()
        self._thread.join()

    def _write(self) -> None:
        flushes, closing = 0, False
        try:
            with self._files[0], self._files[1]:
                while not closing:
                    closing, flushes = self._closing.wait(_FLUSH), flushes + 1
                    for file, rows in zip(self._files, (self._rows, self._events), strict=True):
                        writer = csv.writer(file, lineterminator="\n")
                        writer.writerows([rows.popleft() for _ in range(len(rows))])
                        file.flush()
                        if closing or flushes % _FLUSHES_A_SYNC == 0:
                            os.fsync(file.fileno())
        except OSError as error:
            self.error = f"the run can no longer be recorded: {error.strerror}"
            self._rows = self._events = deque(maxlen=0)
