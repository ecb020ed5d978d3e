"""Surveying a running graph for `sim2arm doctor`. It publishes nothing, and calls no service."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import QoSCompatibility, QoSProfile, ReliabilityPolicy, qos_check_compatible
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState

from sim2arm.doctor.graph import driver_of
from sim2arm.doctor.survey import Endpoint, Expectation, Mismatch, Sample, Status, Survey
from sim2arm.ros.interface import messages
from sim2arm.ros.runtime.spinning import take_waiting
from sim2arm.ros.runtime.transport import private_node

# Best-effort, so that no publisher ever waits for it.
_QOS = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
_POLL = 0.05  # s


class Listener:
    """`given` names a driver's topics, for when no hardware node does."""

    def __init__(self, namespace: str, given: Expectation | None = None) -> None:
        self._survey = Survey(f"/{namespace.strip('/')}")
        self._given = given
        self._node = private_node("doctor")
        self._subscriptions: dict[str, Any] = {}

    def listen(self, seconds: float) -> Survey:
        """The graph as it is after `seconds`, and all that was heard since `forget`."""
        deadline = time.monotonic() + seconds
        self._take_all()
        while time.monotonic() < deadline:
            time.sleep(_POLL)
            self._take_all()
        self._look()
        return self._survey

    def forget(self) -> None:
        """Drop the joint states and the clock's times that were heard so far."""
        self._take_all()
        self._survey.samples.clear()
        self._survey.clock.clear()

    def close(self) -> None:
        self._node.destroy_node()
        self._node.context.shutdown()

    def _take_all(self) -> None:
        survey = self._survey
        for message, _ in self._take(DiagnosticArray, "/diagnostics"):
            for status in message.status:
                values = {pair.key: pair.value for pair in status.values}
                survey.statuses[status.name] = Status(ord(status.level), status.message, values)
        for message, _ in self._take(Clock, "/clock"):
            survey.clock.add(message.clock.sec * 10**9 + message.clock.nanosec)
        # Never the controller's topic: the driver would take this node for the controller.
        topics = [survey.name(messages.JOINT_STATES), survey.name(messages.TORQUE_COMMAND)]
        if driver := driver_of(survey, self._given):
            topics.append(driver.driver_states)
        for topic in topics:
            survey.samples[topic] += (_sample(*each) for each in self._take(JointState, topic))

    def _take(self, kind: type, topic: str) -> Iterator[tuple[Any, Any]]:
        if topic not in self._subscriptions:
            self._subscriptions[topic] = self._node.create_subscription(
                kind, topic, lambda _: None, _QOS
            )
        # A flood must not hold it for ever.
        return islice(take_waiting(self._subscriptions[topic]), _QOS.depth)

    def _look(self) -> None:
        node = self._node
        survey = self._survey
        survey.nodes = [_join(*each) for each in node.get_node_names_and_namespaces()]
        survey.mismatches = []
        survey.publishers.clear()
        survey.subscribers.clear()
        for topic, _ in node.get_topic_names_and_types():
            publishers = self._by_node(node.get_publishers_info_by_topic(topic))
            subscribers = self._by_node(node.get_subscriptions_info_by_topic(topic))
            for found, ends in ((survey.publishers, publishers), (survey.subscribers, subscribers)):
                found[topic] = [Endpoint(n, each.topic_type) for n in ends for each in ends[n]]
            for sender, hearer in product(publishers, subscribers):
                if reason := _incompatibility(publishers[sender], subscribers[hearer]):
                    survey.mismatches.append(Mismatch(topic, sender, hearer, reason))

    def _by_node(self, ends: list[Any]) -> dict[str, list[Any]]:
        groups = defaultdict(list)
        for end in ends:
            if end.node_name != self._node.get_name():
                groups[_join(end.node_name, end.node_namespace)].append(end)
        return groups


def _join(name: str, namespace: str) -> str:
    return f"{namespace.rstrip('/')}/{name}"


def _incompatibility(publishers: list[Any], subscriptions: list[Any]) -> str:
    """Why none of a node's subscriptions hears another's publishers. Some hold one of each QoS."""
    verdicts = [
        qos_check_compatible(publisher.qos_profile, subscription.qos_profile)
        for publisher, subscription in product(publishers, subscriptions)
    ]
    if any(verdict != QoSCompatibility.ERROR for verdict, _ in verdicts):
        return ""
    return verdicts[0][1].replace("ERROR: ", "").strip("; ").lower()


def _sample(message: Any, info: Any) -> Sample:
    def by_joint(values: Sequence[float]) -> dict[str, float]:
        if len(values) != len(message.name):
            return dict.fromkeys(message.name, math.nan)
        return dict(zip(message.name, values, strict=True))

    return Sample(
        info["source_timestamp"] * 1e-9,
        info.get("publication_sequence_number"),
        messages.stamp_of(message) * 1e-9,
        by_joint(message.position),
        by_joint(message.velocity),
    )
