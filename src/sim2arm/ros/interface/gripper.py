"""The gripper's signal: the policy node asks, the arm's node decides, and a driver follows."""

from collections.abc import Callable
from pathlib import Path

from sensor_msgs.msg import JointState
from std_msgs.msg import Bool

from sim2arm.files import user_state
from sim2arm.ros.interface.arm_status import ARM_STATUS, ArmWatch
from sim2arm.ros.interface.messages import EVENTS, LATCHED
from sim2arm.ros.runtime.isolation import arm_name
from sim2arm.ros.runtime.node import BaseNode

GRIPPER = "gripper"  # the topic that a driver follows: true to close
GRIPPER_REQUEST = "gripper_request"  # from the policy node to the arm's node
GRIP = "grip"  # the policy node's service, which works the gripper while the arm runs
RELEASE = "release"  # the arm node's service, which opens it while the arm is stopped
GRIPPER_JOINT = "gripper_closed"
"""The request as a joint's effort. Each torque command has it too, which ties it to one step."""


class GripperRequests:
    """The policy node's side. Only beside an arm's node that is not sim2arm's, and so has no
    interlock, does it command the gripper itself."""

    def __init__(self, node: BaseNode, arm: ArmWatch) -> None:
        self._node = node
        self._arm = arm
        self._requests = node.create_publisher(JointState, GRIPPER_REQUEST, EVENTS)
        self._gripper = node.create_publisher(Bool, GRIPPER, LATCHED)

    def send(self, closed: bool, has_states: bool) -> bool:
        """Ask for the gripper to close or open, and return whether anything can do that."""
        if status := self._arm.status:
            request = JointState(name=[GRIPPER_JOINT], effort=[float(closed)])
            request.header.frame_id = status.epoch
            self._requests.publish(request)
            return True
        if self._node.count_publishers(ARM_STATUS) or not has_states:
            return False
        self._gripper.publish(Bool(data=closed))
        return True


def follow_gripper(node: BaseNode, move: Callable[[bool], None]) -> None:
    """Call `move(closed)` for each command to the gripper."""
    node.listen(Bool, GRIPPER, lambda taken: move(taken[-1][0].data), EVENTS)


def gripper_memory(namespace: str) -> Path:
    """The file that exists while the real gripper in `namespace` is closed."""
    return user_state() / f"gripper-closed-{arm_name(namespace)}"
