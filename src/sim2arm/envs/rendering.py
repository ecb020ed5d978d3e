"""Gymnasium's render modes, for both environments."""

from typing import TYPE_CHECKING

import numpy as np

from sim2arm.envs.reach import ReachBatch
from sim2arm.errors import InputError, unknown_name
from sim2arm.sim.appearance import cargo_marks, goal_marks

if TYPE_CHECKING:
    from sim2arm.sim.bullet_scene import Scene

RENDER_MODES = ["rgb_array"]


class Renderer:
    """Draws one arm of a batch at a time. It costs nothing until the first picture."""

    def __init__(self, batch: ReachBatch, mode: str | None) -> None:
        if mode is not None and mode not in RENDER_MODES:
            raise InputError(unknown_name("render mode", mode, RENDER_MODES))
        self._batch = batch
        self._scene: Scene | None = None

    def image(self, row: int) -> np.ndarray:
        """The true pose and goal of arm `row`, as (480, 480, 3) bytes of RGB."""
        batch = self._batch
        if self._scene is None:
            from sim2arm.sim.bullet_scene import Scene  # the fast batch needs PyBullet only here

            self._scene = Scene(batch.task.arm)
        goals = batch.goals
        simulator = batch.simulator
        tip = simulator.tip()[row]
        gripping = simulator.gripping[row]
        if goals.is_sequenced:
            marks = cargo_marks(goals.points[row], tip, gripping, goals.progress[row] == 2)
        else:
            marks = goal_marks(goals.goal[row], tip, batch.task.tolerance)
        self._scene.show(simulator.state[row, :2], marks)
        return self._scene.image()

    def close(self) -> None:
        if self._scene:
            self._scene.close()
