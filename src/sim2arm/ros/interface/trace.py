"""The `trace` message: what happened in a lockstep episode, as an array (steps, arms, columns)."""

from array import array
from typing import Any

import numpy as np
from std_msgs.msg import Float64MultiArray, MultiArrayDimension

from sim2arm.errors import InputError
from sim2arm.tasks.episode import Recording
from sim2arm.tasks.scoring import Trace, measure
from sim2arm.tasks.task import Task

_STATE = ("position1", "position2", "velocity1", "velocity2")
_FLAGS = ("limit_reached", "gripping")


def _columns(task: Task) -> dict[str, tuple[str, ...]]:
    """The names of the columns, by the array of a Recording that they hold."""
    columns: dict[str, tuple[str, ...]] = {"tip": ("x", "y", "z"), "torque": ("torque1", "torque2")}
    columns |= {name: (name,) for name in _FLAGS[: 1 + task.has_gripper]}
    columns["motion"] = (*_STATE, *(f"measured_{name}" for name in _STATE))
    if beside := task.make_object(1):
        columns["object_state"] = tuple(f"object{k + 1}" for k in range(beside.state.shape[1]))
    return columns


def _label(columns: dict[str, tuple[str, ...]]) -> str:
    return " ".join(name for names in columns.values() for name in names)


def trace_message(task: Task, recording: Recording, epoch: str) -> Any:
    """The message for a whole episode. Its first dimension's label is the epoch."""
    columns = _columns(task)
    message = Float64MultiArray()
    trace = np.dstack([recording.arrays[name] for name in columns])
    labels = (epoch, "arm", _label(columns))
    message.layout.dim = [
        MultiArrayDimension(label=label, size=size, stride=int(np.prod(trace.shape[axis:])))
        for axis, (label, size) in enumerate(zip(labels, trace.shape, strict=True))
    ]
    message.data = array("d", trace.tobytes())
    return message


def read_trace(task: Task, message: Any, episodes: np.ndarray) -> Trace:
    """The trace in `message`, of these episode records (arms,)."""
    columns = _columns(task)
    if message.layout.dim[2].label != _label(columns):
        raise InputError("the simulator node runs another task.kind than the evaluator")
    rows = np.reshape(message.data, [axis.size for axis in message.layout.dim])
    ends = np.cumsum([len(names) for names in columns.values()])
    arrays = dict(zip(columns, np.split(rows, ends[:-1], axis=2), strict=True))
    arrays |= {name: arrays[name][..., 0] > 0 for name in _FLAGS if name in arrays}
    return measure(task, episodes, **arrays)
