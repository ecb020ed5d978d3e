"""Tasks and reward terms from outside the package."""

import json
import os
import runpy
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from own_task import COMMANDS, write_examples

import sim2arm
from sim2arm import InputError, load_experiment, load_policy
from sim2arm.control.baselines import AdaptiveComputedTorque
from sim2arm.control.policy_file import save_policy
from sim2arm.evaluation.report.case_file import load_case, save_case
from sim2arm.evaluation.rollouts.episodes import draw_episodes
from sim2arm.evaluation.rollouts.rollout import trace_episodes
from sim2arm.evaluation.trial_points import TrialPoints
from sim2arm.experiment import with_overrides
from sim2arm.hardware.clearance.check import check_deployment, why_not_cleared
from sim2arm.tasks.scoring import score


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = write_examples(tmp_path_factory.mktemp("own"))
    for name in ("insert.py", "power.py", "tow.py"):
        runpy.run_path(folder / name)
    return folder


def classical(experiment):
    return AdaptiveComputedTorque(experiment, AdaptiveComputedTorque.adaptive_gains)


def run(experiment, count=8, **fixed):
    episodes = draw_episodes(experiment.loaded_task, experiment.training_domain, count, 0)
    for name, value in fixed.items():
        episodes[name] = value
    (trace,) = trace_episodes(classical(experiment), experiment, "batched", episodes)
    return trace, score(experiment.loaded_task, trace)


def sim2arm_in(folder, *words, **variables):
    command = [sys.executable, "-m", "sim2arm", *words]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, env=os.environ | variables
    )


def test_the_manuals_examples_are_short(folder):
    assert len((folder / "insert.py").read_text().splitlines()) < 100
    assert len((folder / "power.py").read_text().splitlines()) <= 10


def test_the_tip_follows_the_moving_goal_at_its_speed(folder):
    trace, scores = run(load_experiment(folder / "insert.yaml"))
    assert scores["success"].all() and (scores["drift"] > 0).all()
    for distance in trace.distance.T:
        sliding = np.flatnonzero(distance > 0.04)[-1], np.flatnonzero(distance > 0.01)[-1]
        assert 0.03 / (0.02 * np.ptp(sliding)) == pytest.approx(0.1, rel=0.25)


@pytest.mark.parametrize("box", [[], ["hardware.workspace=[[0.45, 2], [-2, 2], [-1, 1]]"]])
def test_a_goal_that_the_sequencer_chooses_is_refused_as_one_that_was_sent(folder, box):
    """It would line up at 2 cm from the first axis, or beyond the wall."""
    depth = f"task.options.depth={0.3 if box else 0.68}"
    experiment = load_experiment(folder / "insert.yaml", [depth, *box])
    trace, scores = run(experiment, 1, goal=[0.7, 0, 0], start=[-0.5, 1.0])
    assert not scores["success"][0] and np.ptp(trace.tip, axis=0).max() < 0.01


def test_an_object_has_its_own_draws_and_state_and_no_task_turns_a_failure_into_a_success(folder):
    trace, scores = run(load_experiment(None, ["task.kind=tow", "task.steps=30"]))
    share = trace.episodes["share"]
    weights = share * (1 - share) ** np.arange(30)[::-1, None, None]
    assert trace.object[-1] == pytest.approx((weights * trace.tip).sum(axis=0))
    assert np.ptp(share) > 0 and (scores["lag"] > 0).all() and not scores["success"].any()


def test_a_task_with_nothing_but_requests_holds_each_point_in_turn():
    @sim2arm.register_task("tour")
    class Tour(sim2arm.Task):
        requests = tuple(sim2arm.Request(name, "visited") for name in ("one", "two", "three"))

    experiment = load_experiment(None, ["task.kind=tour", "task.steps=100"])
    trace, scores = run(experiment)
    points = experiment.loaded_task.points_of(trace.episodes)
    is_there = np.linalg.norm(trace.tip[:, :, None] - points, axis=-1) < 0.011
    assert scores["success"].all() and (is_there.sum(axis=0) >= 30).all()
    assert (np.diff((is_there.cumsum(axis=0) >= 25).argmax(axis=0)) > 0).all()


@pytest.mark.parametrize(
    "names",
    [
        {"requests": ()},
        {"requests": (sim2arm.Request("stop", "done"),)},
        {"requests": (sim2arm.Request("a b", "done"),)},
        {"requests": (sim2arm.Request("poke", "refused"),)},
        {"requests": (sim2arm.Request("goal_status", "done"),)},
        {"requests": sim2arm.Request("poke", "poked")},
        {"draws": {"mass": ()}},
        {"Options": dict},
        {"figures": (sim2arm.Figure("success", "Success"),)},
    ],
)
def test_a_name_that_would_clash_is_refused(names):
    sim2arm.register_task("clash")(type("Clash", (sim2arm.Task,), names))
    with pytest.raises(InputError, match="the task 'clash'"):
        load_experiment(None, ["task.kind=clash"]).loaded_task.check()


def task_with(sequencer=None, overrides=(), **names):
    names = {"requests": (sim2arm.Request("poke", "poked"),), **names}
    names["sequencer"] = type("Mine", (sim2arm.Sequencer,), sequencer or {})
    sim2arm.register_task("mine")(type("Mine", (sim2arm.Task,), names))
    return load_experiment(None, ["task.kind=mine", "task.steps=30", *overrides])


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ({"sequencer": {"update": lambda self: None}}, "must return a dict"),
        ({"sequencer": {"update": lambda self: {"poked": self.busy}}}, r"among \['poke'\]"),
        ({"draw_waypoint": lambda self, random, earlier: np.ones((8, 2))}, "must give xyz"),
        ({"reference": lambda self, trace: np.ones(3)}, "reference must have the shape"),
    ],
)
def test_a_mistake_that_only_the_policy_node_would_meet_is_named_in_simulation(names, cause):
    with pytest.raises(InputError, match=cause):
        run(task_with(**names))


def test_a_task_cannot_change_what_the_gate_reads():
    def assess(self, trace, scores):
        scores["chatter"] = 0

    _, scores = run(task_with(assess=assess, earlier_holds=lambda self, trace: [30]))
    assert (scores["chatter"] > 0).all() and scores["unfinished"].all()


def test_a_request_looks_the_same_from_the_node_and_begins_without_progress():
    seen = []

    def start(self, topic, rows, point):
        seen.append((rows.shape, point.shape, self.progress[rows].tolist()))
        self.progress[rows] = 1

    sequencer = sim2arm.Sequencer(task_with({"start": start}).loaded_task, 4)
    sequencer.request("poke", 0, np.ones(3))
    sequencer.busy[:] = False
    sequencer.give(np.arange(1), np.ones((1, 1, 3)))
    assert seen == [((1,), (1, 3), [0])] * 2


def test_each_way_to_a_goal_is_checked_though_the_goal_was_checked_before():
    sequencer = sim2arm.Sequencer(task_with().loaded_task, 1)
    asked = []
    for _ in range(2):
        sequencer.go(0, np.array([0.5, 0, 0]))
        sequencer.request("poke", 0, np.array([0, 0.5, 0]))
        for _ in range(3):
            sequencer.cancel_refused(lambda rows, goals: asked.append(goals) or rows == 0)
    assert len(asked) == 2


def test_gymnasium_keeps_a_sequencers_goal_to_the_workspace(folder):
    box = "hardware.workspace=[[0.45, 2], [-2, 2], [-1, 1]]"
    experiment = load_experiment(folder / "insert.yaml", ["task.options.depth=0.3", box])
    env = gymnasium.make("sim2arm:Task-v1", experiment=experiment, engine="batched").unwrapped
    env.reset(seed=0, options={"goal": [0.7, 0, 0], "position": [-0.5, 1.0]})
    env.step(np.zeros(2))
    assert env.batch.loop.sequencer.waiting[0]


def test_a_task_that_no_real_arm_can_score_is_refused_before_the_first_goal(folder):
    experiment = load_experiment(None, ["task.kind=tow"])
    with pytest.raises(InputError, match="cannot be scored on a real arm"):
        TrialPoints(experiment.setup, experiment, None, 1)


def test_a_reward_cannot_move_the_arm():
    @sim2arm.register_reward("moving")
    def moving(step):
        step.position[:] -= 0.5

    env = gymnasium.make_vec(
        "sim2arm:Task-v1", 2, experiment=load_experiment(None, ["train.reward.terms.moving=1"])
    )
    env.reset(seed=0)
    with pytest.raises(ValueError, match="read-only"):
        env.step(np.zeros((2, 2)))


def test_the_policy_node_sends_each_gripper_command_at_once_and_no_other(folder):
    from ros_harness import Probe
    from std_msgs.msg import Bool

    variables = os.environ | {"SIM2ARM_IMPORT": str(folder / "tow.py")}
    with Probe() as probe:
        gripper = probe.collect(Bool, "gripper")
        task = ["--set", "task.kind=haul", "--set", "task.gripper=true"]
        where = ["--namespace", probe.namespace]
        probe.spawn([sys.executable, "-m", "sim2arm", "up", "sim", *task, *where], env=variables)

        def send(*words):
            return sim2arm_in(folder, "send", "request", *words, *where)

        probe.until(lambda: probe.node.count_publishers("goal_status"))
        assert "seen" in send("look", "0.9", "0", "--wait").stdout
        assert not probe.spin(0.2, lambda: gripper)
        assert "accepted" in send("haul", "0.6", "0.3").stdout
        assert probe.until(lambda: gripper)[0].data


def test_a_case_keeps_the_tasks_own_draws(folder, tmp_path):
    experiment = load_experiment(None, ["task.kind=Tow"])
    episode = draw_episodes(experiment.loaded_task, experiment.test_domain, 1, 0)
    save_case(classical(experiment), experiment, episode, tmp_path / "case.npz")
    assert load_case(tmp_path / "case.npz").episode == episode


def test_gymnasium_pays_the_tasks_reward_and_the_weighted_terms(folder):
    def steps(*overrides):
        experiment = load_experiment(None, overrides)
        env = gymnasium.make("sim2arm:Task-v1", experiment=experiment, engine="batched")
        env.reset(seed=0)
        _, reward, _, _, info = env.step(np.array([0.5, -0.5]))
        return reward, info, env.unwrapped.batch

    plain, *_ = steps()
    gentle, info, batch = steps("train.reward.terms.power=-0.5")
    assert gentle - plain == pytest.approx(
        -0.5 * abs(info["torque"] * batch.simulator.state[0, 2:]).sum()
    )
    towing, info, batch = steps("task.kind=tow")
    assert towing == pytest.approx(-np.linalg.norm(batch.loop.object.state - info["goal"]))


@pytest.mark.parametrize(
    ("term", "cause"),
    [(lambda step: step.torque, r"shape \(2,\)"), (lambda step: step.distance * np.inf, "finite")],
)
def test_a_bad_reward_term_is_named(term, cause):
    sim2arm.register_reward("bad")(term)
    experiment = load_experiment(None, ["train.reward.terms.bad=1"])
    env = gymnasium.make_vec("sim2arm:Task-v1", 2, experiment=experiment)
    env.reset(seed=0)
    with pytest.raises(InputError, match=f"'bad'.*{cause}"):
        env.step(np.zeros((2, 2)))


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("task.kind=insret", "Did you mean 'insert'"),
        ("task.kind=os:system", "task.kind"),
        ("task.options.dept=1", "task.options.*Did you mean 'depth'"),
        ("task.options.depth=-1", "task.options: depth"),
        ("task.kind=reach", "task.options.*'depth'"),
    ],
)
def test_bad_settings_are_named(folder, override, cause):
    with pytest.raises(InputError, match=cause):
        load_experiment(folder / "insert.yaml", [override]).loaded_task.check()


def test_a_report_clears_only_the_task_and_the_options_that_the_policy_was_trained_with(folder):
    trained = load_experiment(folder / "insert.yaml")
    policy = classical(trained)
    faster = with_overrides(trained, ["task.options.speed=1"])
    assert not why_not_cleared(policy, trained)
    assert "task.options" in why_not_cleared(policy, faster)
    assert "task.kind" in why_not_cleared(classical(load_experiment()), trained)
    check_deployment(policy, trained, trained)
    with pytest.raises(InputError, match=r"task\.options"):
        check_deployment(policy, trained, faster)
    for kind in ("tow", "reach"):
        other = with_overrides(trained, [f"task.kind={kind}", "task.options={}"])
        with pytest.raises(InputError, match="for `insert` only"):
            check_deployment(policy, trained, other)


def test_an_installed_task_is_imported_only_when_it_is_run(folder, tmp_path, monkeypatch):
    (tmp_path / "installed_task.py").write_text("import sim2arm\nclass Mine(sim2arm.Task): pass\n")
    installed = tmp_path / "mine-1.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[sim2arm.tasks]\nmine = installed_task:Mine\n")
    monkeypatch.syspath_prepend(tmp_path)
    save_policy(classical(load_experiment(None, ["task.kind=mine"])), tmp_path / "policy.npz")
    policy = load_policy(tmp_path)
    assert policy([0, 0.5], [0, 0], [0.5, 0.3, 0]).any() and "installed_task" not in sys.modules
    assert type(policy.task).__name__ == "Mine"


def test_a_file_that_cannot_be_imported_is_named_with_its_line(tmp_path):
    (tmp_path / "broken.py").write_text("import beside\nbeside.fail()\n")
    (tmp_path / "beside.py").write_text("def fail():\n\n    1 / 0\n")
    done = sim2arm_in(tmp_path, "train", "--import", "broken.py")
    assert done.returncode == 2 and "broken.py, line 2" in done.stderr
    assert not (tmp_path / "runs").exists()


def test_a_policy_trained_with_a_reward_term_runs_without_it(folder):
    quick = [f"--set=train.{each}" for each in ("updates=50", "warm_start=10", "environments=16")]
    done = sim2arm_in(folder, *COMMANDS["train", "power"], *quick)
    assert "Next: " in done.stdout, done.stderr
    code = "from sim2arm.control.deployment import *; from sim2arm import *"
    code += "; p = load_policy('runs/gentle'); deployed_experiment(p).loaded_task"
    code += "; print(p([0, 1], [0, 0], None).size, p.experiment.train.reward.terms)"
    said = subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True)
    assert said.strip() == "2 {'power': -0.002}"


def test_the_manuals_task_is_trained_passes_and_runs_on_emulated_motors(folder):
    done = sim2arm_in(folder, *COMMANDS["train", "insert"])
    assert done.returncode == 0 and "--import" in done.stdout, done.stderr
    quick = ["--set", "evaluate={episodes: 80, analyses: []}", "--out", "runs/insert"]
    done = sim2arm_in(folder, *COMMANDS["evaluate", "insert"], *quick)
    report = json.loads((folder / "runs/insert/report.json").read_text())
    assert done.returncode == 0 and report["passed"], done.stdout
    assert 0 < report["distributions"]["test"]["median_drift"] < 0.01
    assert "enters along the socket&#39;s axis" in (folder / "runs/insert/report.html").read_text()

    from ros_harness import Probe

    with Probe() as probe:
        where = ["--namespace", probe.namespace]
        words = [*COMMANDS["up", "insert"], *where, "--set", "hardware.timeout=1"]
        probe.spawn([sys.executable, "-m", "sim2arm", *words], cwd=folder)

        def send(*words):
            return sim2arm_in(folder, "send", *words, *where)

        probe.until(lambda: send("enable").returncode == 0)
        assert "inserted: the tip is" in send("request", "insert", "0.6", "0.3", "--wait").stdout
        refused = send("request", "insert", "0.22", "0", "--wait")
        assert refused.returncode == 1 and "the task's own goal is refused" in refused.stderr
        assert "task.kind=pick_and_place" in send("pick", "0.6", "0.3").stderr


def test_the_nodes_give_an_own_task_the_results_of_the_evaluation_in_process(folder, tmp_path):
    pytest.importorskip("rclpy")
    experiment = load_experiment(None, ["task.kind=tow", "task.steps=50"])
    save_policy(classical(experiment), tmp_path / "policy.npz")
    words = ["--import", str(folder / "tow.py"), "--set", "evaluate={episodes: 2, analyses: []}"]
    reports = []
    for name, options in (("here", []), ("nodes", ["--ros"])):
        sim2arm_in(tmp_path, "evaluate", "policy.npz", *words, "--out", name, *options)
        reports.append(json.loads((tmp_path / name / "report.json").read_text()))
    for key in ("largest_lag", "mean_return"):
        here, nodes = (report["distributions"]["test"][key] for report in reports)
        assert nodes == pytest.approx(here, rel=1e-6)
