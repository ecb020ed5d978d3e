"""The gripper's signal, from the policy node to a gripper's driver or a simulator."""

from collections.abc import Callable

from std_msgs.msg import Bool

from sim2arm.ros.messages import EVENTS
from sim2arm.ros.node import BaseNode

GRIPPER, GRIP = "gripper", "grip"  # the topic, true to close; and the service that works it by hand
GRIPPER_JOINT = "gripper_closed"
"""The same signal as a joint's effort in each torque command, which ties it to one exact step."""


def follow_gripper(node: BaseNode, move: Callable[[bool], None]) -> None:
    """Call `move(closed)` for each command to the gripper."""
    node.listen(Bool, GRIPPER, lambda taken: move(taken[-1][0].data), EVENTS)
