"""Sends one request to a running graph, for a machine without the `ros2` command."""

import numpy as np
from rcl_interfaces.srv import ListParameters
from std_srvs.srv import SetBool, Trigger

from sim2arm.errors import RunError
from sim2arm.ros.client_node import ClientNode
from sim2arm.ros.goal_client import GoalClient
from sim2arm.ros.main import run_node

_ARMS = ("hardware", "simulator")
_CHECKS = 120.0  # s that the first `enable` may spend on its checks


class SendNode(ClientNode):
    """Exits with 0 if the request was granted."""

    def __init__(self) -> None:
        super().__init__("send")
        self._request = self.setting("request", "goal", "goal, enable, disable or reset")
        self._goal = [self.setting(name, 0.0, "of the goal, in m") for name in "xyz"]
        self._wait = self.setting("wait", False, "return when the goal is reached")

    def run(self) -> int:
        print(self._send_goal() if self._request == "goal" else self._call())
        return 0

    def _send_goal(self) -> str:
        goals = GoalClient(self, None)
        self.wait_for("the policy node", goals.is_ready)
        goals.send(np.array([self._goal]))
        if self._wait and not self.spin_unless_stopped(lambda: goals.reached, self.timeout):
            raise RunError(f"the goal was accepted, but not reached within {self.timeout:g} s")
        return f"reached: {goals.reached}" if self._wait else "accepted"

    def _call(self) -> str:
        if self._request == "reset":
            client, request = self.create_client(Trigger, "reset"), Trigger.Request()
        else:
            client = self.create_client(SetBool, "enable")
            request = SetBool.Request(data=self._request == "enable")
        # A node drops its reply to a client that it has not yet discovered. It discovers them in
        # order, so an answer to a later client shows that this one will get its answer too.
        later = [self.create_client(ListParameters, f"{arm}/list_parameters") for arm in _ARMS]
        self.wait_for(
            f"the {client.srv_name} service",
            lambda: client.service_is_ready() and any(each.service_is_ready() for each in later),
        )
        self.call("the arm's node", max(later, key=lambda each: each.service_is_ready()))
        # Sent only once: a second `enable` would clear a fault that the first one met.
        reply = client.call_async(request)
        if not self.spin_unless_stopped(reply.done, _CHECKS):
            raise RunError(f"{client.srv_name} has not replied for {_CHECKS:g} s")
        response = reply.result()
        assert response
        if not response.success:
            raise RunError(f"refused: {response.message}")
        return str(response.message)


if __name__ == "__main__":
    run_node("send_node", SendNode)
