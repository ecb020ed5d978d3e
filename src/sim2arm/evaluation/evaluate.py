"""An evaluation from start to report. Who runs the episodes is the caller's choice."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from sim2arm.control.policy import Policy
from sim2arm.evaluation.report import write_report
from sim2arm.evaluation.transfer import PLOTTED_EPISODES, Outcome, Transfer, assess, paired_episodes
from sim2arm.experiment import Experiment
from sim2arm.tasks.scoring import Trace, score

Runner = Callable[[np.ndarray], Iterator[Trace]]
"""Runs EPISODE_DTYPE records in PyBullet, and yields their traces in order, some at a time."""


def evaluate(
    policy: Policy,
    experiment: Experiment,
    run: Runner,
    via: str,
    out: Path,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Transfer:
    """Measure the transfer gap, and write the report to `out`. `via` says how the episodes ran."""
    outcomes, done = {}, 0
    for name, episodes in paired_episodes(experiment).items():
        scores: list[np.ndarray] = []
        distances = []
        for trace in run(episodes):
            if done % len(episodes) < PLOTTED_EPISODES:
                distances.append(trace.distance)
            scores.append(score(experiment.reach, trace))
            done += len(scores[-1])
            on_progress(done / (2 * len(episodes)))
        distance = np.concatenate(distances, axis=1)[:, :PLOTTED_EPISODES]
        outcomes[name] = Outcome(episodes, np.concatenate(scores), distance)
    transfer = assess(experiment, outcomes)
    write_report(policy, experiment, transfer, via, out)
    return transfer
