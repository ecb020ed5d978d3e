"""An evaluation's pages."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sim2arm.arm.parameters import PARAMETERS
from sim2arm.evaluation.analyses.axes import IN_THOUSANDTHS, Axis, quantity, trained_domain
from sim2arm.evaluation.analyses.sweeps import OTHERS
from sim2arm.evaluation.report.decision import (
    nearer_stop,
    nearest_limits,
    verdict_parts,
    worst_arm_words,
)
from sim2arm.evaluation.report.joint_plots import joint_plots
from sim2arm.evaluation.report.swept_view import swept_view
from sim2arm.evaluation.rollouts.trials import allowed_chatter
from sim2arm.experiment import Experiment
from sim2arm.reporting.charts import Chart
from sim2arm.reporting.pages import figure, percent, plain, render_page
from sim2arm.tasks.task import Task

if TYPE_CHECKING:
    from sim2arm.evaluation.report.files import Evaluation

_MAX_POINTS = 250  # of a curve


def render(
    template: str, experiment: Experiment, clips: list[dict[str, Any]], **values: Any
) -> str:
    """A page that can animate `clips` of the experiment's arm."""
    arm = experiment.nominal_arm
    animation = {
        "reach": arm.reach,
        "tolerance": experiment.task.stop_distance or experiment.loaded_task.tolerance,
        "torqueLimit": arm.torque_limit,
        "joints": arm.joint_names,
        "clips": clips,
    }
    values |= {
        "experiment": experiment,
        "task": experiment.loaded_task,
        "animation": plain(animation),
        "allowed_chatter": allowed_chatter(experiment).tolist(),
        "axis": partial(Axis, arm),
    }
    return render_page("sim2arm.evaluation.report", template, values, {"in_unit": _in_unit})


def report_page(evaluation: Evaluation, report: dict[str, Any]) -> str:
    """report.html, for the contents of report.json."""
    experiment = evaluation.experiment
    outcomes = evaluation.transfer.outcomes
    domains = trained_domain(evaluation.policy), experiment.test_domain
    sweeps = report.get("sweeps", {}).get("parameters", {})
    return render(
        "report.html",
        experiment,
        evaluation.clips,
        evaluation=evaluation,
        report=report,
        verdict_parts=verdict_parts(report),
        worst_arm_words=worst_arm_words(report),
        nearest_limits=nearest_limits(report),
        nearer_stop=nearer_stop,
        swept=swept_view(experiment, report["motion"]),
        joint_plots=joint_plots(report),
        others=OTHERS[report["sweeps"]["others"]] if sweeps else "",
        ranges={
            name: [(domain.low[name], domain.high[name]) for domain in domains]
            for name in PARAMETERS
            if any(name in domain.distributions for domain in domains)
        },
        errors=error_chart(
            experiment.loaded_task, {name: o.distance for name, o in outcomes.items()}
        ),
        gaps=_gap_chart(outcomes["test"].scores["return"] - outcomes["training"].scores["return"]),
        heat_maps=_heat_maps(experiment, report["grid"]) if "grid" in report else [],
        sweeps=[
            (name, sweeps[name], _sweep_chart(sweeps[name]))
            for name in sorted(sweeps, key=lambda name: _room(sweeps[name]))
        ],
    )


def error_chart(task: Task, distances: Mapping[str, np.ndarray]) -> Chart:
    """The tip's error over time, in mm, from distances (steps, count) by CSS class."""
    tolerance = 1000 * task.tolerance
    duration = task.steps * task.period
    chart = Chart((0, duration), (tolerance / 30, 2000 * task.arm.reach), "time (s)", log_y=True)
    chart.band("hold", [duration - task.hold_steps * task.period, duration], *chart.y)
    stride = -(-task.steps // _MAX_POINTS)
    time = task.period * np.arange(1, task.steps + 1)[::stride]
    for name, distance in distances.items():
        errors = 1000 * np.nan_to_num(distance[::stride], nan=2 * task.arm.reach)
        low, median, high = np.percentile(errors, [5, 50, 95], axis=1)
        chart.band(name, time, low, high)
        chart.line(name, time, median)
    chart.line("limit", chart.x, tolerance)
    return chart


def _gap_chart(differences: np.ndarray) -> Chart:
    counts, edges = np.histogram(differences, 40)
    span = min(edges[0], 0), max(edges[-1], 0)
    chart = Chart(
        span, (0, 1.08 * counts.max()), "return on test \N{MINUS SIGN} return on training"
    )
    chart.band("bars", edges.repeat(2)[1:-1], 0, counts.repeat(2))
    chart.line("limit", 0, chart.y)
    chart.line("test", differences.mean(), chart.y)
    return chart


def _sweep_chart(sweep: dict[str, Any]) -> Chart:
    unit = sweep["unit"] or "share"
    scale, unit = (1000, f"m{unit}") if unit in IN_THOUSANDTHS else (1, unit)
    values = scale * np.array(sweep["values"])
    chart = Chart((values[0], values[-1]), (-0.3, 1.06), unit, 250, 150, y_text="{:.0%}".format)
    if sweep["holds"]:
        chart.band("holds", scale * np.array(sweep["holds"]), *chart.y)
    least = 0.008 * np.ptp(values)  # so that a fixed value shows
    for name, key, height in (("training", "trained", -0.08), ("test", "test", -0.2)):
        chart.line(f"{name} range", scale * np.array(sweep[key]) + [-least, least], height)
    chart.line("curve", values, sweep["success_rate"])
    return chart


def _heat_maps(experiment: Experiment, grid: dict[str, Any]) -> list[Chart]:
    rows, columns = (
        [Axis(experiment.nominal_arm, name).text(value) for value in values]
        for name, values in zip(grid["parameters"], grid["values"], strict=True)
    )
    maps: list[tuple[str, str, Callable[[float], str]]] = [
        ("Mean return", "mean_return", figure),
        ("Success", "success_rate", percent),
        ("BDR's weight (1 is even)", "bdr_weight", "{:.2f}".format),
    ]
    charts = []
    for title, key, text in maps:
        if grid[key]:
            cells = np.array(grid[key], float)
            ends = (0, 1) if key == "success_rate" else (cells.min(), cells.max())
            charts.append(replace(Chart.heat_map(cells, ends, text, rows, columns), title=title))
    return charts


def _room(sweep: dict[str, Any]) -> tuple[bool, float]:
    """Least for the parameter whose test range is nearest to breaking; unused ones come last."""
    if not sweep["holds"]:
        return False, -math.inf
    (low, high) = sweep["holds"]
    (least, greatest) = sweep["test"]
    ends = sweep["values"]
    below = least - low if low > ends[0] else math.inf
    above = high - greatest if high < ends[-1] else math.inf
    is_unused = least == greatest == (1 if sweep["unit"] == "factor" else 0)
    return is_unused, min(below, above) / (ends[-1] - ends[0])


def _in_unit(values: Any, name: str, is_range: bool = False) -> str:
    """A parameter's value for each joint, or its low and high ends."""
    unit = PARAMETERS[name].unit
    if not is_range:
        return quantity(np.ravel(values).tolist(), unit, " and ")
    joints = np.reshape(values, (2, -1)).T.tolist()
    return " and ".join(dict.fromkeys(quantity(ends, unit, " to ") for ends in joints))
