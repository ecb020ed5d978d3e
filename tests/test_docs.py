"""The manual's Python examples run, and its tables of settings are complete."""

import re
from pathlib import Path

import pytest

from sim2arm.arm.parameters import PARAMETERS
from sim2arm.experiment import Experiment

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("page", ["python.md", "simulation.md", "formats.md"])
def test_the_examples_run(page):
    examples = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        exec(example.replace("400_000", "8192"), {})


@pytest.mark.parametrize("section", ["arm", "task", "gate", "train"])
def test_every_key_is_documented(section):
    text = (DOCS / ("training.md" if section == "train" else "configuration.md")).read_text()
    keys = Experiment.model_fields[section].annotation.model_fields
    assert [key for key in keys if not re.search(rf"`{key}[`.]", text)] == []


def test_every_parameter_is_documented():
    text = (DOCS / "configuration.md").read_text()
    assert [name for name in PARAMETERS if f"| `{name}` |" not in text] == []
