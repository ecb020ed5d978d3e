"""Running episodes in this process."""

from collections.abc import Callable, Iterator

import numpy as np

from sim2arm.arm.parameters import longest_delay
from sim2arm.control.policy import Policy
from sim2arm.control.workspace import GoalCheck
from sim2arm.evaluation.rollouts.goal_changes import GoalChanges, redirected
from sim2arm.experiment import Experiment
from sim2arm.sim.engines import Engine, make_simulator
from sim2arm.sim.simulator import Simulator
from sim2arm.tasks.episode import EpisodeLoop, Recording, finite_or_zero
from sim2arm.tasks.scoring import Trace, score
from sim2arm.tasks.task import Task

# The batch sizes at which each engine, with a policy, is quickest.
BATCH: dict[Engine, int] = {"batched": 512, "pybullet": 20}


Watcher = Callable[[EpisodeLoop], None]
"""Called after each step."""


def run_batch(
    policy: Policy,
    simulator: Simulator,
    episodes: np.ndarray,
    task: Task,
    watch: Watcher | None = None,
    deployed: Experiment | None = None,
) -> Trace:
    """Run one episode record on each of the simulator's arms.

    With `deployed`, its `hardware` settings clip the torque and refuse changes of goal. A change
    that is refused is struck from `episodes`.
    """
    (trace,) = _run_in_turn(policy, simulator, episodes, task, watch, deployed)
    return trace


def _run_in_turn(
    policy: Policy,
    simulator: Simulator,
    episodes: np.ndarray,
    task: Task,
    watch: Watcher | None,
    deployed: Experiment | None,
) -> list[Trace]:
    count = simulator.count
    loop = EpisodeLoop(task, simulator, policy.setup)
    loop.reset(np.arange(count), episodes[:count])
    policy.reset()
    traces = [_follow(policy, loop, turn, watch, deployed) for turn in episodes.reshape(-1, count)]
    policy.reset()
    return traces


def _follow(
    policy: Policy,
    loop: EpisodeLoop,
    episodes: np.ndarray,
    watch: Watcher | None,
    deployed: Experiment | None,
) -> Trace:
    """Do the task once, from wherever the arms and the policy are now."""
    task = loop.task
    simulator = loop.simulator
    sequencer = loop.sequencer
    points = task.points_of(episodes)
    policy.setup.ik.check_goal(points)
    allows = GoalCheck(deployed)
    changes = GoalChanges(episodes["changes"], allows)
    limit = task.arm.torque_limit * (deployed.hardware.torque_fraction if deployed else 1.0)
    is_derated = (limit < task.arm.torque_limit).any()
    recording = Recording(loop, task.steps)
    loop.begin(np.arange(len(points)), points)
    with np.errstate(all="ignore"):
        for step in range(task.steps):
            # An arm that diverges is scored as a failure, and must not stop the others.
            measured = finite_or_zero(simulator.measured)
            position = measured[:, :2]
            loop.deliver()
            changes.send(step, position, sequencer)
            loop.command(position, allows)
            torque = policy(position, measured[:, 2:], sequencer.goal, sequencer.waiting)
            if is_derated:
                torque = torque.clip(-limit, limit)
            loop.step(finite_or_zero(torque))
            recording.add(torque)
            if watch:
                watch(loop)
        return redirected(recording.trace(episodes), episodes["changes"])


def trace_episodes(
    policy: Policy, experiment: Experiment, engine: Engine, episodes: np.ndarray
) -> Iterator[Trace]:
    """Run episode records, and yield their traces a batch at a time."""
    max_delay = longest_delay(episodes["parameters"])
    simulator = None
    for first in range(0, len(episodes), BATCH[engine]):
        batch = episodes[first : first + BATCH[engine]]
        if simulator is None or simulator.count != len(batch):
            simulator = make_simulator(experiment, engine, len(batch), max_delay)
        yield run_batch(policy, simulator, batch, experiment.loaded_task, deployed=experiment)


def run_episodes(
    policy: Policy, experiment: Experiment, episodes: np.ndarray, engine: Engine
) -> np.ndarray:
    """Run episode records, and return a SCORE_DTYPE record for each."""
    traces = trace_episodes(policy, experiment, engine, episodes)
    return np.concatenate([score(experiment.loaded_task, trace) for trace in traces])


def run_chained(
    policy: Policy, simulator: Simulator, episodes: np.ndarray, experiment: Experiment
) -> np.ndarray:
    """Score goals that follow one another with no reset, as they do on a robot.

    Each arm takes its dynamics and start from one of the first `simulator.count` records, and
    then the points of every `simulator.count`-th one.
    """
    traces = _run_in_turn(policy, simulator, episodes, experiment.loaded_task, None, experiment)
    return np.concatenate([score(experiment.loaded_task, trace) for trace in traces])
