"""Goals and `hardware.workspace`, on the shipped arm under the guard."""

import shutil

import numpy as np
import pytest
from hil_rig import write_report
from simulated_arm import Bench

from sim2arm import InputError, load_experiment, load_policy
from sim2arm.cli.main import main
from sim2arm.control.policy_file import SHIPPED_POLICY
from sim2arm.control.workspace import check_moves, goal_margin, outside
from sim2arm.evaluation.rollouts.episodes import draw_episodes
from sim2arm.evaluation.trial_points import TrialPoints

BOX = [[0.1, 1.1], [-0.35, 0.6], [0, 0]]
EXPERIMENT = load_experiment(None, [f"hardware.workspace={BOX}"])
TASK, MARGIN = EXPERIMENT.loaded_task, goal_margin(EXPERIMENT)


def test_a_margin_counts_only_in_the_arms_plane():
    poses = np.array([[0.0, 0.0], [0.63, 0.0], [1.0, 0.0]])  # the tip's y is 0, 0.59 and 0.84
    assert outside(EXPERIMENT, poses, 0.0).tolist() == [False, False, True]
    assert outside(EXPERIMENT, poses, 0.02).tolist() == [False, True, True]
    assert not outside(load_experiment(), poses, 1.0).any()


@pytest.mark.parametrize(("y", "cause"), [(0.7, "outside"), (0.59, "within 0.0")])
def test_a_goal_at_or_beyond_a_wall_is_refused(y, cause):
    with pytest.raises(InputError, match=rf"{cause}.* hardware.workspace, which ends at y = 0.6"):
        check_moves(TASK, BOX, MARGIN, None, np.array([[0.5, y, 0.0]]))


def test_a_goal_inside_is_refused_if_the_way_there_is_not():
    """The tip swings on an arc, through x = 0.9. So does a place that follows its pick."""
    box, start = [[0, 0.8], [-1, 1], [0, 0]], np.array([-1.35, 0.9])
    there, across = TASK.tip(start), TASK.tip(start + np.array([1.8, 0.0]))
    check_moves(TASK, box, MARGIN, None, across[None])
    check_moves(TASK, box, MARGIN, start, there[None])
    for points in ([across], [there, across]):
        with pytest.raises(InputError, match=r"on the way there.* x = 0\.8"):
            check_moves(TASK, box, MARGIN, start, np.array(points))


def test_an_arm_beside_a_wall_may_come_away():
    start = np.array([0.2, 0.96])
    assert outside(EXPERIMENT, start, MARGIN) and not outside(EXPERIMENT, start, 0.0)
    check_moves(TASK, BOX, MARGIN, start, TASK.tip(start - np.array([0.1, 0.0]))[None])


def test_the_guard_lets_the_arm_reach_the_goals_that_are_drawn():
    policy, bench = load_policy(), Bench(f"hardware.workspace={BOX}").enable()
    trial = TrialPoints(policy.task, EXPERIMENT, BOX, 12)
    for _ in range(12):
        (goal,) = trial.draw(bench.position)["goal"]
        bench.run(1.6, lambda state, goal=goal: policy(state.position, state.velocity, goal))
        assert not bench.faulted, bench.arm_controller.message
        assert TASK.tip(bench.position) == pytest.approx(goal, abs=0.02)


def test_without_a_workspace_the_goals_are_the_evaluations():
    experiment = load_experiment()
    trial = TrialPoints(experiment.loaded_task, experiment, None, 5)
    goals = draw_episodes(experiment.loaded_task, experiment.nominal_domain, 5, 0)["goal"]
    assert np.array_equal([trial.draw(np.zeros(2))["goal"][0] for _ in range(5)], goals)


def test_deploy_refuses_goals_that_no_workspace_holds_before_it_moves(tmp_path, capsys):
    policy = load_policy(shutil.copy(SHIPPED_POLICY, tmp_path / "policy.npz"))
    box = "hardware.workspace=[[0.92, 1.1], [-0.2, 0.2], [0, 0]]"
    write_report(tmp_path / "report.json", policy, overrides=[box])
    options = ["--goals=1", "--port", str(tmp_path / "none"), "--out", str(tmp_path / "run")]
    options += ["--set", box]
    assert main(["deploy", str(tmp_path), *options]) == 2
    assert "no goal that the arm can reach inside" in capsys.readouterr().err
