"""The topics that take points, and what `goal_status` says of them."""

from collections import deque
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import PointStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy

from sim2arm.ros.interface.messages import EVENTS, GOAL, Taken
from sim2arm.ros.runtime.node import BaseNode

PICK = "pick"
PLACE = "place"
DONE = {GOAL: "reached", PICK: "picked", PLACE: "placed"}
"""Each topic, and the status that ends a request on it."""
SCENE = "scene/"
"""Before one of those: the true point, for the simulator's camera to report."""


def listen_for_points(node: BaseNode, topic: str, take: Callable[[Any, int], None]) -> None:
    """Call `take(message, sent)` once for each PointStamped, whatever its sender's reliability."""
    heard: deque[tuple[int, str]] = deque(maxlen=EVENTS.depth)

    def on_points(taken: Taken) -> None:
        for message, sent in taken:
            identity = (sent, repr(message.point) + message.header.frame_id)
            if identity not in heard:
                heard.append(identity)
                take(message, sent)

    # One subscription never loses a reliable sender's point; the other hears every sender.
    for reliability in (ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT):
        qos = QoSProfile(depth=EVENTS.depth, reliability=reliability)
        node.listen(PointStamped, topic, on_points, qos)
