"""Giving goals to the policy node, and making sure that it has them."""

import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PointStamped

from sim2arm.errors import InputError, RunError
from sim2arm.ros import messages
from sim2arm.ros.client_node import ClientNode


class GoalClient:
    """The sender's side of `goal` and `goal_status`. With `sha256`, only that policy will do."""

    def __init__(self, node: ClientNode, sha256: str | None) -> None:
        self._node, self._sha256 = node, sha256
        self.accepted_at = 0  # ns of the system's clock: later torques are toward the last goal
        self.reached = ""  # once the first arm holds it, the policy node's words
        self._publisher = node.create_publisher(PointStamped, messages.GOAL, messages.EVENTS)
        node.listen(DiagnosticStatus, messages.GOAL_STATUS, self._on_statuses, messages.EVENTS)
        self._waiting: dict[int, PointStamped] = {}
        self._stamp, self._disturbance = 0, ""

    def is_ready(self) -> bool:
        """Whether a policy node is there."""
        return bool(self._node.count_publishers(messages.GOAL_STATUS))

    def send(self, goals: np.ndarray) -> None:
        """Give a goal (arms, 3) to each arm, and return when all are accepted."""
        if self._node.count_publishers(messages.GOAL_STATUS) > 1:
            raise InputError("more than one policy node is running: stop all but one")
        self._stamp, self.reached = time.time_ns(), ""
        for arm, (x, y, z) in enumerate(goals.tolist()):
            message = self._waiting[arm] = PointStamped()
            message.header.frame_id = messages.prefixed(arm, "")
            messages.set_time(message.header.stamp, self._stamp)
            message.point.x, message.point.y, message.point.z = x, y, z
        self._node.wait_for("the policy node", lambda: not self._waiting, self._publish)

    def check_undisturbed(self) -> None:
        """Raise a RunError if the policy node has dropped one of the goals, or taken another."""
        if self._disturbance:
            raise RunError(f"{self._disturbance} in mid-episode, so its result would be wrong")

    def _publish(self) -> None:
        for message in self._waiting.values():
            self._publisher.publish(message)

    def _on_statuses(self, taken: messages.Taken) -> None:
        for status, sent in taken:
            values = {pair.key: pair.value for pair in status.values}
            if values.get("stamp") != str(self._stamp):
                if self._stamp and status.name == "accepted" and not self._waiting:
                    self._disturbance = "someone else sent a goal"
            elif self._sha256 not in (None, values["policy"]):
                raise InputError("the policy node runs another policy than the evaluator")
            elif status.name == "refused":
                raise InputError(f"the policy node refused a goal: {status.message}")
            elif status.name == "cleared":
                self._disturbance = "the arm was reset or enabled"
            elif status.name == "reached":
                self.reached = status.message
            elif self._waiting.pop(int(values["arm"]), None):
                self.accepted_at = sent
