import json
from pathlib import Path

from sim2arm.learning.studies.figures import figures

CLASSROOM = Path(__file__).parents[2] / "benchmarks" / "studies" / "classroom.json"


def test_success_is_drawn_from_0_to_100_percent():
    row = json.loads(CLASSROOM.read_text())["methods"]["udr"] | {"success_by_domain": [1] * 25}
    sheets = {name: sheet for name, _, sheet in figures({"udr": row})}
    assert {cell.color for cell in sheets["success"].charts[0].shapes} == {
        "#fde725"
    }  # the lightest
    assert sheets["transfer"].charts[1].y == (0, 100)


def test_long_ticks_leave_room_for_the_y_label():
    returns = [[-14.85, -14.78]]
    curve = {"environment_steps": [0, 1000], "minimum": returns, "mean": returns}
    row = json.loads(CLASSROOM.read_text())["methods"]["udr"] | {"curve": curve}
    chart = next(sheet for name, _, sheet in figures({"udr": row}) if name == "curves").charts[0]
    assert "-14.82" in dict(chart.y_ticks()).values()
    assert chart.area[0] >= 16 + 40 + 6  # px: the label, the tick's text and its gap
