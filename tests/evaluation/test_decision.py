"""The top of the report: its words, and the swept area's drawing."""

import numpy as np
import pytest

from sim2arm.evaluation.report.advice import uncovered
from sim2arm.evaluation.report.decision import nearest_limits, worst_arm_words
from sim2arm.evaluation.report.swept_view import swept_view
from sim2arm.evaluation.verdict.swept import outline
from sim2arm.experiment import load_experiment


def joint(name, speed=(1.0, None), seen=(-1.0, 1.0), stops=(None, None), room=None):
    return {
        "name": name,
        "peak_speed": speed[0],
        "speed_limit": speed[1],
        "position_range": seen,
        "position_limits": stops,
        "room_to_stop": room,
    }


def swept(experiment, poses):
    each = {"swept_outline": outline(experiment.nominal_arm, poses).tolist()}
    return swept_view(experiment, {"task": each, "any_goal": each})


def test_the_nearest_limits_name_their_joint_and_a_free_joint_has_none():
    joints = [joint("a", (8, 20), (-1.9, 1), (-2, 2), 0.1), joint("b", (4, 5))]
    assert nearest_limits({"limits": {"joints": joints}}) == [
        "'b' peaks at 4 of its 5 rad/s",
        "'a' comes within 0.1 rad of its stop at -2 rad",
    ]
    assert nearest_limits({"limits": {"joints": [joint("a"), joint("b")]}}) == []


def test_the_worst_arm_is_told_by_the_ends_of_its_ranges():
    searched = {"mass": [[1, 1], [2, 2]], "payload": [0, 1], "delay": [0, 1], "motor_lag": [0, 1]}
    values = {"mass": [1.5, 2], "payload": 0, "delay": 0.9, "motor_lag": 0.5}
    report = {
        "limits": {"joints": [joint("a"), joint("b")]},
        "admitted": {"searched": searched},
        "worst_arm": {"parameters": values},
    }
    assert worst_arm_words(report) == "no payload, long delay; at 'b' high link mass"


@pytest.mark.parametrize(
    ("name", "title"), [("lab_arm", "Top view"), ("vertical_arm", "Side view")]
)
def test_the_swept_areas_dimensions_are_in_the_root_frame(name, title):
    experiment = load_experiment(name)
    arm = experiment.nominal_arm
    poses = np.column_stack([np.linspace(0.2, 1.2, 100), np.zeros(100)])
    points = np.vstack([experiment.loaded_task.tip(poses), arm.origin])
    view = swept(experiment, poses)
    assert view.title == title
    for axis, *ends in view.extents:
        along = points[:, "xyz".index(axis)]
        assert ends == pytest.approx([along.min(), along.max()], abs=0.09 * arm.reach)


def test_the_workspace_is_drawn_where_its_walls_are():
    experiment = load_experiment(None, ["hardware.workspace=[[-0.2, 0.9], [-0.5, 0.7], [-1, 1]]"])
    chart = swept(experiment, np.zeros((1, 2))).chart
    chart.line("expected", [-0.2, 0.9, 0.9, -0.2], [-0.5, -0.5, 0.7, 0.7])
    corners = {shape.style: set(shape.points.split()) for shape in chart.shapes}
    assert corners["workspace"] == corners["expected"]


def test_a_real_arm_outside_training_is_told_by_its_joint_and_the_ranges_end():
    row = {"parameter": "friction", "real": [0.05, 0.3], "trained": [[0, 0], [0.1, 0.1]]}
    assert uncovered(load_experiment(), {"parameters": [row | {"covered": False}]}) == [
        "friction of joint 'elbow', which is 0.3 N m where the range ends at 0.1 N m"
    ]
