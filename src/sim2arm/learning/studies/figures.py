"""A study's figures: the paper's plots, with the spread over seeds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sim2arm.learning.studies.results import FIGURES
from sim2arm.learning.studies.tables import TITLES, number

Rows = dict[str, dict[str, Any]]
_COLUMNS = 4  # of heat maps
_MAX_LABELLED = 8  # cells along a side


def figures(methods: Rows) -> Iterator[tuple[str, str, Figure]]:
    """Those that the study has rows for, each with a file name and a caption."""

    def having(key: str) -> Rows:
        return {name: row for name, row in methods.items() if key in row}

    costs = {name: row | row["cost"] for name, row in having("cost").items()}
    unseen = {name: row["unseen"] for name, row in having("unseen").items()}
    maps = (
        ("returns", "Mean return by domain", methods, "by_domain"),
        ("costs", "Mean cost by domain", costs, "by_domain"),
        ("unseen", "Mean return in domains that training never saw", unseen, "by_domain"),
        (
            "weights",
            "BDR's mean weight by domain",
            having("weights_by_domain"),
            "weights_by_domain",
        ),
    )
    for name, caption, rows, key in maps:
        if rows:
            yield name, caption, _heat_maps(rows, key)
    if rows := having("curve"):
        yield "curves", "Learning curves: the mean of the seeds, and their range", _curves(rows)
    ablation = {
        name: row
        for name, row in methods.items()
        if row["method"] in ("udr", "bdr") and set(row["changes"]) <= {"train.bdr.beta"}
    }
    if len({row["beta"] for row in ablation.values()}) > 2:
        yield (
            "beta",
            "Return by BDR's beta, where 0 is udr: each seed, and the mean",
            _beta(ablation),
        )


def _heat_maps(rows: Rows, key: str) -> Figure:
    """One a row, on one colour scale. Parameters after the first share the horizontal axis."""
    columns = min(len(rows), _COLUMNS)
    lines = -(-len(rows) // _COLUMNS)
    figure = Figure(figsize=(2.75 * columns, 2.6 * lines), layout="constrained")
    values = np.concatenate([row[key] for row in rows.values()])
    low = values.min()
    high = values.max()
    for index, (name, row) in enumerate(rows.items()):
        (first, ticks), *others = row["domains"].items()
        cells = np.reshape(row[key], (len(ticks), -1))
        axes = figure.add_subplot(lines, columns, index + 1)
        axes.imshow(cells, cmap="viridis", vmin=low, vmax=high, origin="lower", aspect="auto")
        axes.set(title=name, ylabel=first, xlabel=" x ".join(other for other, _ in others))
        axes.set_yticks(range(len(ticks)), map("{:g}".format, ticks))
        across = others[0][1] if len(others) == 1 else []
        axes.set_xticks(range(len(across)), map("{:g}".format, across))
        for (y, x), value in np.ndenumerate(cells) if max(cells.shape) <= _MAX_LABELLED else ():
            colour = "black" if value > (low + high) / 2 else "white"
            axes.text(x, y, number(value), ha="center", va="center", color=colour, size=7.5)
    return figure


def _curves(rows: Rows) -> Figure:
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for axes, key in zip(figure.subplots(1, 2), ("minimum", "mean"), strict=True):
        for index, (name, row) in enumerate(rows.items()):
            steps = row["curve"]["environment_steps"]
            seeds = np.array(row["curve"][key])
            style = {"color": f"C{index % 10}", "linestyle": "-" if index < 10 else "--"}
            axes.plot(steps, seeds.mean(axis=0), label=name, **style)
            axes.fill_between(steps, seeds.min(0), seeds.max(0), color=style["color"], alpha=0.1)
        axes.set(xlabel="environment steps", ylabel=f"{key} return")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def _beta(rows: Rows) -> Figure:
    figure = Figure(figsize=(11, 3), layout="constrained")
    for axes, key in zip(figure.subplots(1, 3), FIGURES, strict=True):
        points = np.array([(row["beta"], v) for row in rows.values() for v in row["by_seed"][key]])
        betas = np.unique(points[:, 0])
        axes.plot(*points.T, ".", color="0.55")
        axes.plot(betas, [points[points[:, 0] == beta, 1].mean() for beta in betas], "o-")
        axes.set(xlabel="beta", title=TITLES[key], xticks=betas)
    return figure
