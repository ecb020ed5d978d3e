"""Logs in ROS 2 bags, MCAP or SQLite. No ROS installation is needed."""

import math
import re
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from sim2arm.errors import InputError
from sim2arm.identification.logs.columns import ROLES, TORQUES, LogFormat
from sim2arm.identification.logs.log import MAX_ROWS, Table
from sim2arm.identification.logs.units import stated_units

_STATE = "sensor_msgs/msg/JointState"
_ARRAY = "std_msgs/msg/Float64MultiArray"
_ABSENT = (math.nan, math.nan)
_OF_TORQUE = re.compile("torque|effort|tau|command|cmd|current(?!_(joint|state))")
_COMMAND_LIFE = 0.25  # s after which a stamped command no longer tells the torque
# The columns of a topic's rows. Joint 2's follows each of joint 1's.
_ARRIVAL = 0
_STAMP = 1
_POSITION1 = 2
_EFFORT1 = 6


def read_bag(path: Path, joint_names: Sequence[str], form: LogFormat) -> Table:
    """The joint states, with the commanded torque if the bag has it, or else the states' effort."""
    try:
        topics = _read_topics(path, joint_names, form.topics)
    except InputError:
        raise
    except Exception as error:  # each storage and compression library has its own kinds
        raise InputError(
            f"cannot read the bag {path}: {error}. If its recording was cut short, repair it with "
            "`ros2 bag reindex` or `mcap recover`"
        ) from error
    commands = [
        name for name in topics if "command" in name or np.isnan(topics[name][:, _POSITION1]).all()
    ]
    states = [name for name in topics if name not in commands]
    commands = [name for name in commands if np.isfinite(topics[name][:, _EFFORT1]).any()]
    if len(states) != 1 or len(commands) > 1:
        raise InputError(
            f"{path}: a fit needs one JointState topic with the joints {' and '.join(joint_names)},"
            f" and at most one of commands. Found: {', '.join(states + commands) or 'none'}. "
            "Choose with --topic NAME, once for each"
        )
    rows = topics[states[0]]
    unstamped = not rows[:, _STAMP].any() or rows[0, _STAMP] == rows[-1, _STAMP]
    values = np.delete(rows, _STAMP if unstamped else _ARRIVAL, axis=1)
    if commands:
        values[:, TORQUES] = _commanded(rows, topics[commands[0]], unstamped)
    elif np.isnan(values[:, ROLES.index("tau1")]).all():
        raise InputError(f"{path}: {states[0]} has no efforts, and the bag no torque commands")
    for k, role in enumerate(ROLES):
        # The messages have no field for a unit, but a topic's name may state one.
        topic = commands[0] if commands and role.startswith("tau") else states[0]
        parts = topic.split("/")[-2:] if role != "time" else []
        stated = [unit for part in parts for unit in _topic_units(part, role.rstrip("12"))]
        source = f"{path}: {role} on the topic {topic}"
        values[:, k] *= form.factor(source, role, stated)
    return Table(values, np.arange(1, len(values) + 1), measured_torque=not commands)


def _topic_units(name: str, kind: str) -> list[str]:
    """Less the words that, in a topic's name, tell arms or streams apart: `arm_a`, `states_raw`."""
    units = stated_units(name, kind) if kind != "tau" or _OF_TORQUE.search(name) else []
    return [unit for unit in units if unit != "raw" or kind == "tau"]


def _read_topics(
    path: Path, joint_names: Sequence[str], chosen: Sequence[str]
) -> dict[str, np.ndarray]:
    """For each topic about these joints: arrival, stamp, 2 positions, 2 velocities, 2 efforts."""
    rows: dict[str, array[float]] = {}
    with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_JAZZY)) as reader:
        if unknown := set(chosen) - set(reader.topics):
            known = ", ".join(reader.topics)
            raise InputError(f"{path} has no topic {', '.join(sorted(unknown))}; it has {known}")
        connections = [
            each
            for each in reader.connections
            if each.msgtype in (_STATE, _ARRAY)
            and (each.topic in chosen if chosen else _is_usual(each.topic, each.msgtype))
        ]
        if sum(each.msgcount for each in connections) > MAX_ROWS:
            raise InputError(f"the bag {path} is over the limit of {MAX_ROWS:,} messages")
        for connection, arrival, raw in reader.messages(connections) if connections else ():
            row = _row(reader.deserialize(raw, connection.msgtype), *joint_names)
            if row:
                rows.setdefault(connection.topic, array("d")).extend((arrival * 1e-9, *row))
    return {topic: np.frombuffer(values).reshape(-1, 8) for topic, values in rows.items()}


def _is_usual(topic: str, kind: str) -> bool:
    """An unnamed array could as well be positions, unless its topic says otherwise."""
    return kind == _STATE or "effort" in topic or "torque" in topic


def _row(message: Any, first: str, second: str) -> tuple[float, ...]:
    if not hasattr(message, "name"):
        return (0.0, *_ABSENT, *_ABSENT, *message.data) if len(message.data) == 2 else ()
    if first not in message.name or second not in message.name:
        return ()
    i = message.name.index(first)
    j = message.name.index(second)
    stamp = message.header.stamp
    row: tuple[float, ...] = (stamp.sec + stamp.nanosec * 1e-9,)
    for values in (message.position, message.velocity, message.effort):
        row += (values[i], values[j]) if len(values) == len(message.name) else _ABSENT
    return row


def _commanded(states: np.ndarray, commands: np.ndarray, unstamped: bool) -> np.ndarray:
    """Each state's row gets the last command sent before the next state."""
    stamped = not unstamped and bool(commands[:, _STAMP].all())
    clock = _STAMP if stamped else _ARRIVAL
    commands = commands[np.argsort(commands[:, clock], kind="stable")]
    latest = np.searchsorted(commands[:, clock], np.r_[states[1:, clock], np.inf]) - 1
    known = np.asarray(latest >= 0)
    if stamped:  # ros2_control holds a command for ever; the hardware node does not
        known &= states[:, clock] - commands[latest, clock] < _COMMAND_LIFE
    return np.where(known[:, None], commands[latest, _EFFORT1:], np.nan)
