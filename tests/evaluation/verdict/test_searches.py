"""What the verdict searches, and the guard and the `hardware` settings in its loop."""

import numpy as np
import pytest
from simulated_arm import Bench

from sim2arm.arm.dynamics import inertia_at, rigid_body
from sim2arm.control.baselines import ComputedTorque, Gains
from sim2arm.control.workspace import check_moves, goal_margin, outside
from sim2arm.errors import InputError
from sim2arm.evaluation.analyses.sweeps import sweep_parameters
from sim2arm.evaluation.gain_search import tune_baseline
from sim2arm.evaluation.rollouts.episodes import blank_episodes
from sim2arm.evaluation.rollouts.trials import holds
from sim2arm.evaluation.transfer import paired_episodes
from sim2arm.evaluation.verdict.any_goal import AnyGoal, run_any_goal
from sim2arm.evaluation.verdict.arms import ArmSpace
from sim2arm.evaluation.verdict.guard_replay import Trip, replay_guard
from sim2arm.evaluation.verdict.limit_search import search_limits
from sim2arm.evaluation.verdict.runs import run_guarded, trace_batch
from sim2arm.evaluation.verdict.swept import area, outline
from sim2arm.evaluation.verdict.worst_arm import episodes_on
from sim2arm.experiment import load_experiment
from sim2arm.hardware.clearance.admission import AdmittedArms
from sim2arm.hardware.safety.limits import SafetyLimits

BOX = "hardware.workspace=[[0.1, 1.1], [-0.6, 0.8], [0, 0]]"


def controller(experiment, speed=1.5, approach=4):
    """Without the limit filter, so that it does meet the guard."""
    policy = ComputedTorque(
        experiment, Gains(approach, approach, 10, 10, speed, speed, 0.01, 1, 1, 0.1)
    )
    policy.model = None
    return policy


def test_preflight_admits_the_searched_arms_and_no_others():
    experiment = load_experiment()
    admitted, pose = AdmittedArms(experiment), np.array([0.3, 1.0])
    arms = ArmSpace(experiment).extremes()
    inertias = inertia_at(rigid_body(experiment.nominal_arm, arms), pose).diagonal()
    inertias = inertias / arms["motor_gain"]
    least, greatest = inertias.min(axis=0), inertias.max(axis=0)
    assert np.allclose(admitted.inertia(pose), [least, greatest])
    assert admitted.delay == (arms["delay"].min(), arms["delay"].max())
    assert not admitted.objections(pose, 1.001 * least, arms["delay"].max())
    assert len(admitted.objections(pose, 0.99 * least, 0.0)) == 2
    assert len(admitted.objections(pose, 1.01 * greatest, arms["delay"].max() + 0.001)) == 3


def test_a_stated_range_widens_the_search_and_never_narrows_it():
    space = ArmSpace(load_experiment(None, ["evaluate.search.delay={uniform: [0.02, 0.06]}"]))
    assert (space.low["delay"], space.high["delay"]) == (0, 0.06)


def test_the_search_mostly_finds_a_higher_speed_than_three_times_as_many_random_episodes():
    experiment = load_experiment(None, ["task.steps=60"])
    policy = controller(experiment, speed=3)
    searches = [search_limits(policy, experiment, seed) for seed in range(5)]
    drawn = run_any_goal(policy, experiment, 3 * searches[0][1])
    peaks = [found.margins["speed"].max() for found, _ in searches]
    assert np.median(peaks) > drawn.margins["speed"].max()


@pytest.mark.parametrize(
    ("overrides", "goal", "speed", "approach", "trip", "words"),
    [
        ([], (0.5, 2.6), 1.5, 4, Trip.NONE, None),
        ([], (0.5, 2.75), 1.5, 4, Trip.STOP, "running into its position limit"),
        ([BOX], (0.3, 0.9), 1, 3, Trip.NONE, None),
        ([BOX], (0.7, 0.9), 1, 3, Trip.WALL, "about to leave hardware.workspace"),
    ],
)
def test_the_guard_in_the_loop_agrees_with_the_hardwares(
    overrides, goal, speed, approach, trip, words
):
    bench = Bench("hardware.emulator.start=[-0.3, 1]", *overrides).enable()
    experiment = bench.experiment
    bench.run(1, bench.toward(bench.position))  # the torque's ramp
    policy = controller(experiment, speed, approach)
    episode = blank_episodes(experiment.loaded_task, 1)
    episode["parameters"], episode["start"] = bench.plant.parameters, bench.position
    episode["goal"] = point = experiment.loaded_task.tip(np.array(goal))
    assert run_guarded(policy, experiment, episode).margins["guard"]["trip"] == trip
    bench.run(4, lambda state: policy(state.position, state.velocity, point))
    assert words in bench.arm_controller.message if trip else not bench.faulted


def test_a_torque_that_swings_is_shaking_only_if_it_is_large_and_goes_on():
    experiment = load_experiment()
    episodes = paired_episodes(experiment)["test"][:3]
    torque = np.zeros((200, 3, 2))
    torque[..., 1] = np.sin(np.arange(200))[:, None] * [2, 0.5, 2]
    torque[50:, 2] = 0
    result = replay_guard(SafetyLimits(experiment), episodes, np.zeros((200, 3, 4)), torque)
    assert result["trip"].tolist() == [Trip.SHAKING, Trip.NONE, Trip.NONE]
    assert result["joint"][0] == 1


def test_the_torque_fraction_and_the_continuous_torque_are_in_the_loop():
    settings = ["hardware.torque_fraction=0.1", "hardware.continuous_torque=[0.05, 5]"]
    experiment = load_experiment(None, [*settings, "evaluate.episodes=20"])
    runs = run_guarded(
        controller(load_experiment()), experiment, paired_episodes(experiment)["test"]
    )
    assert runs.margins["torque"].max() == pytest.approx(0.5)
    assert (runs.margins["guard"]["heat"][:, 0] > 1).all() and runs.guard_trips == 20
    assert not runs.scores["success"].any()


def test_a_goal_that_the_motors_cannot_hold_for_good_trips_the_guard():
    slow = ["hardware.continuous_torque=[1, 6]", "hardware.thermal_time=1000"]
    experiment = load_experiment("vertical_arm", [*slow, "evaluate.episodes=40"])
    episodes = paired_episodes(experiment)["test"]
    policy = tune_baseline(experiment, "adaptive", generations=0)
    held = abs(trace_batch(policy, experiment, episodes, "batched").torque[-50:, :, 0].mean(axis=0))
    trips = run_guarded(policy, experiment, episodes).margins["guard"]["trip"]
    assert (trips[held > 1.1] == Trip.HEAT).mean() > 0.8 and not trips[held < 0.9].any()


def test_with_a_workspace_every_start_and_goal_is_one_that_the_node_accepts():
    experiment = load_experiment(None, [BOX, "evaluate.episodes=30"])
    task, box, margin = (
        experiment.loaded_task,
        experiment.hardware.workspace,
        goal_margin(experiment),
    )
    policy = controller(experiment)
    episodes = AnyGoal(policy, experiment, np.random.default_rng(0)).draw(30)
    for each in np.concatenate([episodes, *paired_episodes(experiment).values()]):
        assert not outside(experiment, each["start"], 0.0)
        check_moves(task, box, margin, each["start"], each["goal"][None])
    sent = episodes["changes"].copy()
    readings = trace_batch(policy, experiment, episodes, "batched").motion[..., 4:6]
    refusals = 0
    for row, slot in np.argwhere(sent["step"] > 0):
        step, goal, _ = sent[row, slot]
        if episodes["changes"]["step"][row, slot]:
            check_moves(task, box, margin, readings[step - 1, row], goal[None])
            continue
        refusals += 1
        with pytest.raises(InputError):
            check_moves(task, box, margin, readings[step - 1, row], goal[None])
    assert 0 < refusals < (sent["step"] > 0).sum()


def test_a_workspace_that_holds_no_goal_is_named():
    box = "hardware.workspace=[[0.92, 1.1], [-0.2, 0.2], [0, 0]]"
    with pytest.raises(InputError, match=r"inside hardware\.workspace"):
        paired_episodes(load_experiment(None, [box]))


def test_a_straight_arm_that_turns_a_quarter_sweeps_a_quarter_of_the_disc():
    position = np.column_stack([np.linspace(0.01, np.pi / 2 - 0.01, 100), np.zeros(100)])
    assert area(outline(load_experiment().nominal_arm, position)) == pytest.approx(np.pi / 4)


def test_the_margin_of_the_delay_is_the_hardest_arms_and_not_the_usual_ones():
    ranges = "randomization={mass: {uniform: [0.7, 1.1], factor: true}}", "test={}"
    experiment = load_experiment(None, [*ranges, "task.steps=300", "evaluate.episodes=4"])
    policy = tune_baseline(load_experiment(), "computed_torque", generations=0)
    sweeps = sweep_parameters(policy, experiment)
    stated = sweeps["parameters"]["delay"]["holds"][1]
    longest = sweeps["parameters"]["delay"]["confirmed"][1]
    light = ArmSpace(experiment).extreme((False, False), dissipating=False, late=True)

    def holds_on(arm, delay):
        episodes = episodes_on(experiment, arm, 100, seed=1)
        episodes["parameters"]["delay"] = delay
        return holds(experiment, run_guarded(policy, experiment, episodes).scores)

    assert sweeps["others"] == "worst" and stated < longest and holds_on(light, stated)
    assert not holds_on(light, 1.2 * longest)
    assert holds_on(experiment.nominal_domain.low, 1.2 * longest)
