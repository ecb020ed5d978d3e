"""Logs cut into windows, and what a model predicts in each from its start and the torques."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sim2arm.arm.dynamics import RigidBody, rigid_body
from sim2arm.arm.model import Arm
from sim2arm.identification.fit.flex.springs import step_springs
from sim2arm.identification.fit.kernels import (
    IMPULSE1,
    IMPULSE2,
    TIME,
    TORQUE1,
    TORQUE2,
    predict_windows,
)
from sim2arm.identification.logs.log import Log
from sim2arm.sim.jit import as_records

WINDOW = 0.5  # s: of the reported prediction error
STEP = 0.002  # s: halving it changes that error by under 1%
START_SIZE = 8  # two angles and speeds, and two phases of each spring's ringing
TORQUES = slice(TORQUE1, TORQUE2 + 1)  # columns of `Windows.drive`
IMPULSES = slice(IMPULSE1, IMPULSE2 + 1)
POSITIONS = slice(0, 2)  # columns of a state, of a window's start, and of their noise
VELOCITIES = slice(2, 4)
_WINDOW_DTYPE = np.dtype(
    [(name, np.int64) for name in ("first", "last", "stretch", "commanded", "log")]
)
_MAX_ERROR = 100.0  # rad: what a prediction that diverges counts as


@dataclass(frozen=True)
class Model:
    """An arm, and the parameters (a record of shape ()) in place of its nominal ones."""

    arm: Arm
    parameters: np.ndarray

    @property
    def body(self) -> RigidBody:
        """Its rigid body."""
        return rigid_body(self.arm, self.parameters)

    @property
    def joint_inertia(self) -> np.ndarray:
        """Each motor's load (2, ...) in kg m^2: the other joint locked, at a right angle."""
        body = self.body
        return np.array([body.inertia1 + body.inertia2, body.inertia2 + body.rotor2])


@dataclass(frozen=True)
class Windows:
    """The rows of some logs, end to end, and a choice of windows in them."""

    drive: np.ndarray  # (n, 5): time, 2 torques and their integrals
    state: np.ndarray  # (n, 4): positions and velocities
    breaks: np.ndarray  # the first row of each stretch, and then n
    commanded: np.ndarray  # for each stretch: whether the delay and the lag apply
    offsets: np.ndarray  # the first row of each log, and then n
    spans: np.ndarray  # (count,) of _WINDOW_DTYPE: rows, both ends included

    @classmethod
    def of(cls, logs: list[Log]) -> Windows:
        """Join the logs; `cut` then gives them windows."""
        offsets = np.cumsum([0] + [len(log.time) for log in logs])
        drive = np.zeros((offsets[-1], 5))
        state = np.empty((offsets[-1], 4))
        clock = 0.0
        for log, first, end in zip(logs, offsets[:-1], offsets[1:], strict=True):
            drive[first:end, TIME] = clock + log.time
            drive[first:end, TORQUES] = log.torque
            drive[first + 1 : end, IMPULSES] = np.cumsum(
                log.torque[:-1] * np.diff(log.time)[:, None], 0
            )
            state[first:end, POSITIONS] = log.position
            state[first:end, VELOCITIES] = log.velocity
            clock += log.time[-1] + 1.0
        starts = [first + log.breaks[:-1] for log, first in zip(logs, offsets, strict=False)]
        commanded = np.repeat([not log.measured_torque for log in logs], list(map(len, starts)))
        breaks = np.concatenate([*starts, offsets[-1:]])
        return cls(drive, state, breaks, commanded, offsets, np.empty(0, _WINDOW_DTYPE))

    def cut(self, length: float, shift: float = 0.0) -> Windows:
        """Consecutive windows of `length` s, anew after each gap; the first is `shift` s short."""
        time = self.drive[:, TIME].copy()
        breaks = self.breaks
        firsts = []
        for row, end in pairwise(breaks.tolist()):
            span = length - shift
            while row < end:
                firsts.append(row)
                row = int(time.searchsorted(time[row] + span - 1e-9))
                span = length
        first = np.array(firsts)
        stretch = np.searchsorted(breaks, first, "right") - 1
        spans = np.empty(len(first), _WINDOW_DTYPE)
        spans["first"] = first
        spans["last"] = np.r_[first[1:], len(time)] - 1
        spans["stretch"] = breaks[stretch]
        spans["commanded"] = self.commanded[stretch]
        spans["log"] = np.searchsorted(self.offsets, first, "right") - 1
        return self.having(spans)

    def having(self, spans: np.ndarray) -> Windows:
        """The same rows, with other windows."""
        return replace(self, spans=spans)

    @property
    def starts(self) -> np.ndarray:
        """Each window's first state (count, 4), as logged."""
        return self.state[self.spans["first"]]

    def sample_rows(self, count: int) -> np.ndarray:
        """`count` rows (windows, count) spread over each window; a short one repeats some."""
        spread = np.linspace(self.spans["first"], self.spans["last"], count, axis=1)
        return np.rint(spread).astype(np.int64)

    def impulse(self, times: np.ndarray) -> np.ndarray:
        """Each torque's integral (windows, n, 2) in N m s, up to `times` (windows, n)."""
        held = np.searchsorted(self.drive[:, TIME], times, "right") - 1
        rows = self.drive[np.maximum(held, self.spans["stretch"][:, None])]
        return rows[..., IMPULSES] + rows[..., TORQUES] * (times - rows[..., TIME])[..., None]

    def predict(
        self, model: Model, starts: np.ndarray, rows: np.ndarray | None = None, step: float = STEP
    ) -> np.ndarray:
        """The angles (..., 2) at `rows` (windows, count) or, just after `cut`, at every row.

        Angles are as the encoders read them. `starts` may leave out the springs' four columns.
        """
        if rows is None:
            times = self.drive[:, TIME].copy()
            edges = np.r_[self.spans["first"], len(self.drive)]
        else:
            times = self.drive[rows, TIME]
            edges = np.arange(len(rows) + 1) * rows.shape[1]
        # Taking the damping at the middle of a step is the same as this much more inertia.
        body = model.body
        added = model.parameters["damping"] * step / 2
        springs = step_springs(model.parameters, step)
        added -= springs.give * model.parameters["rotor_inertia"]
        body = body._replace(inertia1=body.inertia1 + added[0], rotor2=body.rotor2 + added[1])
        out = np.empty((times.size, 2))
        zero = model.parameters["encoder_offset"]
        starts = np.pad(starts, ((0, 0), (0, START_SIZE - starts.shape[1])))
        starts[:, POSITIONS] -= zero
        values = as_records(body), model.parameters.reshape(1).copy(), as_records(springs)
        predict_windows(*values, self.drive, self.spans, starts, times.ravel(), edges, step, out)
        return out.reshape(*times.shape, 2) + zero


def bounded(error: np.ndarray) -> np.ndarray:
    """Errors in rad, with those of a diverged prediction made finite."""
    return np.where(abs(error) < _MAX_ERROR, error, _MAX_ERROR)


def predict_log(model: Model, log: Log) -> np.ndarray:
    """The angles (n, 2) at every row, restarting from the logged state every WINDOW seconds."""
    windows = Windows.of([log]).cut(WINDOW)
    return windows.predict(model, windows.starts)


def prediction_rms(model: Model, log: Log) -> float:
    """The RMS error of `predict_log` over all rows and both joints, in rad."""
    return float(np.sqrt(np.mean(bounded(predict_log(model, log) - log.position) ** 2)))
