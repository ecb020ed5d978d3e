"""One episode's position, speed and torque for each joint, against that joint's limits."""

from typing import Any

import numpy as np

from sim2arm.reporting.charts import Chart, span

_SIZE = (340, 200)  # px


def joint_plots(report: dict[str, Any]) -> list[tuple[str, str, Chart]]:
    """The joint's name, the quantity and the chart, for the worst episode in report.json."""
    trace = report["worst_case"]["trace"]
    time = np.array(trace["time"])
    rate = report["experiment"]["task"]["rate"]
    changes = [change["step"] / rate for change in report["worst_case"]["changes"]]
    plots = []
    for index, joint in enumerate(report["limits"]["joints"]):
        quantities = (
            ("position", "position (rad)", joint["position_limits"]),
            ("velocity", "speed (rad/s)", _either_way(joint["speed_limit"])),
            ("torque", "torque (N\N{NO-BREAK SPACE}m)", _either_way(joint["torque_limit"])),
        )
        for key, label, ends in quantities:
            limits = [end for end in ends if end is not None]
            values = np.array(trace[key][index], float)
            plots.append((joint["name"], label, _chart(time, values, limits, changes)))
    return plots


def _either_way(limit: float | None) -> list[float]:
    return [] if limit is None else [-limit, limit]


def _chart(
    time: np.ndarray, values: np.ndarray, limits: list[float], changes: list[float]
) -> Chart:
    is_finite = np.isfinite(values)  # a diverged episode's curve ends there
    chart = Chart((0, time[-1]), span([*values, *limits]), "time (s)", *_SIZE)
    for change in changes:
        chart.line("change", change, chart.y)
    for limit in limits:
        chart.line("limit hard", chart.x, limit)
    chart.line("training", time[is_finite], values[is_finite])
    return chart
