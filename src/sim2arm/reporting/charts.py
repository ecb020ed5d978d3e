"""Charts as geometry, which `templates/charts.html` draws as SVG.

In a page they take its colours, light or dark. Matplotlib would add a second to a report of 30.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_LEFT = 56  # px around the plotting area
_RIGHT = 14
_TOP = 10
_BOTTOM = 36
_Y_LABEL = 24  # px that the y label and the gaps beside the ticks' texts take
_DIGIT = 7.3  # px, in the widest of the usual fonts
_SERIF = 5  # px each way, at the ends of a dimension line
_PADDING = 0.08  # of the range of the values
_DOT = 2.5  # px
_MAX_LABELLED = 8  # cells along a side of a heat map
_VIRIDIS = np.array([[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]])
COLORS = ("#2f6fd0", "#dd7311", "#17803f", "#c5292a", "#8e5bc4", "#8c564b", "#d45fb0", "#7f7f7f")
"""For series, in turn."""

Ticks = list[tuple[float, str]]


class Shape(NamedTuple):
    """An SVG element. Its CSS class gives its colour in a page, unless it has one of its own."""

    tag: str
    style: str
    points: str
    color: str = ""


class Label(NamedTuple):
    """Text that is centred on a point, in px."""

    x: float
    y: float
    degrees: int
    text: str
    color: str = ""


def span(values: ArrayLike) -> tuple[float, float]:
    """A range for an axis that shows every finite value, with some room."""
    values = np.asarray(values, float)
    shown = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    padding = _PADDING * (np.ptp(shown) or 1.0)
    return shown.min() - padding, shown.max() + padding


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
    y_label: str = ""
    title: str = ""
    shapes: list[Shape] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    x_marks: Ticks | None = None  # values and their texts, in place of round numbers
    y_marks: Ticks | None = None
    _left: int = field(default=_LEFT, init=False)

    @classmethod
    def to_scale(
        cls, center: np.ndarray, half: float, side: int, x_label: str, y_label: str
    ) -> "Chart":
        """A square of `side` px that shows `half` each way from `center` (2,), on both axes."""
        x, y = ((value - half, value + half) for value in center.tolist())
        return cls(x, y, x_label, side + _LEFT + _RIGHT, side + _TOP + _BOTTOM, y_label=y_label)

    @classmethod
    def heat_map(
        cls,
        cells: ArrayLike,
        ends: tuple[float, float],
        text: Callable[[float], str],
        rows: Sequence[str],
        columns: Sequence[str],
    ) -> "Chart":
        """`cells` (rows, columns), the first row lowest, from dark to light over `ends`."""
        cells = np.asarray(cells, float)
        chart = cls((0, cells.shape[1]), (0, cells.shape[0]), "", 340, 280)
        chart.x_marks = _centred(columns)
        chart.y_marks = _centred(rows)
        chart.make_room_for_y_label()
        shares = np.nan_to_num((cells - ends[0]) / ((ends[1] - ends[0]) or 1.0))
        levels = np.linspace(0, 1, len(_VIRIDIS))
        for (row, column), share in np.ndenumerate(shares):
            color = "#" + "".join(f"{round(np.interp(share, levels, c)):02x}" for c in _VIRIDIS.T)
            chart.band("cell", [column, column + 1], row, row + 1, color)
            if max(cells.shape) <= _MAX_LABELLED:
                x = float(chart._x(column + 0.5))
                y = float(chart._y(row + 0.5)) + 4
                ink = "black" if share > 0.5 else "white"
                chart.labels.append(Label(x, y, 0, text(float(cells[row, column])), ink))
        return chart

    @property
    def area(self) -> tuple[int, int, int, int]:
        """The left, top, right and bottom of the plotting area, in px."""
        return self._left, _TOP, self.width - _RIGHT, self.height - _BOTTOM

    def line(self, style: str, x: ArrayLike, y: ArrayLike, color: str = "") -> None:
        """Join the points."""
        self.shapes.append(Shape("polyline", style, self._points(x, y), color))

    def band(
        self, style: str, x: ArrayLike, low: ArrayLike, high: ArrayLike, color: str = ""
    ) -> None:
        """Fill between two curves."""
        x, low, high = np.broadcast_arrays(x, low, high)
        self.polygon(style, np.append(x, x[::-1]), np.append(low, high[::-1]), color)

    def polygon(self, style: str, x: ArrayLike, y: ArrayLike, color: str = "") -> None:
        """Fill the outline through the points."""
        self.shapes.append(Shape("polygon", style, self._points(x, y), color))

    def dots(self, x: ArrayLike, y: ArrayLike, color: str) -> None:
        """Mark each point."""
        offsets = _DOT * np.array([[-1, 0], [0, 1], [1, 0], [0, -1]])
        for centre in zip(*np.broadcast_arrays(self._x(x), self._y(y)), strict=True):
            corners = " ".join(f"{across:g},{down:g}" for across, down in centre + offsets)
            self.shapes.append(Shape("polygon", "dot", corners, color))

    def dimension(self, start: tuple[float, float], end: tuple[float, float], text: str) -> None:
        """A level or upright dimension line, with `text` above it or to its right."""
        x, y = np.transpose([start, end])
        across = self._x(x)
        down = self._y(y)
        is_upright = start[0] == end[0]
        right, up = (_SERIF, 0) if is_upright else (0, _SERIF)
        serifs = zip(across.repeat(3), down.repeat(3), (-1, 1, 0, 0, -1, 1), strict=True)
        points = " ".join(f"{a + side * right:g},{d + side * up:g}" for a, d, side in serifs)
        self.shapes.append(Shape("polyline", "dimension", points))
        self.labels.append(Label(across.mean() + right, down.mean() - up, 90 * is_upright, text))

    def x_ticks(self) -> Ticks:
        """Each tick's place in px, and its text."""
        marks = self.x_marks
        if marks is None:
            marks = [(value, f"{value:g}") for value in _round_values(*self.x, self.width // 75)]
        return [(float(self._x(value)), text) for value, text in marks]

    def y_ticks(self) -> Ticks:
        """Each tick's place in px, and its text."""
        marks = self.y_marks
        if marks is None:
            marks = [(value, self.y_text(value)) for value in self._round_y()]
        return [(float(self._y(value)), text) for value, text in marks]

    def make_room_for_y_label(self) -> None:
        """Widen the margin for long ticks. This moves the plotting area, so draw afterwards."""
        longest = max((len(text) for _, text in self.y_ticks()), default=0)
        self._left = max(_LEFT, math.ceil(_Y_LABEL + _DIGIT * longest))

    def _round_y(self) -> list[float]:
        if not self.log_y:
            return _round_values(*self.y, max(self.height // 50, 4))
        low, high = map(math.log10, self.y)
        return [10.0**power for power in range(math.ceil(low), math.floor(high) + 1)]

    def _x(self, values: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(values, float), self.x, self.area[::2]).round(1)

    def _y(self, values: ArrayLike) -> np.ndarray:
        scale = np.log if self.log_y else np.asarray
        inside = np.nan_to_num(np.asarray(values, float), nan=self.y[1]).clip(*self.y)
        return np.interp(scale(inside), scale(self.y), self.area[:0:-2]).round(1)

    def _points(self, x: ArrayLike, y: ArrayLike) -> str:
        pairs = zip(*np.broadcast_arrays(self._x(x), self._y(y)), strict=True)
        return " ".join(f"{across:g},{down:g}" for across, down in pairs)


@dataclass
class Sheet:
    """Charts of one size in a grid, as one SVG. `legend` has each name's colour and style."""

    charts: list[Chart]
    columns: int
    legend: dict[str, tuple[str, str]] = field(default_factory=dict)


def _centred(names: Sequence[str]) -> Ticks:
    stride = -(-len(names) // _MAX_LABELLED) or 1
    return [(index + 0.5, name) for index, name in enumerate(names)][::stride]


def _round_values(low: float, high: float, at_most: int) -> list[float]:
    if not high > low:
        return [low]
    rough = (high - low) / max(at_most, 2)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * unit for factor in (1, 2, 5, 10) if factor * unit >= rough * 0.999)
    return [
        k * step for k in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    ]
