"""How a training run picks each episode's domain: uniformly, in turn, or by ADR.

All pick levels, points of the unit cube that `Domain.quantile` or a `Grid` turns into parameters.
"""

import numpy as np


class UniformSampler:
    """Every episode draws from the whole distribution.

    In `corner_share` of them, every parameter is at one end of its range. Policies fail where
    several extremes meet, such as a light arm with a long delay, and even draws hardly go there.
    """

    def __init__(self, dimensions: int, corner_share: float = 0.0) -> None:
        self.dimensions = dimensions
        self._corner_share = corner_share

    def draw(self, random: np.random.Generator, rows: np.ndarray) -> np.ndarray:
        """Levels (len(rows), dimensions) for the episodes that start in the environments `rows`."""
        levels = random.random((len(rows), self.dimensions))
        return np.where(random.random((len(rows), 1)) < self._corner_share, levels.round(), levels)

    def report(self, rows: np.ndarray, scores: np.ndarray) -> None:
        """Take the scores of the episodes that ended in the environments `rows`."""

    def state(self) -> dict[str, np.ndarray]:
        """The live arrays that a checkpoint saves and restores."""
        return {}


class RoundRobinSampler(UniformSampler):
    """Goes round `levels` (domains, dimensions), one an episode, as the BDR paper does."""

    def __init__(self, levels: np.ndarray) -> None:
        super().__init__(levels.shape[1])
        self._levels = levels
        self._drawn = 0

    def draw(self, random: np.random.Generator, rows: np.ndarray) -> np.ndarray:
        self._drawn += len(rows)
        return self._levels[np.arange(self._drawn - len(rows), self._drawn) % len(self._levels)]


class AdrSampler(UniformSampler):
    """Automatic Domain Randomization (OpenAI, arXiv 1910.07113).

    Each range starts at the level `start`. Half of the episodes pin one of the `varied` dimensions
    to one end of its range. When an end has `buffer` scores, it moves out by `step` if their mean
    is at least `widen`, and back in if it is at most `narrow`.
    """

    def __init__(
        self,
        start: np.ndarray,
        varied: np.ndarray,
        environments: int,
        narrow: float,
        widen: float,
        buffer: int = 8,
        step: float = 0.1,
    ) -> None:
        super().__init__(len(start))
        self._start = start
        self._varied = np.flatnonzero(varied)
        self._narrow = narrow
        self._widen = widen
        self._buffer = buffer
        self._step = step
        self.ends = np.array([start, start])  # lower, upper
        self._totals = np.zeros(self.ends.size)
        self._counts = np.zeros(self.ends.size)
        self._pinned = np.full(environments, -1)  # an index into the flattened ends

    @property
    def coverage(self) -> float:
        """The mean width of the varied ranges; 1 is the whole distribution."""
        return float(np.ptp(self.ends, axis=0)[self._varied].mean()) if len(self._varied) else 1.0

    def draw(self, random: np.random.Generator, rows: np.ndarray) -> np.ndarray:
        levels = random.uniform(self.ends[0], self.ends[1], (len(rows), self.dimensions))
        if len(self._varied):
            pin = np.flatnonzero(random.random(len(rows)) < 0.5)
            side = random.integers(2, size=len(pin))
            dimension = random.choice(self._varied, len(pin))
            levels[pin, dimension] = self.ends[side, dimension]
            self._pinned[rows] = -1
            self._pinned[rows[pin]] = side * self.dimensions + dimension
        return levels

    def report(self, rows: np.ndarray, scores: np.ndarray) -> None:
        pinned = self._pinned[rows]
        np.add.at(self._totals, pinned[pinned >= 0], scores[pinned >= 0])
        np.add.at(self._counts, pinned[pinned >= 0], 1)
        full = self._counts >= self._buffer
        mean = self._totals / np.maximum(self._counts, 1)
        outward = full * ((mean >= self._widen) * 1.0 - (mean <= self._narrow))
        lower, upper = self._step * outward.reshape(self.ends.shape)
        self.ends[0] = np.clip(self.ends[0] - lower, 0.0, self._start)
        self.ends[1] = np.clip(self.ends[1] + upper, self._start, 1.0)
        self._totals[full] = 0
        self._counts[full] = 0

    def state(self) -> dict[str, np.ndarray]:
        return {"ends": self.ends, "totals": self._totals, "counts": self._counts}
