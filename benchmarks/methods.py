"""The randomization methods on the wide range, judged by the worst arm, which is BDR's claim."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
from measuring import print_table, train

from sim2arm.evaluation.rollouts.episodes import draw_episodes
from sim2arm.evaluation.rollouts.rollout import run_episodes
from sim2arm.evaluation.transfer import estimate
from sim2arm.learning.checkpoint import load_checkpoint
from sim2arm.learning.training import Training

ARMS = 96  # corners of the ranges
EPISODES = 40  # moves that each of them makes
SHORT = ["updates=6000", "validate_every=6000"]
EVEN = ["corner_share=0"]
METHODS = {
    "Uniform": ["method=udr", *EVEN],
    "BDR, the paper's": EVEN,
    "BDR, encoder taught the true parameters": ["context_loss=0.1", *EVEN],
    "Uniform, 30% of the draws corners": ["method=udr"],
    "BDR, 30% of the draws corners (as shipped)": [],
}


def measure(job):
    """On the corners: the failures in %, and the mean settling in s of all arms and the worst."""
    settings, seed = job
    with tempfile.TemporaryDirectory() as out:
        train(out, "wide_range", seed, [*SHORT, *settings])
        # The last actor, whichever one the validation kept.
        checkpoint = load_checkpoint(Path(out, "checkpoint.npz"))
        policy = Training(checkpoint.experiment, Path(out), checkpoint).policy()
    task = policy.task
    domain = policy.experiment.training_domain
    corners = domain.quantile(np.random.default_rng(0).random((ARMS, domain.dimensions)).round())
    episodes = np.tile(draw_episodes(task, domain, EPISODES, 0), ARMS)
    episodes["parameters"] = corners.repeat(EPISODES)
    scores = run_episodes(policy, policy.experiment, episodes, "batched").reshape(ARMS, -1)
    failures = 100 * (1 - scores["success"].mean(axis=1))
    settling = np.minimum(scores["settling_time"], task.steps * task.period).mean(axis=1)
    return failures.mean(), failures.max(), settling.mean(), settling.max()


def main(seeds):
    def rows(pool):
        results = pool.map(measure, product(METHODS.values(), seeds))
        for method in METHODS:
            columns = np.array([next(results) for _ in seeds]).T
            figures = (estimate(column, 0.95) for column in columns)
            yield method, *(f"{each.mean:.2f} ± {each.high - each.mean:.2f}" for each in figures)

    header = "Method", "Failures, %", "Worst arm's", "Mean settling, s", "Worst arm's"
    with ProcessPoolExecutor(2) as pool:
        print_table("Mean over seeds, with its 95% interval", header, rows(pool))
