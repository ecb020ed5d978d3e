import numpy as np
import pytest
from scipy.stats import binomtest

from sim2arm import load_experiment
from sim2arm.tasks.gate import judge, wilson_interval
from sim2arm.tasks.scoring import SCORE_DTYPE, Trace, score

EXPERIMENT = load_experiment()


def score_one(distance=0.005, torque=0.0, limit_at=None):
    limits = np.zeros((200, 1), bool)
    if limit_at is not None:
        limits[limit_at] = True
    distances = np.broadcast_to(distance, 200)[:, None]
    return score(
        EXPERIMENT.loaded_task, Trace(distances, np.broadcast_to(torque, (200, 2))[:, None], limits)
    )[0]


def test_the_return_is_the_labs():
    assert score_one(0.1, [3.0, 4.0])["return"] == pytest.approx(-200 * (0.01 + 0.025))


@pytest.mark.parametrize(("step", "success"), [(174, True), (175, False), (199, False)])
def test_success_needs_the_whole_last_half_second(step, success):
    distance = np.full(200, 0.0099)
    distance[step] = 0.0101
    scored = score_one(distance)
    assert scored["success"] == success
    assert scored["settling_time"] == pytest.approx(3.52 if success else np.inf)


def test_a_limit_or_a_nan_anywhere_fails_the_episode():
    assert not score_one(limit_at=3)["success"]
    diverged = score_one(np.where(np.arange(200) == 3, np.nan, 0.005))
    assert not diverged["success"]
    assert np.isfinite(diverged["return"])


def test_chatter_is_the_rms_change_while_holding():
    torque = np.outer((-1.0) ** np.arange(200), [0.1, 0.0])
    torque[:170] *= 20
    assert score_one(torque=torque)["chatter"] == pytest.approx([0.2, 0.0])


@pytest.mark.parametrize(("successes", "trials"), [(0, 10), (7, 10), (197, 200), (1000, 1000)])
def test_wilson_interval_matches_scipy(successes, trials):
    expected = binomtest(successes, trials).proportion_ci(0.95, method="wilson")
    assert wilson_interval(successes, trials, 0.95) == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize(
    ("successes", "episodes", "chatter", "passed"),
    [
        (197, 200, 0.25, True),
        (196, 200, 0.0, False),
        (964, 1000, 0.0, True),
        (963, 1000, 0.0, False),
        (200, 200, 0.26, False),
    ],
)
def test_the_gate(successes, episodes, chatter, passed):
    scores = np.zeros(episodes, SCORE_DTYPE)
    scores["success"][:successes] = True
    scores["chatter"][:, 1] = chatter
    assert judge(EXPERIMENT.loaded_task, EXPERIMENT.gate, scores).passed == passed
