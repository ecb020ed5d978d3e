import numpy as np
import pytest
from scipy import stats

from sim2arm import InputError, load_experiment
from sim2arm.arm.parameters import flatten
from sim2arm.randomization.distribution import TruncatedNormal


def draw(text, name="mass", count=4000):
    experiment = load_experiment(None, [f"randomization.{name}={text}"])
    return experiment.training_domain.sample(np.random.default_rng(0), count)[name]


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("{uniform: [0.5, 2]}", stats.uniform(0.5, 1.5)),
        ("{log_uniform: [0.1, 10]}", stats.loguniform(0.1, 10)),
        ("{normal: {mean: 1, std: 0.5, low: 0.5, high: 3}}", stats.truncnorm(-1, 4, 1, 0.5)),
    ],
)
def test_draws_follow_their_distribution_independently_for_each_joint(text, reference):
    values = draw(text)
    assert stats.kstest(values.ravel(), reference.cdf).pvalue > 0.01
    assert abs(np.corrcoef(values.T)[0, 1]) < 0.05


def test_a_grid_draws_its_values_evenly():
    values, counts = np.unique(draw("{grid: [2, 0.5, 1]}"), return_counts=True)
    assert values.tolist() == [0.5, 1, 2]
    assert counts / counts.sum() == pytest.approx(1 / 3, abs=0.02)


def test_a_factor_multiplies_the_nominal_value():
    assert draw("{fixed: 3, factor: true}", "damping") == pytest.approx(0.15)
    assert draw("3", "damping") == pytest.approx(3)
    both = "{per_joint: [2, {fixed: 3, factor: true}], factor: true}"
    assert draw(both, "damping")[0] == pytest.approx([0.1, 0.15])


def test_the_reference_ranges():
    experiment = load_experiment()
    training, test = experiment.training_domain, experiment.test_domain
    expected = {
        "mass": (0.7, 1.3, 1.3, 1.5),
        "damping": (0.025, 0.075, 0.08, 0.08),
        "friction": (0, 0.1, 0.1, 0.1),
        "payload": (0, 0.25, 0, 0.25),
        "motor_gain": (0.85, 1.15, 0.85, 0.85),
        "delay": (0, 0.03, 0.035, 0.035),
        "position_noise": (0.001,) * 4,
        "velocity_noise": (0.02,) * 4,
    }
    for name, ends in expected.items():
        for record, end in zip(
            (training.low, training.high, test.low, test.high), ends, strict=True
        ):
            assert record[name] == pytest.approx(end), name


def test_no_randomization_keeps_only_what_is_fixed():
    experiment = load_experiment()
    expected = experiment.nominal_arm.nominal_batch()
    expected["position_noise"], expected["velocity_noise"] = 0.001, 0.02
    drawn = experiment.nominal_domain.sample(np.random.default_rng(0), 1)
    assert (flatten(drawn) == flatten(expected)).all()


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("randomization.mass={uniform: [2, 1]}", r"randomization\.mass\.uniform.*reversed"),
        ("randomization.mass={uniform: [-1, 1]}", r"randomization\.mass must be positive"),
        ("test.mass=-1", r"test\.mass must be positive"),
        ("test.friction=-0.1", "must not be negative"),
        ("test.delay=35", "at most 1 s"),
        ("test.delay=.nan", r"test\.delay.*finite"),
        ("test.masss=1", "Did you mean 'mass'"),
        ("test.mass={unifrom: [1, 2]}", "Did you mean 'uniform'"),
        ("test.mass=[1, 2]", "range or a value for each joint"),
        ("test.mass={uniform: [1, 2], fixed: 1}", "exactly one"),
        ("test.mass={log_uniform: [0, 1]}", "positive ends"),
        ("test.payload={per_joint: [0, 1]}", "whole arm"),
        ("test.friction={uniform: [1, 2], factor: true}", "nominal value of 0"),
    ],
)
def test_a_bad_distribution_is_refused_by_its_cause(override, cause):
    with pytest.raises(InputError, match=cause):
        load_experiment(None, [override])


@pytest.mark.parametrize(("low", "high"), [(-1, 4), (-100, 100), (9, 12), (-30, -20), (0, 1e-3)])
def test_a_truncated_normal_is_exact_in_either_tail(low, high):
    levels = np.linspace(0, 1, 41)
    values = TruncatedNormal(mean=0, std=1, low=low, high=high).quantile(levels)
    assert values == pytest.approx(stats.truncnorm.ppf(levels, low, high), abs=1e-9)
