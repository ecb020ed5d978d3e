"""Giving goals to the policy node, and making sure that it has them."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PointStamped
from std_srvs.srv import SetBool

from sim2arm.errors import InputError, RunError
from sim2arm.ros.clients.client_node import ClientNode
from sim2arm.ros.interface import messages
from sim2arm.ros.interface.arm_status import STOPPED, ArmStatus, ArmWatch
from sim2arm.ros.interface.gripper import GRIP
from sim2arm.tasks.request import STATUSES


class GoalClient:
    """The sender's side of `goal` and these `topics`. With `sha256`, only that policy will do.

    `prefix` goes before those topics' names.
    """

    def __init__(
        self, node: ClientNode, sha256: str | None, topics: Sequence[str] = (), prefix: str = ""
    ) -> None:
        self._node = node
        self._sha256 = sha256
        self._topics = tuple(topics)
        self.accepted_at = 0  # ns of the system's clock: later torques are toward the last goal
        self.reached = ""  # once the first arm has done all that was sent, the policy node's words
        self.dropped = ""  # why the arm will not do what was last sent
        self.arm = ArmWatch(node, self._on_arm_status)
        self._publishers = {
            topic: node.create_publisher(PointStamped, prefix + topic, messages.EVENTS)
            for topic in dict.fromkeys([messages.GOAL, *topics])
        }
        self._grip = node.create_client(SetBool, GRIP)
        node.listen(DiagnosticStatus, messages.GOAL_STATUS, self._on_statuses, messages.EVENTS)
        self._waiting: dict[tuple[str, int], PointStamped] = {}
        self._stamps: dict[str, bool] = {}  # each one sent, and whether its goals still matter
        self._stamp = ""
        self._last_topic = ""
        self._disturbance = ""

    def is_ready(self) -> bool:
        """Whether a policy node is there."""
        return bool(self._node.count_publishers(messages.GOAL_STATUS))

    def send(
        self, points: np.ndarray, arms: Sequence[int] | None = None, as_goal: bool = False
    ) -> None:
        """Give each of `arms` (default: the first ones) its points, and wait until it accepts them.

        Points (arms, n, 3) go to the n topics in turn, or with `as_goal` one to `goal`.
        """
        if self._node.count_publishers(messages.GOAL_STATUS) > 1:
            raise InputError("more than one policy node is running: stop all but one")
        points = points.reshape(len(points), -1, 3)
        stamp = time.time_ns()
        topics = (messages.GOAL,) if as_goal or not self._topics else self._topics
        self._stamp = str(stamp)
        self._last_topic = topics[-1]
        self.reached = ""
        self.dropped = ""
        self._stamps[self._stamp] = True
        for arm, own in zip(arms or range(len(points)), points.tolist(), strict=True):
            for name, (x, y, z) in zip(topics, own, strict=True):
                message = self._waiting[name, arm] = PointStamped()
                message.header.frame_id = messages.prefixed(arm, "")
                messages.set_time(message.header.stamp, stamp)
                message.point.x = x
                message.point.y = y
                message.point.z = z
        # A stop ends the repeats: one that came after the next enable would be a new request.
        self._node.wait_for(
            "the policy node", lambda: self.dropped or not self._waiting, self._publish
        )
        if self._waiting:
            self._waiting.clear()
            raise RunError(self.dropped)

    def forget(self) -> None:
        """From now on, it is no disturbance if the goals sent so far are cleared."""
        self._stamps = dict.fromkeys(list(self._stamps)[-messages.EVENTS.depth :], False)

    def grip(self, closed: bool) -> Any:
        """Close or open the gripper now, which ends any request. Returns the response."""
        peer = "a policy node whose task has a gripper"
        return self._node.call(peer, self._grip, data=closed)

    def check_undisturbed(self) -> None:
        """Raise a RunError if the policy node has dropped one of the goals, or taken another."""
        if self._disturbance:
            raise RunError(
                f"an episode was disturbed, so its result would be wrong: {self._disturbance}"
            )

    def _publish(self) -> None:
        for (topic, _), message in self._waiting.items():
            self._publishers[topic].publish(message)

    def _on_arm_status(self, status: ArmStatus) -> None:
        self.dropped = self.dropped or status.stop_reason

    def _on_statuses(self, taken: messages.Taken) -> None:
        for status, sent in taken:
            values = {pair.key: pair.value for pair in status.values}
            stamp = values.get("stamp", "")
            if stamp not in self._stamps:
                if self._stamp and status.name == "accepted" and not self._waiting:
                    self._disturbance = "someone else sent a goal"
            elif self._sha256 not in (None, values["policy"]):
                raise InputError("the policy node runs another policy than the evaluator")
            elif status.name == "cleared" and self._stamps[stamp]:
                self._disturbance = status.message
                if stamp == self._stamp:
                    self.dropped = status.message
            elif stamp != self._stamp:
                continue
            elif status.name not in STATUSES:
                if values["request"] == self._last_topic:
                    self.reached = f"{status.name}: {status.message}"
            elif self._waiting.pop((values["request"], int(values["arm"])), None):
                if status.name == "refused":
                    what = values["request"]
                    kind = RunError if status.message.startswith(STOPPED) else InputError
                    raise kind(f"the policy node refused a {what}: {status.message}")
                self.accepted_at = sent
