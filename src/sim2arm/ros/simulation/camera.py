"""The simulator node's camera: true points in, and goals out as that camera would report them."""

from collections import deque
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PointStamped

from sim2arm.ros.interface.goal_topics import SCENE, listen_for_points, point_requests
from sim2arm.ros.interface.messages import EVENTS
from sim2arm.ros.runtime.node import BaseNode
from sim2arm.ros.simulation.arms import SimulatedArms
from sim2arm.tasks.camera import lateness, sight
from sim2arm.tasks.task import Task

_MAX_PENDING = 4000  # a second's worth, from any camera


class SimulatedCamera:
    """The first arm's. It passes each `scene/TOPIC` on to TOPIC."""

    def __init__(self, node: BaseNode, task: Task, arms: SimulatedArms) -> None:
        self._task = task
        self._arms = arms
        self._now = 0
        self._is_stopped = False
        self._pending: deque[tuple[int, Any, Any]] = deque(maxlen=_MAX_PENDING)
        for topic in point_requests(task):
            publisher = node.create_publisher(PointStamped, topic, EVENTS)
            listen_for_points(node, SCENE + topic, partial(self._look, publisher))

    def tick(self) -> None:
        """Call it once a control period."""
        self._now += 1
        self._report()

    def clear(self, stopped: bool) -> None:
        """Forget what is not yet reported. While `stopped` nothing is delayed, so that no point
        can outlast the stop, and its sender hears the refusal."""
        self._is_stopped = stopped
        self._pending.clear()

    def _look(self, publisher: Any, message: Any, _: int) -> None:
        point = message.point
        parameters = self._arms.parameters[:1]
        with np.errstate(all="ignore"):  # the policy node refuses what is not finite
            seen = sight(self._task.arm, parameters, np.array([[[point.x, point.y, point.z]]]))
        point.x, point.y, point.z = seen.ravel().tolist()
        delay = 0 if self._is_stopped else lateness(self._task, parameters)[0]
        self._pending.append((self._now + delay, publisher, message))
        self._report()

    def _report(self) -> None:
        while self._pending and self._pending[0][0] <= self._now:
            _, publisher, message = self._pending.popleft()
            publisher.publish(message)
