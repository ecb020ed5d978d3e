"""Running episodes in this process."""

from collections.abc import Callable, Iterator

import numpy as np

from sim2arm.control.policy import Policy
from sim2arm.experiment import Experiment
from sim2arm.sim.engines import Engine, make_simulator
from sim2arm.sim.simulator import Simulator
from sim2arm.tasks.scoring import Trace, score

# The batch sizes at which each engine, with a policy, is quickest.
BATCH: dict[Engine, int] = {"batched": 512, "pybullet": 20}


Watcher = Callable[[Simulator], None]
"""Called after each step."""


def follow_goal(
    policy: Policy, simulator: Simulator, goal: np.ndarray, steps: int, watch: Watcher | None = None
) -> Trace:
    """Drive every arm toward its goal (count, 3) from wherever it and the policy are now."""
    count = simulator.count
    trace = Trace(
        np.empty((steps, count)), np.empty((steps, count, 2)), np.empty((steps, count), bool)
    )
    with np.errstate(all="ignore"):
        for step in range(steps):
            # An arm that diverges is scored as a failure, and must not stop the others.
            measured = finite_or_zero(simulator.measured)
            trace.torque[step] = policy(measured[:, :2], measured[:, 2:], goal)
            simulator.step(finite_or_zero(trace.torque[step]))
            offset = simulator.tip() - goal
            trace.distance[step] = np.sqrt(np.einsum("ij,ij->i", offset, offset))
            trace.limit_reached[step] = simulator.limit_reached
            if watch:
                watch(simulator)
    return trace


def run_batch(
    policy: Policy,
    simulator: Simulator,
    episodes: np.ndarray,
    steps: int,
    watch: Watcher | None = None,
) -> Trace:
    """Run one EPISODE_DTYPE record on each of the simulator's arms."""
    simulator.reset(episodes["parameters"], episodes["start"], episodes["seed"])
    policy.reset()
    trace = follow_goal(policy, simulator, episodes["goal"], steps, watch)
    policy.reset()
    return trace


def trace_episodes(
    policy: Policy, experiment: Experiment, engine: Engine, episodes: np.ndarray
) -> Iterator[Trace]:
    """Run EPISODE_DTYPE records, and yield their traces a batch at a time."""
    parameters = episodes["parameters"]
    max_delay = max(parameters["delay"].max(), parameters["sensor_delay"].max())
    simulator = None
    for first in range(0, len(episodes), BATCH[engine]):
        batch = episodes[first : first + BATCH[engine]]
        if simulator is None or simulator.count != len(batch):
            simulator = make_simulator(experiment, engine, len(batch), max_delay)
        yield run_batch(policy, simulator, batch, experiment.task.steps)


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
    then the goal of every `simulator.count`-th one.
    """
    task, first = experiment.reach, episodes[: simulator.count]
    simulator.reset(first["parameters"], first["start"], first["seed"])
    policy.reset()
    goals = episodes["goal"].reshape(-1, simulator.count, 3)
    scores = [score(task, follow_goal(policy, simulator, goal, task.steps)) for goal in goals]
    policy.reset()
    return np.concatenate(scores)


def finite_or_zero(values: np.ndarray) -> np.ndarray:
    """`values`, with 0 for whatever has diverged."""
    bounded = abs(values) < 1e100
    return values if bounded.all() else np.where(bounded, values, 0.0)
