"""What a task can be asked for on the ROS graph."""

from typing import NamedTuple


class Request(NamedTuple):
    """A `geometry_msgs/PointStamped` topic. An episode has one waypoint for each of a task's."""

    topic: str
    done: str  # the word on `goal_status` that ends it
    meaning: str = ""  # for `sim2arm send --help`
    needs_open_gripper: bool = False


STATUSES = ("accepted", "refused", "cleared")
"""What `goal_status` says of any request, beside its own `done`."""
GOAL = Request("goal", "reached", "send the tip to a point of the URDF's root frame")
"""A plain goal, which every task takes. It ends any other request."""
