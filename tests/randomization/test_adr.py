import numpy as np
import pytest

from sim2arm import load_experiment
from sim2arm.randomization.samplers import AdrSampler

ROWS = np.arange(64)


def test_ranges_grow_until_the_policy_fails():
    sampler = AdrSampler(np.full(3, 0.5), np.array([True, True, False]), 64, narrow=0.2, widen=0.8)
    random = np.random.default_rng(0)
    assert (sampler.draw(random, ROWS) == 0.5).all()
    for _ in range(100):
        levels = sampler.draw(random, ROWS)
        sampler.report(ROWS, levels[:, 0] < 0.75)  # only the first parameter has a breaking point
    assert sampler.ends[0].tolist() == [0, 0, 0.5]
    assert sampler.ends[1] == pytest.approx([0.75, 1, 0.5], abs=0.051)


def test_ranges_start_at_the_nominal_arm():
    experiment = load_experiment()
    domain = experiment.training_domain
    start = domain.quantile(domain.nominal_levels()[None])[0]
    for name in ("mass", "damping", "friction", "payload", "motor_gain", "delay"):
        assert start[name] == pytest.approx(experiment.nominal_arm.nominal[name])
