"""A study's tables as text, for the terminal and the page alike."""

from typing import Any, NamedTuple

from sim2arm.learning.studies.results import COST_FIGURES, FIGURES

TITLES = {
    "minimum": "Minimum",
    "maximum": "Maximum",
    "worst_10_percent": "Worst 10%",
    "mean": "Mean",
}


class Table(NamedTuple):
    """Its first row is the header."""

    title: str
    rows: list[list[str]]


def number(value: float, signed: bool = False) -> str:
    """Three or four digits, without an exponent."""
    decimals = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2
    return f"{value:{'+' if signed else ''}.{decimals}f}"


def tables(results: dict[str, Any]) -> list[Table]:
    """Those that the study has rows for. After a figure is half of its interval over seeds."""
    methods = results["methods"]
    published = results["published"]
    heads, cost_heads = ([TITLES[figure] for figure in names] for names in (FIGURES, COST_FIGURES))
    returns = [["Method", *heads, "Seeds", "Steps", "CPU s"]]
    costs = [["Method", *cost_heads]]
    unseen = [["Method", *heads]]
    differences = [["Method", "Against", *heads]]
    for name, row in methods.items():
        spent = len(row["seeds"]), f"{row['environment_steps']:,}", f"{row['cpu_seconds']:.0f}"
        returns.append([name, *_cells(row, FIGURES), *map(str, spent)])
        if "cost" in row:
            costs.append([name, *_cells(row["cost"], COST_FIGURES)])
        if "unseen" in row:
            unseen.append([name, *_cells(row["unseen"], FIGURES)])
        if "difference" in row:
            gains = (_gain(row["difference"][figure]) for figure in FIGURES)
            differences.append([name, row["baseline"], *gains])
    for name, given in published.items():
        for rows, keys in ((returns, FIGURES), (costs, [f"cost_{f}" for f in COST_FIGURES])):
            cells = [number(given[key]) if key in given else "" for key in keys]
            if any(cells):
                rows.append([f"published: {name}", *cells, *[""] * (len(rows[0]) - 4)])
    every = [
        Table("Return", returns),
        Table("Cost", costs),
        Table("Return in domains that training never saw", unseen),
        Table("Difference in return", differences),
    ]
    return [table for table in every if len(table.rows) > 1]


def _cells(row: dict[str, Any], figures: tuple[str, ...]) -> list[str]:
    return [_with_interval(number(row[f]), row["interval"].get(f)) for f in figures]


def _gain(difference: dict[str, Any]) -> str:
    value = _with_interval(number(difference["value"], signed=True), difference["interval"])
    return f"{value} {difference['verdict']}"


def _with_interval(text: str, interval: list[float] | None) -> str:
    return f"{text} ± {number((interval[1] - interval[0]) / 2)}" if interval else text
