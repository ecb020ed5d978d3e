"""What was seen and heard of a running graph, in plain Python."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sim2arm.experiment import Experiment

EXPECTS = "expects"
"""The key in a node's diagnostics that holds its Expectation, as JSON."""


class Expectation(NamedTuple):
    """What a node needs of its inputs. The last three describe the driver's side."""

    joints: list[str]
    rate: float  # Hz
    driver_joints: list[str]
    driver_states: str  # empty unless the driver is ros2_control
    driver_commands: str

    @classmethod
    def of(cls, experiment: Experiment) -> Expectation:
        joints = list(experiment.nominal_arm.joint_names)
        hardware = experiment.hardware
        topics = [hardware.ros2_control.states, hardware.ros2_control.commands]
        states, commands = (
            f"/{name.lstrip('/')}" if hardware.driver == "ros2_control" else "" for name in topics
        )
        return cls(joints, experiment.task.rate, list(hardware.names or joints), states, commands)


class Endpoint(NamedTuple):
    """A publisher or a subscription."""

    node: str
    kind: str  # the message's type


class Sample(NamedTuple):
    """One JointState. Times are in s."""

    sent: float  # on the sender's system clock
    sequence: int | None  # the sender's count, where the middleware tells it
    stamp: float
    position: dict[str, float]  # by joint; NaN where the message has none
    velocity: dict[str, float]


class Status(NamedTuple):
    """A node's latest diagnostics."""

    level: int  # 0 OK, 1 WARN, 2 ERROR
    message: str
    values: dict[str, str]

    @property
    def expects(self) -> Expectation | None:
        try:
            return Expectation(**json.loads(self.values[EXPECTS]))
        except (KeyError, TypeError, ValueError):  # another program's node, or another release's
            return None


class Mismatch(NamedTuple):
    """A node that cannot hear another, because their QoS differ."""

    topic: str
    publisher: str
    subscriber: str
    reason: str


@dataclass
class Survey:
    """Every name is a full one. A topic with no entry has an empty list."""

    namespace: str
    nodes: list[str] = field(default_factory=list)
    publishers: dict[str, list[Endpoint]] = field(default_factory=lambda: defaultdict(list))
    subscribers: dict[str, list[Endpoint]] = field(default_factory=lambda: defaultdict(list))
    mismatches: list[Mismatch] = field(default_factory=list)
    samples: dict[str, list[Sample]] = field(default_factory=lambda: defaultdict(list))
    statuses: dict[str, Status] = field(default_factory=dict)
    clock: set[int] = field(default_factory=set)  # the times heard on /clock, in ns

    def name(self, relative: str) -> str:
        """The full name of a node or topic in the namespace."""
        return f"{self.namespace.rstrip('/')}/{relative}"

    def expects(self, node: str) -> Expectation | None:
        """What the `policy`, `simulator` or `hardware` node has announced."""
        status = self.statuses.get(self.name(node))
        return status.expects if status else None

    def senders(self, topic: str) -> str:
        """The nodes that publish `topic`, as a phrase."""
        return " and ".join(sorted({each.node for each in self.publishers[topic]}))
