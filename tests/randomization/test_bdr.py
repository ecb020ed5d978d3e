import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis
from scipy.special import softmax

from sim2arm.randomization.bdr import Balancer, BdrSettings


def contexts(seed, heavy_tailed=False):
    random = np.random.default_rng(seed)
    values = random.standard_t(2, (256, 4)) if heavy_tailed else random.normal(size=(256, 4))
    return values @ (np.eye(4) + 0.3) + 5


def test_the_literal_form_follows_the_papers_equations():
    balancer = Balancer(BdrSettings(beta=0.5, alpha=0.05, min_effective_share=0), 4)
    first, second = contexts(0), 2 * contexts(1)
    balancer.weights(first)
    mean = 0.05 * second.mean(axis=0) + 0.95 * first.mean(axis=0)
    precision = np.linalg.inv(0.05 * np.cov(second.T) + 0.95 * np.cov(first.T))
    share = softmax([mahalanobis(z, mean, precision) for z in second])
    assert balancer.weights(second) == pytest.approx(0.5 * 256 * share + 0.5, rel=2e-3)


def test_the_default_keeps_half_the_batch_where_the_literal_form_collapses():
    rare = contexts(0, heavy_tailed=True)
    literal, default = Balancer(BdrSettings(min_effective_share=0), 4), Balancer(BdrSettings(), 4)
    literal.weights(rare)
    weights = default.weights(rare)
    assert literal.effective_share < 0.05
    assert 0.5 <= default.effective_share < 0.9
    assert weights.mean() == pytest.approx(1)
    assert (np.argsort(weights) == np.argsort(default.rarity(rare))).all()


@pytest.mark.parametrize("context", [np.ones((8, 3)), np.arange(8.0)[:, None] * [1, 2, 3]])
def test_a_singular_covariance_gives_finite_weights(context):
    assert Balancer(BdrSettings(), 3).weights(context).mean() == pytest.approx(1)


def test_rarity_by_episode_finds_a_rare_domain_that_single_steps_hide():
    random = np.random.default_rng(0)
    by_step, by_episode = (Balancer(BdrSettings(rarity=r), 2) for r in ("step", "episode"))
    episode = np.arange(200)
    for _ in range(60):
        context = random.normal(size=(200, 2)) + (episode < 10)[:, None]
        weights = by_step.weights(context, episode), by_episode.weights(context, episode)
    assert weights[1][:10].mean() > 1.5 * weights[0][:10].mean()


@pytest.mark.parametrize("word", ["no", "off", "false"])
def test_a_removed_setting_that_is_switched_off_in_words_is_dropped(word):
    assert BdrSettings(balance_draws=word).model_dump() == BdrSettings().model_dump()
