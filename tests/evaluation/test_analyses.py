"""Each analysis, against what is known without it."""

import numpy as np
import pytest

from sim2arm.arm.parameters import PARAMETERS
from sim2arm.control.policy_file import load_policy
from sim2arm.errors import InputError
from sim2arm.evaluation.analyses.causes import gap_causes
from sim2arm.evaluation.analyses.coverage import check_coverage, real_arm
from sim2arm.evaluation.analyses.grid import survey_grid
from sim2arm.evaluation.analyses.sweeps import sweep_parameters
from sim2arm.evaluation.gain_search import tune_baseline
from sim2arm.evaluation.rollouts.trials import run_trials, sample
from sim2arm.evaluation.verdict.arms import ArmSpace
from sim2arm.evaluation.verdict.runs import run_guarded
from sim2arm.evaluation.verdict.worst_arm import episodes_on
from sim2arm.experiment import load_experiment, with_overrides


def controller(*overrides):
    """A classical controller, so that no figure depends on the shipped policy."""
    experiment = load_experiment(None, overrides)
    return tune_baseline(experiment, "computed_torque", generations=0), experiment


def test_the_margin_of_an_encoder_offset_follows_from_the_geometry():
    # An offset d on both joints moves the tip by d |r + l|, where r is the tip and l the forearm.
    fixed = ["task.goal=[0.5, 0.5, 0]", "task.start=[[0, 0.2], [1, 1.2]]", "randomization={}"]
    policy, experiment = controller(*fixed, "test={}", "evaluate.episodes=2")
    sweeps = sweep_parameters(policy, experiment)["parameters"]
    edge = 0.01 / np.hypot(0.5, 1.0)
    assert sweeps["encoder_offset"]["holds"] == pytest.approx([-edge, edge], rel=0.05)
    assert sweeps["delay"]["margin"].startswith("holds up to ")
    assert sweeps["delay"]["margin"].endswith(" ms")


def test_a_stated_margin_holds_on_fresh_episodes_of_the_light_arm(monkeypatch):
    monkeypatch.setattr(
        "sim2arm.evaluation.analyses.sweeps.PARAMETERS", {"delay": PARAMETERS["delay"]}
    )
    monkeypatch.setattr(
        "sim2arm.evaluation.analyses.sweeps._EPISODES", 2
    )  # so the bisection goes too far
    policy = load_policy()
    experiment = policy.experiment
    sweeps = sweep_parameters(policy, experiment)
    _, edge = sweeps["parameters"]["delay"]["holds"]
    assert sweeps["others"] == "worst" and edge > experiment.test_domain.high["delay"]
    light = ArmSpace(experiment).extreme((False, False), dissipating=False, late=True)
    light["delay"] = edge
    runs = run_guarded(policy, experiment, episodes_on(experiment, light, 200, seed=1))
    assert not runs.breaches and runs.scores["success"].mean() >= 0.95


def test_an_arm_is_described_in_the_terms_of_its_ranges():
    space = ArmSpace(load_experiment("vertical_arm"))
    words = space.describe(space.extreme((False, True), dissipating=True, late=True)[0])
    assert "mass \N{MULTIPLICATION SIGN}0.935 and \N{MULTIPLICATION SIGN}1.0" in words
    assert "damping 0.031 and 0.005 N m s/rad" in words


def test_the_parts_of_the_gap_add_up_and_rank_the_real_cause_first():
    shift = "test={payload: 2, encoder_resolution: 1e-6, damping: 0.06}"
    policy, experiment = controller(shift, "evaluate.episodes=60")
    causes = gap_causes(policy, experiment)
    assert [cause["parameter"] for cause in causes] == ["payload", "damping", "encoder_resolution"]
    training, test = (
        run_trials(policy, experiment, sample(experiment, domain, 60))["return"].mean()
        for domain in (experiment.training_domain, experiment.test_domain)
    )
    assert sum(cause["gap"] for cause in causes) == pytest.approx(test - training)


def test_the_grid_spans_training_and_test_and_bdrs_weights_average_one():
    policy = load_policy()
    experiment = with_overrides(policy.experiment, ["evaluate.episodes=10"])
    grid = survey_grid(policy, experiment)
    assert grid["values"][0] == pytest.approx([0.7, 0.9, 1.1, 1.3, 1.5])
    assert grid["mean_return"][-1].mean() < grid["mean_return"][0].mean()  # heavier is slower
    assert grid["bdr_weight"].mean() == pytest.approx(1) and np.ptp(grid["bdr_weight"]) > 0.01


def test_coverage_names_what_training_missed_and_bounds_the_gap():
    given = "evaluate.real={mass: 1.1, friction: 0.3, motor_lag: 0.01}"
    policy, experiment = controller(given, "evaluate.episodes=10")
    coverage = check_coverage(policy, experiment, *real_arm(policy, experiment, None))
    outside = [row["parameter"] for row in coverage["parameters"] if not row["covered"]]
    assert coverage["source"] == "given" and outside == ["friction", "motor_lag"]
    assert 0 < abs(coverage["simulated_gap"]) <= coverage["bound_estimate"]


def test_coverage_takes_only_goals_inside_the_workspace_and_owns_up_to_a_stand_in():
    policy = load_policy()
    box = "hardware.workspace=[[-1.1, 1.1], [-0.3, 1.1], [-1, 1]]"
    experiment = with_overrides(policy.experiment, [box])
    real = real_arm(policy, experiment, None)
    coverage = check_coverage(policy.confined_to(experiment), experiment, *real)
    assert coverage["holds"] and coverage["description"].startswith("No real arm")


def test_an_identified_arm_is_taken_with_its_own_urdf(tmp_path):
    policy, experiment = controller()
    heavier = experiment.arm.urdf.replace('<mass value="1', '<mass value="2')
    (tmp_path / "arm.urdf").write_text(heavier)
    identified = load_experiment(None, [f"arm.urdf={tmp_path / 'arm.urdf'}"])
    source, real = real_arm(policy, experiment, identified)
    assert source == "identified" and real["mass"][0] == pytest.approx([2, 2])
    # The URDF's inertia did not change, and a link's inertia scales with its mass.
    assert 2 * real["inertia"][0] == pytest.approx(policy.arm.nominal["inertia"])


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("evaluate.grid=[mass, dealy]", "Did you mean 'delay'"),
        ("evaluate.grid=[mass, mass]", "two different"),
        ("evaluate.analyses=[sweep]", "sweeps"),
        ("evaluate.search.mass=-1", "evaluate.search.mass must be positive"),
    ],
)
def test_bad_settings_are_named(override, cause):
    with pytest.raises(InputError, match=cause):
        ArmSpace(load_experiment(None, [override]))
