"""Asking the simulator node or the hardware node to enable, disable, home and so on."""

from typing import Any

from rcl_interfaces.srv import ListParameters
from std_srvs.srv import SetBool, Trigger

from sim2arm.errors import RunError
from sim2arm.ros.clients.client_node import ClientNode
from sim2arm.ros.interface.gripper import RELEASE
from sim2arm.ros.interface.messages import AUTO_ENABLE, HOME

_ARMS = ("hardware", "simulator")
_CHECKS = 120.0  # s that the first `enable` may spend on its checks


def ask_arm(node: ClientNode, what: str) -> str:
    """Request `disable`, or the service `what`, and return the reply's text."""
    if what in (AUTO_ENABLE, HOME, "reset", RELEASE):
        client = node.create_client(Trigger, what)
        request = Trigger.Request()
    else:
        client = node.create_client(SetBool, "enable")
        request = SetBool.Request(data=what == "enable")
    # A node drops its reply to a client that it has not yet discovered. It discovers them in
    # order, so an answer to a later client shows that this one will get its answer too.
    later = [node.create_client(ListParameters, f"{arm}/list_parameters") for arm in _ARMS]
    node.wait_for(
        f"the {client.srv_name} service",
        lambda: client.service_is_ready() and any(each.service_is_ready() for each in later),
    )
    node.call("the arm's node", max(later, key=lambda each: each.service_is_ready()))
    # Sent only once: a second `enable` would clear a fault that the first one met.
    reply = client.call_async(request)
    if not node.spin_unless_stopped(reply.done, _CHECKS):
        raise RunError(f"{client.srv_name} has not replied for {_CHECKS:g} s")
    return granted(reply.result())


def granted(response: Any) -> str:
    """The message of a service's response. A refusal is a RunError."""
    if not response.success:
        raise RunError(f"refused: {response.message}")
    return str(response.message)
