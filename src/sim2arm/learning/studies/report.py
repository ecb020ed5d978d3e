"""A study's page, which needs no network, and its figures as files of their own."""

from pathlib import Path
from typing import Any

from sim2arm.files import write_atomically
from sim2arm.learning.studies.figures import figures
from sim2arm.learning.studies.tables import tables
from sim2arm.reporting.pages import render_page, sheet_file

FIGURES_FOLDER = "figures"
_FIGURE_NAMES = ("transfer", "returns", "success", "costs", "unseen", "weights", "curves", "beta")
FIGURE_FILES = tuple(f"{FIGURES_FOLDER}/{name}.svg" for name in _FIGURE_NAMES)


def write_report(results: dict[str, Any], path: Path) -> None:
    """Write the page to `path`, and SVG figures beside it."""
    sheets = list(figures(results["methods"]))
    for name, caption, sheet in sheets:
        write_atomically(path.parent / FIGURES_FOLDER / f"{name}.svg", sheet_file(sheet, caption))
    values = {"results": results, "tables": tables(results), "figures": sheets}
    write_atomically(path, render_page("sim2arm.learning.studies", "study.html", values))
