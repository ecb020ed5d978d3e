"""The swept area drawn to scale, with its dimensions and the workspace."""

from typing import Any, NamedTuple

import numpy as np

from sim2arm.arm.model import Arm
from sim2arm.control.workspace import walls_of
from sim2arm.experiment import Experiment
from sim2arm.reporting.charts import Chart

_SIDE = 400  # px, of the square plotting area
_VIEW = 1.3  # of the reach, each way from the first axis
_DIMENSION_LINE = 1.15  # the same
_LEAST_WEIGHT = 0.1  # m/s^2 in the arm's plane, from which the view is from the side


class SweptView(NamedTuple):
    """`extents` holds the name, the least and the greatest coordinate in m, across and then up."""

    title: str
    chart: Chart
    extents: list[tuple[str, float, float]]


def swept_view(experiment: Experiment, motion: dict[str, Any]) -> SweptView:
    """The `motion` of report.json, in the root frame's coordinates if the plane lies along them."""
    arm = experiment.nominal_arm
    title, directions = _viewpoint(arm)
    is_aligned = np.allclose(directions.max(axis=1), 1)
    names = ["xyz"[each.argmax()] for each in directions] if is_aligned else ["across", "up"]
    base = directions @ arm.origin if is_aligned else np.zeros(2)

    def in_view(points: np.ndarray) -> np.ndarray:
        """Points (n, 2) of the arm's plane as the view's coordinates (2, n)."""
        return (base + points @ arm.axes[:2] @ directions.T).T

    half = _VIEW * arm.reach
    chart = Chart.to_scale(base, half, _SIDE, f"{names[0]} (m)", f"{names[1]} (m)")
    swept = in_view(_sectors(motion["any_goal"]["swept_outline"]))
    chart.polygon("test swept", *swept)
    chart.polygon("training swept", *in_view(_sectors(motion["task"]["swept_outline"])))
    if experiment.hardware.workspace:
        corners = 2 * half * np.array([[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]])
        for wall in walls_of(arm, experiment.hardware.workspace).lines:
            corners = _clipped(corners, wall)
        chart.line("workspace", *in_view(np.concatenate([corners, corners[:1]])))
    mark = 0.03 * arm.reach
    chart.line("base", base[0] + np.array([-mark, mark]), base[1])
    chart.line("base", base[0], base[1] + np.array([-mark, mark]))
    low = swept.min(axis=1)
    high = swept.max(axis=1)
    right, top = base + _DIMENSION_LINE * arm.reach
    chart.dimension((low[0], top), (high[0], top), f"{high[0] - low[0]:.2f} m")
    chart.dimension((right, low[1]), (right, high[1]), f"{high[1] - low[1]:.2f} m")
    return SweptView(title, chart, list(zip(names, low.tolist(), high.tolist(), strict=True)))


def _viewpoint(arm: Arm) -> tuple[str, np.ndarray]:
    """The view's name, and its right and up as rows (2, 3) in the root frame."""
    normal = arm.axes[2]
    in_plane = np.eye(3) - np.outer(normal, normal)
    up = in_plane @ -arm.gravity
    title = "Side view"
    if np.linalg.norm(up) < _LEAST_WEIGHT:
        faces_z = abs(normal).argmax() == 2
        up = in_plane[1 if faces_z else 2]
        title = "Top view" if faces_z else "The arm's plane"
    up = up / np.linalg.norm(up)
    right = np.cross(up, normal)
    right *= np.sign(right[abs(right).argmax()])  # so that the coordinate grows to the right
    return title, np.array([right, up])


def _sectors(farthest: list[float]) -> np.ndarray:
    """The corners (n, 2) of an outline whose sectors are each filled to their farthest reach."""
    bearings = np.linspace(-np.pi, np.pi, len(farthest) + 1).repeat(2)[1:-1]
    return np.repeat(farthest, 2)[:, None] * np.column_stack([np.cos(bearings), np.sin(bearings)])


def _clipped(corners: np.ndarray, wall: np.ndarray) -> np.ndarray:
    """The part of a convex polygon (n, 2) inside one of `Walls.lines`, by Sutherland-Hodgman."""
    depths = corners @ wall[:2] + wall[2]
    kept = []
    for index, corner in enumerate(corners):
        before = index - 1
        if (depths[before] < 0) != (depths[index] < 0):
            share = depths[before] / (depths[before] - depths[index])
            kept.append(corners[before] + share * (corner - corners[before]))
        if depths[index] >= 0:
            kept.append(corner)
    return np.reshape(kept, (-1, 2))
