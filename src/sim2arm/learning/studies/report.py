"""A study's page, which needs no network, and its figures as files of their own."""

import base64
import io
from pathlib import Path
from typing import Any

import matplotlib
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from sim2arm.files import write_atomically
from sim2arm.learning.studies.figures import figures
from sim2arm.learning.studies.tables import tables

FIGURES_FOLDER = "figures"
_FIGURE_NAMES = ("returns", "costs", "unseen", "weights", "curves", "beta")
FIGURE_FILES = tuple(f"{FIGURES_FOLDER}/{name}.svg" for name in _FIGURE_NAMES)
# Users' names stay text, and the same results give the same files.
_STYLE: Any = {"text.parse_math": False, "svg.hashsalt": "", "svg.fonttype": "none", "font.size": 9}


def write_report(results: dict[str, Any], path: Path) -> None:
    """Write the page to `path`, and SVG figures beside it."""
    images = {}
    folder = path.parent / FIGURES_FOLDER
    with matplotlib.rc_context(_STYLE):
        for name, caption, figure in figures(results["methods"]):
            image = io.BytesIO()
            figure.savefig(image, format="svg", metadata={"Date": None})
            write_atomically(folder / f"{name}.svg", image.getvalue())
            images[name] = caption, base64.b64encode(image.getvalue()).decode()
    packages = "sim2arm.learning.studies", "sim2arm.evaluation.report"
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in packages]),
        autoescape=True,
        undefined=StrictUndefined,
    )
    page = environment.get_template("study.html")
    write_atomically(path, page.render(results=results, tables=tables(results), images=images))
