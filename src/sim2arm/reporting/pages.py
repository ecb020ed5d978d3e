"""Pages and figures: each is one file that needs no network, and what users named stays text."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from sim2arm.reporting.charts import Sheet


def render_page(
    package: str,
    template: str,
    values: Mapping[str, Any],
    filters: Mapping[str, Callable[..., str]] | None = None,
) -> str:
    """Fill one of `package`'s templates, which extends shell.html and may use charts.html."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("sim2arm.reporting")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": figure, "percent": percent, **(filters or {})}
    return environment.get_template(template).render(values)


def sheet_file(sheet: Sheet, caption: str) -> str:
    """The text of an SVG file."""
    return render_page("sim2arm.reporting", "sheet.svg", {"sheet": sheet, "caption": caption})


def plain(value: Any) -> Any:
    """`value` in JSON's types, with null for what is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def figure(value: float | None, scale: float = 1.0, missing: str = "never") -> str:
    """`value` times `scale`, to three digits."""
    if value is None:
        return missing
    value *= scale
    text = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:#.3g}".rstrip(".")
    return (text if value else "0").replace("-", "\N{MINUS SIGN}")


def percent(share: float) -> str:
    """Rounded down, so that one failure in thousands never reads as 100%."""
    return f"{math.floor(round(1000 * share, 6)) / 10:g}%"
