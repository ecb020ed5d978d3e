"""The topics that take points, and what `goal_status` says of them."""

from collections import deque
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import PointStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy

from sim2arm.ros.interface.messages import EVENTS, Taken
from sim2arm.ros.runtime.node import BaseNode
from sim2arm.tasks.registry import SHIPPED_REQUESTS
from sim2arm.tasks.request import Request
from sim2arm.tasks.task import Task

SCENE = "scene/"
"""Before a request's topic: the true point, for the simulator's camera to report."""


def point_requests(task: Task) -> dict[str, Request]:
    """By topic, the task's and every shipped task's: a node hears those too, to say why not."""
    return {request.topic: request for request in (*SHIPPED_REQUESTS, *task.requests)}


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
