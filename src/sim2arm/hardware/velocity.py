"""Velocities for an arm that reports only angles."""

from collections import deque
from collections.abc import Sequence

import numpy as np


class VelocityEstimator:
    """The slope of the positions over the last `window` s, for a driver that sends no velocity."""

    def __init__(self, window: float) -> None:
        self._window = round(window * 1e9)
        self._samples: deque[tuple[int, Sequence[float]]] = deque(maxlen=256)

    def add(self, instant: int, position: Sequence[float]) -> None:
        """Take in positions (rad) that were read at `instant` (ns)."""
        samples = self._samples
        if samples and (instant < samples[-1][0] or len(position) != len(samples[-1][1])):
            samples.clear()
        samples.append((instant, position))
        while len(samples) > 2 and instant - samples[1][0] >= self._window:
            samples.popleft()

    def velocity(self) -> list[float]:
        """The least-squares slopes in rad/s; zeros until there are two readings."""
        newest = self._samples[-1][0]
        times = np.array([(instant - newest) * 1e-9 for instant, _ in self._samples])
        times -= times.mean()
        return (times @ [position for _, position in self._samples] / (times @ times or 1)).tolist()
