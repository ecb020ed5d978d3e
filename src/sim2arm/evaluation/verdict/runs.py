"""Running episodes as the hardware would: with its settings, and with its guard."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sim2arm.arm.parameters import longest_delay
from sim2arm.control.policy import Policy
from sim2arm.evaluation.rollouts.rollout import BATCH, run_batch
from sim2arm.evaluation.rollouts.trials import substeps_for
from sim2arm.evaluation.verdict.guard_replay import Trip
from sim2arm.evaluation.verdict.margins import breached, measure_margins
from sim2arm.evaluation.verdict.swept import SECTORS, outline
from sim2arm.experiment import Experiment
from sim2arm.hardware.safety.limits import SafetyLimits
from sim2arm.sim.batched import BatchedSimulator
from sim2arm.sim.engines import Engine
from sim2arm.sim.simulator import Simulator
from sim2arm.tasks.scoring import Trace, score


@dataclass(frozen=True)
class Runs:
    """Episodes and what came of them. Where the goal was changed, only the margins mean much."""

    episodes: np.ndarray  # (count,) of episode records
    scores: np.ndarray  # (count,) of SCORE_DTYPE
    margins: np.ndarray  # (count,) of MARGIN_DTYPE
    outline: np.ndarray  # (SECTORS,), m: what they swept together; 0 unless it was asked for

    def __len__(self) -> int:
        return len(self.episodes)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> "Runs":
        return Runs(self.episodes[rows], self.scores[rows], self.margins[rows], self.outline)

    @property
    def limits_reached(self) -> int:
        """How many episodes reached a position or speed limit."""
        return int(self.margins["limit_reached"].sum())

    @property
    def guard_trips(self) -> int:
        """How many episodes tripped the guard."""
        return int(self.scores["tripped"].sum())

    @property
    def breaches(self) -> int:
        """How many episodes did either, or diverged."""
        return int(breached(self.margins).sum())


def joined(parts: Iterable[Runs]) -> Runs:
    """One after another."""
    runs = list(parts)
    return Runs(
        episodes=np.concatenate([each.episodes for each in runs]),
        scores=np.concatenate([each.scores for each in runs]),
        margins=np.concatenate([each.margins for each in runs]),
        outline=np.max([each.outline for each in runs], axis=0),
    )


def examine(limits: SafetyLimits, episodes: np.ndarray, trace: Trace, swept: bool = True) -> Runs:
    """Score `trace` and run the guard on it. An episode that trips the guard fails."""
    assert trace.motion is not None
    scores = score(limits.experiment.loaded_task, trace)
    margins = measure_margins(limits, episodes, trace)
    scores["tripped"] = margins["guard"]["trip"] != Trip.NONE
    scores["success"] &= ~scores["tripped"]
    farthest = outline(limits.arm, trace.motion[..., :2]) if swept else np.zeros(SECTORS)
    return Runs(episodes, scores, margins, farthest)


def trace_batch(
    policy: Policy, experiment: Experiment, episodes: np.ndarray, engine: Engine
) -> Trace:
    """Run episode records side by side, whose arms may lie outside the ranges."""
    task = experiment.loaded_task
    kind: type[Simulator] = BatchedSimulator
    if engine == "pybullet":
        from sim2arm.sim.bullet.simulator import (
            BulletSimulator,  # training has no need to load PyBullet
        )

        kind = BulletSimulator
    substeps = substeps_for(experiment, episodes["parameters"])
    delay = longest_delay(episodes["parameters"])
    simulator = kind(task.arm, task.period, substeps, len(episodes), delay)
    try:
        return run_batch(policy, simulator, episodes, task, deployed=experiment)
    finally:
        simulator.close()


def run_guarded(
    policy: Policy, experiment: Experiment, episodes: np.ndarray, engine: Engine = "batched"
) -> Runs:
    """Run episode records (count,). The result keeps only the changes that were accepted."""
    limits = SafetyLimits(experiment)
    batches = np.array_split(episodes.copy(), max(1, round(len(episodes) / BATCH[engine])))
    swept = engine == "pybullet"
    return joined(
        examine(limits, batch, trace_batch(policy, experiment, batch, engine), swept)
        for batch in batches
    )
