"""What RViz and robot_state_publisher are given: a layout, the arm, and markers."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from geometry_msgs.msg import Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from sim2arm.arm.model import Arm
from sim2arm.ros.interface.goal_topics import point_requests
from sim2arm.ros.viewing.viewer import as_point
from sim2arm.sim.appearance import MARK_RADIUS, viewpoint
from sim2arm.tasks.marks import Color, Mark
from sim2arm.tasks.task import Task

MARKERS = "markers"
CLICKS = "clicked_point"
_RINGS = 12
_SECTORS = 96
_WORKSPACE: Color = (0.45, 0.65, 0.9, 0.35)
_DISTANCE = 3.0  # reaches


def layout(arm: Arm, namespace: str, clicks: bool) -> dict[str, Any]:
    """An RViz configuration. Only with `clicks` does it have a tool that publishes."""

    def plugin(name: str, **settings: Any) -> dict[str, Any]:
        return {"Class": f"rviz_default_plugins/{name}", "Name": name, **settings}

    def latched(topic: str) -> dict[str, Any]:
        return {"Value": f"{namespace.rstrip('/')}/{topic}", "Durability Policy": "Transient Local"}

    center, yaw, pitch = viewpoint(arm)
    camera = plugin("Orbit", Distance=_DISTANCE * arm.reach, Yaw=yaw, Pitch=pitch)
    camera["Focal Point"] = dict(zip("XYZ", center.tolist(), strict=True))
    model = plugin("RobotModel", Enabled=True)
    model["Description Topic"] = latched("robot_description")
    tool = plugin("PublishPoint", Topic=latched(CLICKS)["Value"]) | {"Single click": True}
    return {
        "Panels": [{"Class": "rviz_common/Displays", "Name": "Displays"}],
        "Visualization Manager": {
            "Displays": [model, plugin("MarkerArray", Enabled=True, Topic=latched(MARKERS))],
            "Global Options": {"Fixed Frame": arm.root_frame},
            "Tools": [plugin("MoveCamera"), *[tool] * clicks],
            "Views": {"Current": camera},
        },
        "Window Geometry": {"Width": 1200, "Height": 850},
    }


def workspace_marker(task: Task) -> Marker:
    """The part of the plane where the arm can hold a goal: RViz can only click on a surface."""
    arm = task.arm
    radii = np.linspace(task.ik.inner_radius, arm.reach, _RINGS + 1)[:, None]
    bearings = np.linspace(-math.pi, math.pi, _SECTORS + 1)
    grid = arm.from_plane(radii * np.cos(bearings), radii * np.sin(bearings))
    corners = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], axis=2)
    cells = corners.reshape(-1, 4, 3)
    triangles = cells[task.ik.can_hold(cells.mean(axis=1))][:, [0, 1, 2, 0, 2, 3]]
    marker = _marker(arm, "workspace", Marker.TRIANGLE_LIST, 1.0, _WORKSPACE)
    marker.points = [as_point(point) for point in triangles.reshape(-1, 3)]
    return marker


def all_markers(task: Task, workspace: Marker, marks: Mapping[str, Mark]) -> MarkerArray:
    """Everything at once, so that the latest message is all that a late subscriber needs."""
    arm = task.arm
    markers = [workspace]
    for name in (*point_requests(task), "refused"):
        if name in marks:
            ball = _marker(arm, name, Marker.SPHERE, 2 * MARK_RADIUS * arm.reach, marks[name].color)
            ball.pose.position = as_point(marks[name].point)
        else:
            ball = Marker(header=workspace.header, ns=name, action=Marker.DELETE)
        markers.append(ball)
    return MarkerArray(markers=markers)


def _marker(arm: Arm, name: str, kind: int, size: float, color: Color) -> Marker:
    marker = Marker(ns=name, type=kind, scale=Vector3(x=size, y=size, z=size))
    marker.color = ColorRGBA(**dict(zip("rgba", color, strict=True)))
    marker.header.frame_id = arm.root_frame  # with no stamp, which stands for the latest
    return marker
