"""A study's tables as text, for the terminal and the page alike."""

from typing import Any, NamedTuple

from sim2arm.learning.studies.results import (
    COMPARED_FIGURES,
    COST_FIGURES,
    FIGURES,
    RETURN_FIGURES,
    SUCCESS_FIGURES,
)

TITLES = {
    "minimum": "Minimum",
    "maximum": "Maximum",
    "worst_10_percent": "Worst 10%",
    "mean": "Mean",
    "j_nominal": "J_nominal",
    "j_sim": "J_sim",
    "j_test": "J_test",
    "transfer_gap": "J_test - J_sim",
    "gap_from_nominal": "J_test - J_nominal",
    "nominal_success": "Nominal",
    "training_success": "Training",
    "test_success": "Test",
    "worst_domain_success": "Worst domain",
}
_PERCENT = 100.0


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
    arm_tables = _arm_tables({name: row for name, row in methods.items() if "transfer" in row})
    where = " over the grid of domains" if len(arm_tables[0].rows) > 1 else ""
    every = [
        *arm_tables,
        Table(f"Return{where}", returns),
        Table("Cost", costs),
        Table("Return in domains that training never saw", unseen),
        Table(f"Difference in return{where}", differences),
    ]
    return [table for table in every if len(table.rows) > 1]


def _arm_tables(methods: dict[str, dict[str, Any]]) -> list[Table]:
    returns = [["Method", *(TITLES[figure] for figure in RETURN_FIGURES)]]
    successes = [["Method", *(TITLES[figure] for figure in SUCCESS_FIGURES)]]
    differences = [["Method", "Against", "J_test", "Success rate, %"]]
    for name, row in methods.items():
        transfer = row["transfer"]
        returns.append([name, *_cells(transfer, RETURN_FIGURES)])
        successes.append([name, *_cells(transfer, SUCCESS_FIGURES, _PERCENT)])
        if "difference" in transfer:
            j_test, success = (transfer["difference"][figure] for figure in COMPARED_FIGURES)
            differences.append([name, row["baseline"], _gain(j_test), _gain(success, _PERCENT)])
    return [
        Table("Return and transfer gap", returns),
        Table("Success rate, %", successes),
        Table("Difference on the test distribution", differences),
    ]


def _cells(row: dict[str, Any], figures: tuple[str, ...], scale: float = 1.0) -> list[str]:
    return [_with_interval(number(scale * row[f]), row["interval"].get(f), scale) for f in figures]


def _gain(difference: dict[str, Any], scale: float = 1.0) -> str:
    value = number(scale * difference["value"], signed=True)
    return f"{_with_interval(value, difference['interval'], scale)} {difference['verdict']}"


def _with_interval(text: str, interval: list[float] | None, scale: float) -> str:
    return f"{text} ± {number(scale * (interval[1] - interval[0]) / 2)}" if interval else text
