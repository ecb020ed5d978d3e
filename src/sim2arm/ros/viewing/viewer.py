"""What the window's node and RViz's share: the goals to mark, and turning a click into one."""

import os

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped

from sim2arm.ros.interface import messages
from sim2arm.ros.runtime.node import BaseNode
from sim2arm.tasks.marks import REACHED, REFUSED, WAITING, Mark

_NICENESS = 10
_NEAR_PLANE = 0.15  # of the reach: a click may land on a link's surface, or on a mark
_FARTHEST_MARK = 10.0  # reaches


class ViewerNode(BaseNode):
    """Without the parameter `clicks`, it has no publisher that could move an arm."""

    def __init__(self, name: str) -> None:
        os.nice(_NICENESS)  # drawing must never take the processor from the arm's nodes
        super().__init__(name)
        self.task = self.load_experiment().loaded_task
        self.marks: dict[str, Mark] = {}  # the first arm's, by request, and the last refused one
        self.takes_clicks = self.setting("clicks", False, "a click sends a goal")
        self._moves_real = self.setting("real_clicks", False, "even if the arm is a real one")
        if self.takes_clicks:
            self._goals = self.create_publisher(PointStamped, messages.GOAL, messages.EVENTS)
        self.listen(DiagnosticStatus, messages.GOAL_STATUS, self._on_statuses)

    def marks_changed(self) -> None:
        """Called after each change of `marks`."""

    def send_click(self, point: np.ndarray) -> None:
        """Send the point of the arm's plane under `point` (3,) as a goal."""
        arm = self.task.arm
        if self._has_real_arm() and not self._moves_real:  # a viewer may outlive its simulator
            return self.refuse("a click", "the arm is a real one, which needs --rviz --click")
        x, y, height = arm.to_plane(point)
        if not abs(height) <= _NEAR_PLANE * arm.reach:
            return self.refuse("a click", f"it is {abs(height):.3g} m off the arm's plane")
        goal = PointStamped(point=as_point(arm.from_plane(x, y)))
        goal.header.frame_id = arm.root_frame
        goal.header.stamp = self.get_clock().now().to_msg()
        self._goals.publish(goal)

    def _has_real_arm(self) -> bool:
        nodes = self.get_node_names_and_namespaces()
        namespace = self.get_namespace()
        return ("hardware", namespace) in nodes and ("emulator", namespace) not in nodes

    def _on_statuses(self, taken: messages.Taken) -> None:
        for status, _ in taken:
            values = {pair.key: pair.value for pair in status.values}
            if values.get("arm") != "0":
                continue
            point = np.array([float(values[axis]) for axis in "xyz"])
            request = values.get("request", "goal")
            self.marks.pop("refused", None)
            if status.name == "cleared":
                self.marks.pop(request, None)
            elif status.name == "accepted":
                # Only the task's own requests that are all still to come stand together.
                self.marks = {
                    other: mark
                    for other, mark in self.marks.items()
                    if mark.color == WAITING and messages.GOAL not in (other, request)
                }
                self.marks[request] = Mark(point, WAITING)
            elif status.name != "refused":
                self.marks[request] = Mark(point, REACHED)
            elif abs(point - self.task.arm.origin).max() < _FARTHEST_MARK * self.task.arm.reach:
                self.marks["refused"] = Mark(point, REFUSED)
        self.marks_changed()


def as_point(xyz: np.ndarray) -> Point:
    """A `geometry_msgs/Point` from an array (3,)."""
    x, y, z = xyz.tolist()
    return Point(x=x, y=y, z=z)
