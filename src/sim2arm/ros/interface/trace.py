"""The `trace` message: what happened in a lockstep episode, as an array (steps, arms, columns)."""

from array import array
from typing import Any

import numpy as np
from std_msgs.msg import Float64MultiArray, MultiArrayDimension

from sim2arm.errors import InputError
from sim2arm.sim.simulator import Simulator
from sim2arm.tasks.reach import Reach
from sim2arm.tasks.scoring import Trace, measure

_COLUMNS = ("x", "y", "z", "torque1", "torque2", "limit_reached", "gripping")
_STATE = ("position1", "position2", "velocity1", "velocity2")
_MOTION = (*_STATE, *(f"measured_{name}" for name in _STATE))


def _columns(task: Reach) -> tuple[str, ...]:
    return (_COLUMNS if task.carries else _COLUMNS[:-1]) + _MOTION


def trace_row(simulator: Simulator, torque: np.ndarray) -> np.ndarray:
    """The step that `torque` (arms, 2) has just driven."""
    flags = simulator.limit_reached, simulator.gripping
    return np.column_stack([simulator.tip(), torque, *flags, simulator.state, simulator.measured])


def trace_message(task: Reach, rows: list[np.ndarray], epoch: str) -> Any:
    """The message for an episode's rows. Its first dimension's label is the epoch."""
    columns = _columns(task)
    message = Float64MultiArray()
    trace = np.array(rows)[..., [(_COLUMNS + _MOTION).index(name) for name in columns]]
    labels = (epoch, "arm", " ".join(columns))
    message.layout.dim = [
        MultiArrayDimension(label=label, size=size, stride=int(np.prod(trace.shape[axis:])))
        for axis, (label, size) in enumerate(zip(labels, trace.shape, strict=True))
    ]
    message.data = array("d", trace.tobytes())
    return message


def read_trace(task: Reach, message: Any, points: np.ndarray) -> Trace:
    """The trace in `message`, for the true `points` (arms, task.stops, 3)."""
    rows = np.reshape(message.data, [axis.size for axis in message.layout.dim])
    if rows.shape[2] != len(_columns(task)):
        raise InputError("the simulator node runs another task.kind than the evaluator")
    return measure(
        task,
        points,
        tip=rows[..., :3],
        torque=rows[..., 3:5],
        limit_reached=rows[..., 5] > 0,
        gripping=rows[..., 6] > 0 if task.carries else None,
        motion=rows[..., -len(_MOTION) :],
    )
