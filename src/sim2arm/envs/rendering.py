"""Gymnasium's render modes, for both environments."""

from typing import TYPE_CHECKING

import numpy as np

from sim2arm.envs.batch import ArmBatch
from sim2arm.errors import InputError, unknown_name

if TYPE_CHECKING:
    from sim2arm.sim.bullet.scene import Scene

RENDER_MODES = ["rgb_array"]


class Renderer:
    """Draws one arm of a batch at a time. It costs nothing until the first picture."""

    def __init__(self, batch: ArmBatch, mode: str | None) -> None:
        if mode is not None and mode not in RENDER_MODES:
            raise InputError(unknown_name("render mode", mode, RENDER_MODES))
        self._batch = batch
        self._scene: Scene | None = None

    def image(self, row: int) -> np.ndarray:
        """The true pose and goal of arm `row`, as (480, 480, 3) bytes of RGB."""
        batch = self._batch
        if self._scene is None:
            from sim2arm.sim.bullet.scene import Scene  # the fast batch needs PyBullet only here

            self._scene = Scene(batch.task.arm)
        self._scene.show(batch.simulator.state[row, :2], batch.task.marks(batch.loop, row))
        return self._scene.image()

    def close(self) -> None:
        if self._scene:
            self._scene.close()
