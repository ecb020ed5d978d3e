"""The graph's topics, and reading and writing its standard messages."""

import hashlib
import math
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from diagnostic_msgs.msg import KeyValue
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.tasks import request

JOINT_STATES = "joint_states"
TORQUE_COMMAND = "torque_command"
GOAL = request.GOAL.topic
GOAL_STATUS = "goal_status"
TRACE = "trace"
HOME = "home"
AUTO_ENABLE = "auto_enable"
MAX_ARMS = 100  # that one simulator node runs side by side

# A reliable publisher reaches either kind of subscriber, and a best-effort subscriber hears either
# kind of publisher.
PUBLISH = QoSProfile(depth=10, reliability=ReliabilityPolicy.RELIABLE)
SUBSCRIBE = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
EVENTS = QoSProfile(depth=4 * MAX_ARMS, reliability=ReliabilityPolicy.RELIABLE)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # and reliable

Taken = list[tuple[Any, int]]
"""Messages, oldest first, each with when it was sent, in ns of the sender's system clock."""

_EPOCH = re.compile(r"epoch_(\d{1,20})")
_BILLION = 1_000_000_000


def new_epoch() -> str:
    """A `frame_id` for joint states that makes the policy forget its history and earlier goals.

    It travels in the state itself, so no torque for that state can come from before the reset.
    """
    return f"epoch_{time.time_ns()}"


def epoch_time(frame_id: str) -> int | None:
    """When the epoch `frame_id` began, in ns of the system's clock; None if it names none."""
    match = _EPOCH.fullmatch(frame_id)
    return int(match[1]) if match else None


def fingerprint(experiment: Experiment) -> str:
    """Equal for two experiments whose simulators move alike under the same parameters."""
    text = f"{experiment.arm.model_dump_json()} {experiment.task.rate} {experiment.substeps}"
    return hashlib.sha256(text.encode()).hexdigest()


def stamp_of(message: Any) -> int:
    """A message's stamp in ns."""
    stamp = message.header.stamp
    return stamp.sec * _BILLION + stamp.nanosec


def set_time(stamp: Any, nanoseconds: int) -> None:
    """Fill a `builtin_interfaces/Time`."""
    stamp.sec, stamp.nanosec = divmod(nanoseconds, _BILLION)


def key_values(values: Mapping[str, object]) -> list[Any]:
    """A mapping as the `values` of a DiagnosticStatus."""
    return [KeyValue(key=key, value=str(value)) for key, value in values.items()]


def prefixed(arm: int, name: str) -> str:
    """The name of a joint or frame of one of several arms. The first has the plain names."""
    return f"arm{arm}/{name}" if arm else name


def joint_names(names: Sequence[str], arms: int) -> list[str]:
    """The joints of `arms` arms, arm by arm."""
    return [prefixed(arm, name) for arm in range(arms) for name in names]


class JointReader:
    """Picks joints out of JointState messages by name, whatever their order and company."""

    def __init__(self, names: Sequence[str], max_arms: int = 1) -> None:
        self.names = list(names)  # of the joints in the last message that matched
        self._wanted = list(names)
        self._max_arms = max_arms
        self._seen: list[str] | None = None
        self._columns: list[int] = []

    def matches(self, message: Any) -> bool:
        """Whether `message` names every joint, and each only once. Call it before `read`."""
        names = message.name
        if names != self._seen:
            self._seen = list(names)
            self._columns = []
            for arm in range(self._max_arms):
                wanted = [prefixed(arm, name) for name in self._wanted]
                if any(names.count(name) != 1 for name in wanted):
                    break
                self._columns += map(names.index, wanted)
            if self._columns:
                self.names = [names[column] for column in self._columns]
        return bool(self._columns)

    def pick(self, values: Sequence[float]) -> list[float]:
        """The joints' entries of one field of the matched message; NaN where there are none."""
        if len(values) != len(self._seen or ()):
            return [math.nan] * len(self._columns)
        return [values[column] for column in self._columns]

    def read(self, message: Any, field: str) -> list[float]:
        """The joints' `position`, `velocity` or `effort`, or an InputError that says why not."""
        if not self.matches(message):
            raise InputError(f"it names the joints {message.name!r:.200}, not {self._wanted}")
        values = self.pick(getattr(message, field))
        if not math.isfinite(sum(values)):
            raise InputError(f"its {field} is missing or not finite")
        return values
