"""Line charts as geometry, which the page's template draws as SVG in the page's own colours."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

_LEFT = 46  # px around the plotting area
_RIGHT = 14
_TOP = 10
_BOTTOM = 36
_SERIF = 5  # px each way, at the ends of a dimension line


@dataclass
class Chart:
    """Values outside the ranges `x` and `y` are drawn on the edge."""

    x: tuple[float, float]
    y: tuple[float, float]
    x_label: str
    width: int = 500
    height: int = 250
    log_y: bool = False
    y_text: Callable[[float], str] = "{:g}".format
    shapes: list[tuple[str, str, str]] = field(default_factory=list)  # tag, CSS class, points
    y_label: str = ""
    labels: list[tuple[float, float, int, str]] = field(default_factory=list)  # px, degrees, text

    @classmethod
    def to_scale(
        cls, center: np.ndarray, half: float, side: int, x_label: str, y_label: str
    ) -> "Chart":
        """A square of `side` px that shows `half` each way from `center` (2,), on both axes."""
        x, y = ((value - half, value + half) for value in center.tolist())
        return cls(x, y, x_label, side + _LEFT + _RIGHT, side + _TOP + _BOTTOM, y_label=y_label)

    @property
    def area(self) -> tuple[int, int, int, int]:
        """The left, top, right and bottom of the plotting area, in px."""
        return _LEFT, _TOP, self.width - _RIGHT, self.height - _BOTTOM

    def line(self, style: str, x: ArrayLike, y: ArrayLike) -> None:
        """Join the points."""
        self.shapes.append(("polyline", style, self._points(x, y)))

    def band(self, style: str, x: ArrayLike, low: ArrayLike, high: ArrayLike) -> None:
        """Fill between two curves."""
        x, low, high = np.broadcast_arrays(x, low, high)
        self.polygon(style, np.append(x, x[::-1]), np.append(low, high[::-1]))

    def polygon(self, style: str, x: ArrayLike, y: ArrayLike) -> None:
        """Fill the outline through the points."""
        self.shapes.append(("polygon", style, self._points(x, y)))

    def dimension(self, start: tuple[float, float], end: tuple[float, float], text: str) -> None:
        """A level or upright dimension line, with `text` above it or to its right."""
        x, y = np.transpose([start, end])
        across = self._x(x)
        down = self._y(y)
        is_upright = start[0] == end[0]
        right, up = (_SERIF, 0) if is_upright else (0, _SERIF)
        serifs = zip(across.repeat(3), down.repeat(3), (-1, 1, 0, 0, -1, 1), strict=True)
        points = " ".join(f"{a + side * right:g},{d + side * up:g}" for a, d, side in serifs)
        self.shapes.append(("polyline", "dimension", points))
        self.labels.append((across.mean() + right, down.mean() - up, 90 * is_upright, text))

    def x_ticks(self) -> list[tuple[float, str]]:
        """Each tick's place in px, and its text."""
        values = _round_values(*self.x, self.width // 75)
        return list(zip(self._x(values).tolist(), map("{:g}".format, values), strict=True))

    def y_ticks(self) -> list[tuple[float, str]]:
        """Each tick's place in px, and its text."""
        if self.log_y:
            low, high = map(math.log10, self.y)
            values = [10.0**power for power in range(math.ceil(low), math.floor(high) + 1)]
        else:
            values = _round_values(*self.y, self.height // 50)
        return list(zip(self._y(values).tolist(), map(self.y_text, values), strict=True))

    def _x(self, values: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(values, float), self.x, self.area[::2]).round(1)

    def _y(self, values: ArrayLike) -> np.ndarray:
        scale = np.log if self.log_y else np.asarray
        inside = np.nan_to_num(np.asarray(values, float), nan=self.y[1]).clip(*self.y)
        return np.interp(scale(inside), scale(self.y), self.area[:0:-2]).round(1)

    def _points(self, x: ArrayLike, y: ArrayLike) -> str:
        pairs = zip(*np.broadcast_arrays(self._x(x), self._y(y)), strict=True)
        return " ".join(f"{across:g},{down:g}" for across, down in pairs)


def _round_values(low: float, high: float, at_most: int) -> list[float]:
    if not high > low:
        return [low]
    rough = (high - low) / max(at_most, 2)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * unit for factor in (1, 2, 5, 10) if factor * unit >= rough * 0.999)
    return [
        k * step for k in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    ]
