"""The sequence of a pick and a place, and how it is scored, on tips that follow a script."""

import numpy as np
import pytest

from sim2arm import InputError, load_experiment
from sim2arm.tasks.gate import judge
from sim2arm.tasks.pick_and_place.sequencer import Phase
from sim2arm.tasks.scoring import measure, score
from sim2arm.tasks.sequencer import Sequencer

EXPERIMENT = load_experiment("lab_arm", ["task.kind=pick_and_place"])
TASK = EXPERIMENT.loaded_task  # 400 steps; it holds for 25, dwells for 30 and grips for 15
PICK, PLACE = POINTS = np.array([[0.5, 0.2, 0.0], [0.3, -0.5, 0.0]])


def run(sequencer, steps, off=lambda step: 0.0):
    """A tip that is at each goal one step after it is set, but for `off(step)` m."""
    tips, gripping = [sequencer.goal + off(-1) * np.eye(3)[0]], []
    for step in range(steps):
        sequencer.advance(tips[-1])
        tips.append(sequencer.goal + off(step) * np.eye(3)[0])
        gripping.append(sequencer.closed.copy())
    return np.array(tips[1:]), np.array(gripping)


def episode(off=lambda step: 0.0, unseen=lambda step: 0.0):
    sequencer = Sequencer(TASK, 1)
    sequencer.give(0, POINTS)
    tips, gripping = run(sequencer, TASK.steps, off)
    tips[:, 0, 1] += [unseen(step) for step in range(TASK.steps)]
    nothing = np.zeros((TASK.steps, 1, 2))
    episode = np.zeros(1, TASK.episode_dtype)
    episode["goal"], episode["place"] = POINTS
    return measure(TASK, episode, tips, nothing, nothing[..., 0] > 0, gripping)


def test_the_gripper_works_only_after_the_tip_has_held_each_point():
    trace = episode(lambda step: 0.011 * (step in (10, 70)))
    closes, opens = np.flatnonzero(np.diff(trace.gripping[:, 0])) + 1
    assert (closes, opens) == (10 + 1 + 30, 70 + 1 + 30)
    # The distance is to the point that the arm was sent to, at every step.
    assert np.flatnonzero(trace.distance).tolist() == [10, 70]
    assert score(TASK, trace)["success"]


def test_the_jump_on_release_is_measured_and_allowed():
    (scored,) = score(TASK, episode(lambda step: 0.03 * (80 <= step < 90)))
    assert scored["success"] and scored["jump"] == pytest.approx(0.03)
    assert scored["settling_time"] == pytest.approx(91 * TASK.period)


@pytest.mark.parametrize(
    ("step", "field"), [(28, "pick_error"), (4, "pick_error"), (73, "place_error"), (399, "jump")]
)
def test_a_miss_that_the_encoders_do_not_show_fails_at_either_point(step, field):
    (scored,) = score(TASK, episode(unseen=lambda k: 0.02 * (k == step)))
    assert not (scored["success"] or scored["unfinished"])
    assert scored[field] == scored["hold_error"] == pytest.approx(0.02)


@pytest.mark.parametrize("steady_from", [400, 340, 310])
def test_an_object_that_is_not_let_go_in_time_fails(steady_from):
    scores = score(TASK, episode(lambda step: 0.02 * (step < steady_from)))
    assert scores["unfinished"] and not scores["success"]
    assert "1 did not finish in time" in judge(TASK, EXPERIMENT.gate, scores).reasons[0]


def test_a_pick_alone_waits_for_its_place_and_nothing_else_drops_the_object():
    sequencer = Sequencer(TASK, 1)
    sequencer.pick(0, PICK)
    run(sequencer, 200)
    assert (sequencer.phase[0], sequencer.closed[0]) == (Phase.HOLD, True)
    sequencer.place(0, PLACE)
    sequencer.go(0, PICK)
    assert run(sequencer, 200)[1].all()
    sequencer.cancel(0)
    assert run(sequencer, 200)[1].all()
    sequencer.place(0, PLACE)
    assert not run(sequencer, 200)[1][-1] and (sequencer.goal == PLACE).all()


def test_points_may_come_in_either_order_and_be_repeated():
    sequencer = Sequencer(TASK, 1)
    sequencer.place(0, PLACE)
    for _ in range(10):  # as a camera would send it
        sequencer.pick(0, PICK)
        run(sequencer, 3)
    assert sequencer.closed[0] and (sequencer.goal == PICK).all()
    run(sequencer, 100)
    assert sequencer.phase[0] == Phase.FREE and (sequencer.goal == PLACE).all()


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("task.steps=40", "raise task.steps"),
        ("task.stop_distance=0.02", "does not go with"),
        ("task.place=[2, 0, 0]", "unreachable"),
    ],
)
def test_impossible_settings_are_named(override, cause):
    with pytest.raises(InputError, match=cause):
        load_experiment("lab_arm", ["task.kind=pick_and_place", override])
