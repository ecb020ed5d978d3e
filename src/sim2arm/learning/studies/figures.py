"""A study's figures: the paper's plots, with the spread over seeds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sim2arm.learning.studies.results import DISTRIBUTIONS, FIGURES, RETURN_FIGURES, SUCCESS_FIGURES
from sim2arm.learning.studies.tables import TITLES, number
from sim2arm.reporting.charts import COLORS, Chart, Sheet, span

Rows = dict[str, dict[str, Any]]
_COLUMNS = 3  # of heat maps
_PERCENT = (0.0, 100.0)
_SEED = "#8c8c8c"
_STAGGER = 0.3  # of the gap between two distributions: the rows' seeds stand side by side in it


def figures(methods: Rows) -> Iterator[tuple[str, str, Sheet]]:
    """Those that the study has rows for, each with a file name and a caption."""

    def having(key: str) -> Rows:
        return {name: row for name, row in methods.items() if key in row}

    costs = {name: row | row["cost"] for name, row in having("cost").items()}
    unseen = {name: row["unseen"] for name, row in having("unseen").items()}
    successes = {
        name: row | {"percent": 100 * np.array(row["success_by_domain"])}
        for name, row in having("success_by_domain").items()
    }
    if rows := having("transfer"):
        caption = "Return and success rate by distribution: each seed, and the mean"
        yield "transfer", caption, _transfer(rows)
    maps = (
        ("returns", "Mean return by domain", methods, "by_domain"),
        ("success", "Success rate by domain, %", successes, "percent"),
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
            yield name, caption, _heat_maps(rows, key, _PERCENT if key == "percent" else None)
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


def _heat_maps(rows: Rows, key: str, ends: tuple[float, float] | None) -> Sheet:
    """One a row, on one colour scale. Parameters after the first share the horizontal axis."""
    values = np.concatenate([row[key] for row in rows.values()])
    charts = []
    for name, row in rows.items():
        (first, ticks), *others = row["domains"].items()
        across = others[0][1] if len(others) == 1 else []
        chart = Chart.heat_map(
            np.reshape(row[key], (len(ticks), -1)),
            ends or (values.min(), values.max()),
            number,
            [f"{tick:g}" for tick in ticks],
            [f"{tick:g}" for tick in across],
        )
        chart.title = name
        chart.y_label = _with_unit(first, row)
        chart.x_label = " x ".join(_with_unit(other, row) for other, _ in others)
        charts.append(chart)
    return Sheet(charts, min(len(rows), _COLUMNS))


def _with_unit(parameter: str, row: dict[str, Any]) -> str:
    unit = row.get("units", {}).get(parameter)
    return f"{parameter} ({unit})" if unit else parameter


def _legend(rows: Rows) -> dict[str, tuple[str, str]]:
    """Each row's colour and line style."""
    return {
        name: (COLORS[index % len(COLORS)], "" if index < len(COLORS) else "dashed")
        for index, name in enumerate(rows)
    }


def _transfer(rows: Rows) -> Sheet:
    legend = _legend(rows)
    places = np.arange(len(DISTRIBUTIONS))
    offsets = _STAGGER * ((np.arange(len(rows)) + 0.5) / len(rows) - 0.5)
    charts = []
    for label, keys, scale, ends in (
        ("mean return", RETURN_FIGURES[: len(places)], 1, None),
        ("success rate, %", SUCCESS_FIGURES[: len(places)], 100, _PERCENT),
    ):
        values = {  # (distributions, seeds)
            name: scale * np.array([row["transfer"]["by_seed"][key] for key in keys])
            for name, row in rows.items()
        }
        chart = Chart(
            (-0.5, len(places) - 0.5),
            ends or span(np.hstack(list(values.values()))),
            "distribution",
            height=300,
            y_label=label,
        )
        chart.make_room_for_y_label()
        chart.x_marks = list(enumerate(DISTRIBUTIONS))
        for (name, seeds), offset in zip(values.items(), offsets, strict=True):
            color, style = legend[name]
            chart.dots((places + offset).repeat(seeds.shape[1]), seeds.ravel(), color)
            chart.line(style, places + offset, seeds.mean(axis=1), color)
        charts.append(chart)
    return Sheet(charts, len(charts), legend)


def _curves(rows: Rows) -> Sheet:
    legend = _legend(rows)
    steps = {name: np.divide(row["curve"]["environment_steps"], 1000) for name, row in rows.items()}
    charts = []
    for key in ("minimum", "mean"):
        curves = {name: np.array(row["curve"][key]) for name, row in rows.items()}
        chart = Chart(
            (0, max(each.max() for each in steps.values())),
            span(np.concatenate([each.ravel() for each in curves.values()])),
            "environment steps (thousands)",
            height=300,
            y_label=f"{key} return",
        )
        chart.make_room_for_y_label()
        for name, seeds in curves.items():
            color, style = legend[name]
            chart.band("", steps[name], seeds.min(axis=0), seeds.max(axis=0), color)
            chart.line(style, steps[name], seeds.mean(axis=0), color)
        charts.append(chart)
    return Sheet(charts, len(charts), legend)


def _beta(rows: Rows) -> Sheet:
    charts = []
    for key in FIGURES:
        seeds = [(row["beta"], value) for row in rows.values() for value in row["by_seed"][key]]
        beta, value = np.transpose(seeds)
        betas = np.unique(beta)
        chart = Chart(span(beta), span(value), "beta", 340, title=TITLES[key])
        chart.x_marks = [(each, f"{each:g}") for each in betas]
        chart.dots(beta, value, _SEED)
        chart.line("", betas, [value[beta == each].mean() for each in betas], COLORS[0])
        charts.append(chart)
    return Sheet(charts, len(charts))
