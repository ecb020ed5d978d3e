"""The manual's Python examples run, and its tables of settings are current."""

import re
import runpy
from pathlib import Path

import pytest

from sim2arm.experiment import Experiment

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


@pytest.mark.parametrize(
    "page", ["python.md", "simulation.md", "formats.md", "viewing.md", "pick-and-place.md"]
)
def test_the_examples_run(page):
    examples = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        exec(example.replace("400_000", "8192"), {})


def test_the_tables_of_keys_are_those_of_the_schema():
    page = "".join((DOCS / name).read_text("utf-8") for name in ("configuration.md", "studies.md"))
    generated = runpy.run_path(str(DOCS / "generate.py"))["generated"]
    assert page == generated(page), "run `python docs/generate.py`"
    sections = set(Experiment.model_fields) - {"randomization", "test"} | {
        "parameters",
        "study",
        "end",
    }
    assert set(re.findall(r"<!-- (\w+) -->", page)) == sections


def test_every_shipped_experiment_is_listed():
    page = (DOCS / "configuration.md").read_text("utf-8")
    names = [path.stem for path in ROOT.glob("config/*.yaml")]
    assert names and [name for name in names if f"| `{name}` |" not in page] == []
