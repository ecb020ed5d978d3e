"""The intervals, on the scalar linear system whose randomized return has a closed form."""

import math

import numpy as np
import pytest

from sim2arm.evaluation.analyses.coverage import lipschitz
from sim2arm.evaluation.statistics import (
    domain_metrics,
    episodes_by_hoeffding,
    episodes_by_variance,
    estimate,
)
from sim2arm.evaluation.transfer import paired_episodes
from sim2arm.experiment import load_experiment

GAIN, COST, GAMMA, RUNS, EPISODES = 0.6, 0.1, 0.95, 2000, 200
TRAINING, TEST = (0.8, 1.2), (1.1, 1.4)


def simulate(a, start):
    """x' = a x + u under u = -GAIN x: the discounted sum of -(x^2 + COST u^2)."""
    total, x = 0.0, start
    for step in range(50):
        u = -GAIN * x
        total, x = total - GAMMA**step * (x * x + COST * u * u), a * x + u
    return total


def truth(low, high, start_variance=1 / 3):
    """The integral of q / (1 - gamma (a - k)^2) over a uniform a."""
    root = math.sqrt(GAMMA)
    integral = (math.atanh(root * (high - GAIN)) - math.atanh(root * (low - GAIN))) / root
    return -start_variance * (1 + COST * GAIN**2) * integral / (high - low)


def coverage(runs, true):
    return np.mean([e.low <= true <= e.high for e in (estimate(run, 0.95) for run in runs)])


def paired_returns(test):
    """The system's returns on the evaluator's own pairs: the payload stands for `a`."""
    ranges = [f"randomization.payload={{uniform: {list(TRAINING)}}}", "test={}"]
    ranges += [f"test.payload={{uniform: {list(test)}}}"] if test else []
    experiment = load_experiment(None, [*ranges, "task.start=[[-1, 1], [-1, 1]]"])
    pairs = []
    for seed in range(RUNS * EPISODES // 100_000):
        settings = experiment.evaluate.model_copy(update={"seed": seed, "episodes": 100_000})
        drawn = paired_episodes(experiment.model_copy(update={"evaluate": settings})).values()
        pairs.append([simulate(e["parameters"]["payload"], e["start"][:, 0]) for e in drawn])
    return np.hstack(pairs).reshape(2, RUNS, EPISODES)


def test_the_intervals_cover_the_closed_form_95_times_in_100():
    training, test = paired_returns(TEST)
    assert 0.93 <= coverage(training, truth(*TRAINING)) <= 0.97
    assert 0.93 <= coverage(test, truth(*TEST)) <= 0.97
    assert 0.93 <= coverage(test - training, truth(*TEST) - truth(*TRAINING)) <= 0.97
    assert (test - training).std() < 0.5 * math.hypot(test.std(), training.std())  # pairing pays


def test_without_a_shift_the_gaps_interval_holds_zero_95_times_in_100():
    training, test = paired_returns(None)
    assert 0.93 <= coverage(test - training, 0.0) <= 0.97


def test_the_episodes_needed_give_the_precision():
    random = np.random.default_rng(0)
    needed = episodes_by_variance(random.random(100_000), 0.02, 0.95)
    errors = random.random((RUNS, int(needed))).mean(axis=1) - 0.5
    assert 0.93 <= np.mean(abs(errors) <= 0.02) <= 0.97
    assert episodes_by_hoeffding(1.0, 0.02, 0.95) == 4612 > needed  # ln(40) / (2 * 0.02^2)


def test_the_papers_minimum_is_a_domains_mean_and_its_worst_tenth_is_pooled():
    returns = np.array([[-4.0] * 10, [-20.0, -10.0] + [0.0] * 8])
    assert domain_metrics(returns) == {"minimum": -4.0, "worst_10_percent": -15.0, "mean": -3.5}
    returns = np.array([[0.0] + [10] * 9, [4] * 10])
    assert domain_metrics(returns) == {"minimum": 4, "worst_10_percent": 2, "mean": 6.5}


def test_the_worst_tenth_is_the_nearest_number_of_episodes():
    tenths = [domain_metrics(np.arange(n)[None])["worst_10_percent"] for n in (3, 14, 18)]
    assert tenths == [0, 0, 0.5]


def test_the_lipschitz_estimate_finds_a_planes_slope_in_any_units():
    points = np.random.default_rng(0).random((300, 2))
    values = points @ [3.0, 4.0]
    slope, distance = lipschitz(points * [1000.0, 0.01], values)
    assert slope == pytest.approx(5.0, rel=0.02)
    assert abs(values[0] - values[1:].mean()) <= slope * distance
