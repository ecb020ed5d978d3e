"""Every combination of a few values of each parameter."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np


class Grid:
    """Its cells are numbered with the last parameter running fastest."""

    def __init__(self, values: Mapping[str, Sequence[float]]) -> None:
        self.shape = tuple(map(len, values.values()))
        self.domains = np.array(list(product(*values.values())))  # (cells, parameters)
        self.levels = (np.array(list(np.ndindex(self.shape))) + 0.5) / self.shape  # their centres

    def __len__(self) -> int:
        return len(self.domains)

    def cells_at(self, levels: np.ndarray) -> np.ndarray:
        """The cell that holds each point (count, parameters) of the unit cube."""
        places = (levels * self.shape).astype(int)
        return np.ravel_multi_index(tuple(places.T), self.shape, mode="clip")
