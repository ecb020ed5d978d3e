"""Running episodes in this process."""

from collections.abc import Callable, Iterator

import numpy as np

from sim2arm.arm.parameters import longest_delay
from sim2arm.control.policy import Policy
from sim2arm.evaluation.rollouts.episodes import points_of
from sim2arm.evaluation.rollouts.goal_changes import GoalChanges, redirected
from sim2arm.experiment import Experiment
from sim2arm.sim.engines import Engine, make_simulator
from sim2arm.sim.simulator import Simulator
from sim2arm.tasks.camera import Camera
from sim2arm.tasks.reach import Reach
from sim2arm.tasks.scoring import Trace, measure, score
from sim2arm.tasks.sequencer import Sequencer

# The batch sizes at which each engine, with a policy, is quickest.
BATCH: dict[Engine, int] = {"batched": 512, "pybullet": 20}


Watcher = Callable[[Simulator], None]
"""Called after each step."""


def look_at(policy: Policy, parameters: np.ndarray, points: np.ndarray) -> Camera:
    """The cameras of parameter records (count,), shown true points (count, stops, 3) at step 0."""
    policy.task.check_goal(points)
    camera = Camera(policy.task, *points.shape[:2])
    camera.look(np.arange(len(points)), parameters, points, 0)
    return camera


def run_batch(
    policy: Policy,
    simulator: Simulator,
    episodes: np.ndarray,
    task: Reach,
    watch: Watcher | None = None,
    deployed: Experiment | None = None,
) -> Trace:
    """Run one EPISODE_DTYPE record on each of the simulator's arms.

    With `deployed`, its `hardware` settings clip the torque and refuse changes of goal. A change
    that is refused is struck from `episodes`.
    """
    (trace,) = _run_in_turn(policy, simulator, episodes, task, watch, deployed)
    return trace


def _run_in_turn(
    policy: Policy,
    simulator: Simulator,
    episodes: np.ndarray,
    task: Reach,
    watch: Watcher | None,
    deployed: Experiment | None,
) -> list[Trace]:
    count = simulator.count
    first = episodes[: simulator.count]
    simulator.reset(first["parameters"], first["start"], first["seed"], gripping=not task.carries)
    policy.reset()
    sequencer = Sequencer(task, count)
    turns = episodes.reshape(-1, count)
    traces = [_follow(policy, simulator, sequencer, task, turn, watch, deployed) for turn in turns]
    policy.reset()
    return traces


def _follow(
    policy: Policy,
    simulator: Simulator,
    sequencer: Sequencer,
    task: Reach,
    episodes: np.ndarray,
    watch: Watcher | None,
    deployed: Experiment | None,
) -> Trace:
    """Do the task once, from wherever the arms and the policy are now."""
    points = points_of(task, episodes)
    changes = GoalChanges(episodes["changes"], deployed)
    limit = task.arm.torque_limit * (deployed.hardware.torque_fraction if deployed else 1.0)
    is_derated = (limit < task.arm.torque_limit).any()
    camera = look_at(policy, simulator.parameters, points)
    shape = (task.steps, simulator.count)
    tip = np.empty((*shape, 3))
    torque = np.empty((*shape, 2))
    motion = np.empty((*shape, 8))
    limit_reached, gripping = np.empty((2, *shape), bool)
    sequencer.set_gripper(False)  # an unfinished turn may have left it closed
    with np.errstate(all="ignore"):
        for step in range(task.steps):
            if len(rows := camera.report(step)):
                sequencer.give(rows, camera.seen[rows])
            # An arm that diverges is scored as a failure, and must not stop the others.
            measured = finite_or_zero(simulator.measured)
            position = measured[:, :2]
            velocity = measured[:, 2:]
            changes.send(step, position, sequencer)
            if task.carries:
                sequencer.advance(policy.task.tip(position))
                simulator.grip(sequencer.closed)
            torque[step] = policy(position, velocity, sequencer.goal, sequencer.waiting)
            if is_derated:
                np.clip(torque[step], -limit, limit, out=torque[step])
            simulator.step(finite_or_zero(torque[step]))
            tip[step] = simulator.tip()
            limit_reached[step] = simulator.limit_reached
            gripping[step] = sequencer.closed
            motion[step, :, :4] = simulator.state
            motion[step, :, 4:] = simulator.measured
            if watch:
                watch(simulator)
        trace = measure(task, points, tip, torque, limit_reached, gripping, motion)
        return redirected(trace, episodes["changes"])


def trace_episodes(
    policy: Policy, experiment: Experiment, engine: Engine, episodes: np.ndarray
) -> Iterator[Trace]:
    """Run EPISODE_DTYPE records, and yield their traces a batch at a time."""
    max_delay = longest_delay(episodes["parameters"])
    simulator = None
    for first in range(0, len(episodes), BATCH[engine]):
        batch = episodes[first : first + BATCH[engine]]
        if simulator is None or simulator.count != len(batch):
            simulator = make_simulator(experiment, engine, len(batch), max_delay)
        yield run_batch(policy, simulator, batch, experiment.reach, deployed=experiment)


def run_episodes(
    policy: Policy, experiment: Experiment, episodes: np.ndarray, engine: Engine
) -> np.ndarray:
    """Run EPISODE_DTYPE records, and return a SCORE_DTYPE record for each."""
    traces = trace_episodes(policy, experiment, engine, episodes)
    return np.concatenate([score(experiment.reach, trace) for trace in traces])


def run_chained(
    policy: Policy, simulator: Simulator, episodes: np.ndarray, experiment: Experiment
) -> np.ndarray:
    """Score goals that follow one another with no reset, as they do on a robot.

    Each arm takes its dynamics and start from one of the first `simulator.count` records, and
    then the points of every `simulator.count`-th one.
    """
    traces = _run_in_turn(policy, simulator, episodes, experiment.reach, None, experiment)
    return np.concatenate([score(experiment.reach, trace) for trace in traces])


def finite_or_zero(values: np.ndarray) -> np.ndarray:
    """`values`, with 0 for whatever has diverged."""
    bounded = abs(values) < 1e100
    return values if bounded.all() else np.where(bounded, values, 0.0)
