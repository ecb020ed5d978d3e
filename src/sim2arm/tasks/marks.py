"""The balls by which a task shows its goals and objects, in every viewer."""

from typing import NamedTuple

import numpy as np

Color = tuple[float, float, float, float]
WAITING: Color = (0.86, 0.15, 0.35, 1.0)
REACHED: Color = (0.15, 0.7, 0.3, 1.0)
REFUSED: Color = (0.55, 0.55, 0.55, 1.0)
CARGO: Color = (0.55, 0.3, 0.8, 1.0)


class Mark(NamedTuple):
    """A ball: a goal, or an object."""

    point: np.ndarray  # (3,), m in the root frame
    color: Color
