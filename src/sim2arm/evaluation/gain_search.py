"""Tuning the classical baselines on the training distribution, by the cross-entropy method."""

from collections.abc import Callable

import numpy as np

from sim2arm.control.adaptation.records import AdaptiveGains
from sim2arm.control.baselines import BASELINES, Baseline, Gains
from sim2arm.evaluation.rollouts.confinement import draw_confined
from sim2arm.evaluation.rollouts.episodes import TUNING
from sim2arm.evaluation.rollouts.rollout import run_batch
from sim2arm.evaluation.validation import cost
from sim2arm.experiment import Experiment
from sim2arm.sim.engines import make_simulator
from sim2arm.tasks.scoring import score

QUICK = 25  # generations, for a report's comparison
THOROUGH = 100  # generations, for a policy file
EPISODES = 32  # for each candidate
_CANDIDATES = 40
_ELITE = 8
_FIRST_SPREAD = 0.5  # of the gains' logarithms
_LEAST_SPREAD = 0.05
_LEARNING = 0.6


def tune_baseline(
    experiment: Experiment,
    kind: str,
    generations: int = QUICK,
    on_progress: Callable[[float], None] = lambda share: None,
    count: int = EPISODES,
) -> Baseline:
    """Search for the gains that minimize the cost by which learned policies are ranked too.

    Each candidate runs `count` episodes.
    """
    task = experiment.loaded_task
    domain = experiment.training_domain
    random = np.random.default_rng([experiment.train.seed, TUNING])
    simulator = make_simulator(experiment, "batched", _CANDIDATES * count, domain.max_delay)
    baseline = BASELINES[kind]
    mean = np.log(_first_guess(experiment) if baseline.gains_type is Gains else AdaptiveGains())
    spread = np.full(len(mean), _FIRST_SPREAD)
    for generation in range(generations):
        on_progress(generation / generations)
        # All candidates meet the same episodes, and each generation meets new ones.
        episodes = draw_confined(experiment, domain, count, int(random.integers(2**63)), TUNING)
        candidates = random.normal(mean, spread, (_CANDIDATES, len(mean)))
        gains = baseline.gains_type(*np.exp(candidates).repeat(count, axis=0).T.copy())
        controller = baseline(experiment, gains)
        trace = run_batch(controller, simulator, np.tile(episodes, _CANDIDATES), task)
        costs = [cost(experiment, each) for each in score(task, trace).reshape(_CANDIDATES, -1)]
        elite = candidates[np.argsort(costs)[:_ELITE]]
        # Measured from the old mean, the spread stays wide for as long as the mean keeps moving.
        spread += _LEARNING * (np.sqrt(((elite - mean) ** 2).mean(axis=0)) - spread)
        spread = np.maximum(spread, _LEAST_SPREAD)
        mean += _LEARNING * (elite.mean(axis=0) - mean)
    return baseline(experiment, baseline.gains_type(*np.exp(mean).tolist()))


def _first_guess(experiment: Experiment) -> Gains:
    task = experiment.loaded_task
    damping = 0.8 / (1.5 * task.period + experiment.training_domain.max_delay)
    approach = damping / 3
    speed1, speed2 = np.minimum(0.5 * task.arm.speed_limit, 2 * approach)
    return Gains(
        approach1=approach,
        approach2=1.5 * approach,
        damping1=damping,
        damping2=1.5 * damping,
        top_speed1=speed1,
        top_speed2=speed2,
        filter_time=task.period / 2,
        integral1=approach / 8,
        integral2=approach / 8,
        integral_error=task.tolerance / task.arm.reach,
    )
