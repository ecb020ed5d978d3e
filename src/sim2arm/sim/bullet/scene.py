"""Pictures of an arm, in PyBullet's window or as arrays.

A scene is a world of its own, which is posed and never stepped. So neither drawing nor the mouse
can change a simulation, and it can show either simulator or a real arm.
"""

import math
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from sim2arm.arm.model import Arm
from sim2arm.arm.urdf_writing import set_inertial
from sim2arm.sim.appearance import MARK_RADIUS, viewpoint, visible_urdf
from sim2arm.sim.bullet.library import pybullet
from sim2arm.sim.display import require_display
from sim2arm.tasks.marks import Mark

IMAGE_SIZE = 480  # pixels a side
_VIEW_ANGLE = 20.0  # degrees
_MARGIN = 1.1  # times the reach
_WINDOW_DISTANCE = 1.25  # reaches: the window's view angle is fixed at 90 degrees
_WINDOW = "--width=800 --height=800 " + " ".join(
    f"--background_color_{color}=1" for color in ("red", "green", "blue")
)
_BUTTON_EVENT = 2
_LEFT = 0
_DRAG = 4.0  # pixels between press and release that make a drag of a click


class Scene:
    """One arm, with the URDF's link lengths. With `window`, it is on the screen."""

    def __init__(self, arm: Arm, window: bool = False) -> None:
        self._arm = arm
        self._view = viewpoint(arm)
        if window:
            require_display("PyBullet's window")
            self._client = pybullet.connect(pybullet.GUI, options=_WINDOW)
        else:
            self._client = pybullet.connect(pybullet.DIRECT)
        self._disconnect = weakref.finalize(self, _disconnect, self._client)
        self._own = {"physicsClientId": self._client}
        self._body, self._joints = self._load()
        self._balls: list[int] = []
        self._marks: list[tuple[object, ...]] = []  # as they are drawn
        self._pressed = (math.inf, math.inf)
        if window:
            self._arrange_window()

    @property
    def is_open(self) -> bool:
        """False once it has been closed, by `close` or by the window's user."""
        return bool(self._disconnect.alive and pybullet.isConnected(self._client))

    def show(self, position: Sequence[float] | np.ndarray, marks: Sequence[Mark] = ()) -> None:
        """Pose the arm at `position` (2,) in rad, and replace the marks."""
        with suppress(pybullet.error):  # the window may be closed at any moment
            for joint, angle in zip(self._joints, position, strict=True):
                pybullet.resetJointState(self._body, joint, angle, **self._own)
            wanted = [(*mark.point, mark.color) for mark in marks]
            if wanted != self._marks:
                self._marks = wanted
                self._place(marks)

    def image(self, size: int = IMAGE_SIZE) -> np.ndarray:
        """The scene as (size, size, 3) bytes of RGB. It needs no display."""
        center, yaw, pitch = self._view
        toward = np.array([math.cos(yaw), math.sin(yaw), math.tan(pitch)]) * math.cos(pitch)
        distance = _MARGIN * self._arm.reach / math.tan(math.radians(_VIEW_ANGLE / 2))
        pixels = pybullet.getCameraImage(
            size,
            size,
            pybullet.computeViewMatrix(center + distance * toward, center, [0, 0, 1]),
            pybullet.computeProjectionMatrixFOV(_VIEW_ANGLE, 1.0, distance / 2, 2 * distance),
            lightDirection=toward + np.array([-0.3, 0.0, 0.5]),
            flags=pybullet.ER_NO_SEGMENTATION_MASK,
            renderer=pybullet.ER_TINY_RENDERER,
            **self._own,
        )[2]
        return np.asarray(pixels, np.uint8).reshape(size, size, 4)[..., :3].copy()

    def click(self) -> np.ndarray | None:
        """The point (3,) of the arm's plane that was clicked since the last call, if any."""
        point = None
        with suppress(pybullet.error):
            for kind, x, y, button, state in pybullet.getMouseEvents(**self._own):
                if (kind, button) != (_BUTTON_EVENT, _LEFT):
                    continue
                if state & pybullet.KEY_WAS_TRIGGERED:
                    self._pressed = (x, y)
                # A quick click is one event, with both bits.
                if state & pybullet.KEY_WAS_RELEASED and math.dist(self._pressed, (x, y)) <= _DRAG:
                    point = self._under(x, y)
        return point

    def close(self) -> None:
        self._disconnect()

    def _load(self) -> tuple[int, list[int]]:
        tree = visible_urdf(self._arm)
        for link in tree.iterfind("link"):  # PyBullet warns of each link that has none
            set_inertial(link, 1.0, np.zeros(3), 1.0)
        with tempfile.TemporaryDirectory(prefix="sim2arm-") as folder:
            path = Path(folder, "arm.urdf")
            path.write_bytes(ElementTree.tostring(tree))
            body = pybullet.loadURDF(str(path), useFixedBase=True, **self._own)
        count = pybullet.getNumJoints(body, **self._own)
        names = [pybullet.getJointInfo(body, k, **self._own)[1].decode() for k in range(count)]
        return body, [names.index(name) for name in self._arm.joint_names]

    def _arrange_window(self) -> None:
        for feature in (
            pybullet.COV_ENABLE_GUI,
            pybullet.COV_ENABLE_MOUSE_PICKING,
            pybullet.COV_ENABLE_SHADOWS,
        ):
            pybullet.configureDebugVisualizer(feature, 0, **self._own)
        center, yaw, pitch = self._view
        distance = _WINDOW_DISTANCE * self._arm.reach
        pybullet.resetDebugVisualizerCamera(
            distance, math.degrees(yaw) + 90, -math.degrees(pitch), center, **self._own
        )

    def _place(self, marks: Sequence[Mark]) -> None:
        while len(self._balls) < len(marks):
            radius = MARK_RADIUS * self._arm.reach
            shape = pybullet.createVisualShape(pybullet.GEOM_SPHERE, radius, **self._own)
            self._balls.append(pybullet.createMultiBody(baseVisualShapeIndex=shape, **self._own))
        for index, ball in enumerate(self._balls):
            point, color = marks[index] if index < len(marks) else ([0, 0, -1e6], [0, 0, 0, 0])
            pybullet.resetBasePositionAndOrientation(ball, point, [0, 0, 0, 1], **self._own)
            pybullet.changeVisualShape(ball, -1, rgbaColor=color, **self._own)

    def _under(self, x: float, y: float) -> np.ndarray | None:
        """Where the ray through a pixel of the window meets the arm's plane."""
        width, height, view, projection = pybullet.getDebugVisualizerCamera(**self._own)[:4]
        to_world = np.linalg.inv(np.reshape(view, (4, 4)) @ np.reshape(projection, (4, 4)))
        ends = np.array([[2 * x / width - 1, 1 - 2 * y / height, z, 1] for z in (-1, 0)]) @ to_world
        near, far = ends[:, :3] / ends[:, 3:]
        above, later = self._arm.to_plane(np.array([near, far]))[:, 2]
        if above * (above - later) <= 0:  # it points away from the plane
            return None
        return near + (far - near) * above / (above - later)


def _disconnect(client: int) -> None:
    with suppress(pybullet.error):  # its user has closed the window
        pybullet.disconnect(client)
