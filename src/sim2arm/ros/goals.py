"""The policy node's goals: accepting, refusing, reaching and clearing them."""

import math
import re
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PointStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy

from sim2arm.control.policy import Policy
from sim2arm.errors import InputError
from sim2arm.ros.messages import EVENTS, GOAL, GOAL_STATUS, MAX_ARMS, Taken, key_values, stamp_of
from sim2arm.ros.node import ERROR, OK, BaseNode

_PREFIX = re.compile(r"arm([1-9]\d{0,3})/(.*)")


@dataclass
class _Goal:
    point: tuple[float, float, float]
    stamp: int  # the sender's own, which the status repeats
    sent: int  # ns of the system's clock
    steps_inside: int = 0


class Goals:
    """The newest accepted goal of each arm. Every change is published on `goal_status`."""

    def __init__(self, node: BaseNode, policy: Policy) -> None:
        self._node, self._policy = node, policy
        self._goals: dict[int, _Goal] = {}
        self._arrays: dict[int, np.ndarray | None] = {}
        self._heard: deque[tuple[int, str]] = deque(maxlen=EVENTS.depth)
        self._status = node.create_publisher(DiagnosticStatus, GOAL_STATUS, EVENTS)
        # One subscription never loses a reliable sender's goal; the other hears every sender.
        for reliability in (ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT):
            qos = QoSProfile(depth=EVENTS.depth, reliability=reliability)
            node.listen(PointStamped, GOAL, self._on_goals, qos)

    def of(self, arms: int) -> np.ndarray | None:
        """The goal (3,) of one arm or the goals (arms, 3) of several; None unless each has one."""
        if arms not in self._arrays:
            points = [self._goals[arm].point for arm in range(arms) if arm in self._goals]
            self._arrays[arms] = np.squeeze(points) if len(points) == arms else None
        return self._arrays[arms]

    def clear(self, before: int) -> None:
        """Drop the goals that were sent before a time, in ns of the system's clock."""
        for arm, goal in list(self._goals.items()):
            if goal.sent < before:
                del self._goals[arm]
                self._publish(arm, goal, "cleared", "the arm was reset or enabled")
        self._arrays.clear()

    def watch(self, position: list[float]) -> None:
        """Report the first arm's goal once, when its tip has held it for the task's hold time."""
        goal, task = self._goals.get(0), self._policy.task
        if goal is None or goal.steps_inside >= task.hold_steps:
            return
        error = math.dist(task.tip(np.array(position[:2])).tolist(), goal.point)
        goal.steps_inside = goal.steps_inside + 1 if error <= task.tolerance else 0
        if goal.steps_inside == task.hold_steps:
            self._publish(0, goal, "reached", f"the tip is {error * 1000:.1f} mm from the goal")

    def _on_goals(self, taken: Taken) -> None:
        for message, sent in taken:
            identity = (sent, repr(message.point) + message.header.frame_id)
            if identity not in self._heard:
                self._heard.append(identity)
                self._take(message, min(sent, time.time_ns()))

    def _take(self, message: Any, sent: int) -> None:
        frame, root = message.header.frame_id.lstrip("/"), self._policy.arm.root_frame
        match = _PREFIX.fullmatch(frame) if frame != root else None
        arm, frame = (int(match[1]), match[2]) if match else (0, frame)
        goal = _Goal((message.point.x, message.point.y, message.point.z), stamp_of(message), sent)
        try:
            if frame not in ("", root) or arm >= MAX_ARMS:
                raise InputError(
                    f"its frame is {message.header.frame_id!r:.80}: give goals in {root!r}"
                )
            self._policy.task.check_goal(np.array(goal.point))
        except InputError as error:
            self._node.refuse("a goal", error)
            self._publish(arm, goal, "refused", str(error))
        else:
            self._goals[arm] = goal
            self._arrays.clear()
            self._publish(arm, goal, "accepted", "")

    def _publish(self, arm: int, goal: _Goal, state: str, detail: str) -> None:
        values: dict[str, object] = dict(zip("xyz", goal.point, strict=True))
        values |= {"stamp": goal.stamp, "arm": arm, "policy": self._policy.sha256}
        level = ERROR if state == "refused" else OK
        self._status.publish(
            DiagnosticStatus(level=level, name=state, message=detail, values=key_values(values))
        )
