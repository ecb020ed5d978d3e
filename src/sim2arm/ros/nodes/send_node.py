"""Sends one request to a running graph, for a machine without the `ros2` command."""

import numpy as np
from rclpy.duration import Duration
from std_msgs.msg import Bool

from sim2arm.errors import InputError, RunError
from sim2arm.ros.clients.arm_requests import ask_arm, granted
from sim2arm.ros.clients.client_node import ClientNode
from sim2arm.ros.clients.goal_client import GoalClient
from sim2arm.ros.interface.arm_status import ARM_STATUS
from sim2arm.ros.interface.goal_topics import SCENE
from sim2arm.ros.interface.messages import EVENTS
from sim2arm.ros.runtime.main import run_node
from sim2arm.ros.safety.stop_input import STOP
from sim2arm.tasks.registry import SHIPPED_REQUESTS

_DISCOVERY = 5.0  # s for the rest of a node's topics, once one of them is known


class SendNode(ClientNode):
    """Exits with 0 if the request was granted."""

    def __init__(self) -> None:
        super().__init__("send")
        self._request = self.setting("request", "goal", "a request of `sim2arm send`")
        self._topic = self.setting("topic", "", "with the request `request`: the task's own topic")
        self._point = [self.setting(name, 0.0, "of the point, in m") for name in "xyz"]
        self._wait = self.setting("wait", False, "return when it is done")
        self._camera = self.setting("camera", False, "show the point to the simulator's camera")
        self._clear = self.setting("clear", False, "clear the stop input")

    def run(self) -> int:
        if self._topic or self._request in (each.topic for each in SHIPPED_REQUESTS):
            print(self._send_point(self._topic or self._request))
        elif self._request in ("open", "close"):
            print(granted(self._policy_node().grip(self._request == "close")))
        elif self._request == STOP:
            self._publish_stop(pressed=not self._clear)
        else:
            print(ask_arm(self, self._request))
        return 0

    def _publish_stop(self, pressed: bool) -> None:
        """For an arm on another computer."""
        publisher = self.create_publisher(Bool, STOP, EVENTS)
        self.wait_for(
            "the arm's node",
            lambda: self.count_publishers(ARM_STATUS) and publisher.get_subscription_count() >= 2,
        )
        publisher.publish(Bool(data=pressed))
        if not publisher.wait_for_all_acked(Duration(seconds=self.timeout)):
            raise RunError(f"the arm's node has not confirmed this within {self.timeout:g} s")

    def _policy_node(self, *topics: str) -> GoalClient:
        goals = GoalClient(self, None, topics, SCENE if self._camera else "")
        self.wait_for("the policy node", goals.is_ready)
        return goals

    def _send_point(self, topic: str) -> str:
        goals = self._policy_node(topic)
        if not self.spin_unless_stopped(lambda: self.count_subscribers(topic), _DISCOVERY):
            raise InputError(f"the task that the policy node runs has no request {topic!r}")
        if self._camera:
            self.wait_for("the simulator's camera", lambda: self.count_subscribers(SCENE + topic))
        goals.send(np.array([self._point]))
        if not self._wait:
            return "accepted"
        self.spin_unless_stopped(lambda: goals.reached or goals.dropped, self.timeout)
        if not goals.reached:
            why = f": {goals.dropped}" if goals.dropped else f" within {self.timeout:g} s"
            raise RunError(f"the {topic} was accepted, but not done{why}")
        return goals.reached


if __name__ == "__main__":
    run_node("send_node", SendNode)
