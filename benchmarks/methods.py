"""The randomization methods, with and without the context encoder, on the wide range.

All learn from scratch and draw no extra corners, so that only the method differs.
"""

import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
from measuring import SIM2ARM, print_table, run_process

from sim2arm import load_experiment, load_policy
from sim2arm.evaluation.episodes import draw_episodes
from sim2arm.evaluation.rollout import run_episodes
from sim2arm.evaluation.transfer import estimate

EPISODES, UPDATES = 2000, 6000
WIDE = load_experiment("wide_range").model_dump(mode="json")["randomization"]
METHODS = {"none": "None", "udr": "Uniform", "adr": "ADR", "bdr": "BDR"}


def measure(job):
    """Success in %, the mean return, and the mean return of the worst tenth of episodes."""
    method, encoder, seed = job
    settings = [f"method={method}", "corner_share=0", "gamma=0.96", "validate_every=2000"]
    settings += [f"{key}={UPDATES}" for key in ("updates", "decay_updates")]
    settings += [] if encoder else ["encoder=[]"]
    options = [word for setting in settings for word in ("--set", f"train.{setting}")]
    options += ["--set", f"randomization={json.dumps(WIDE)}"]
    with tempfile.TemporaryDirectory() as out:
        run_process([*SIM2ARM, "train", "from_scratch", "--seed", seed, "--out", out, *options])
        policy = load_policy(f"{out}/policy.npz")
    experiment = policy.experiment
    episodes = draw_episodes(experiment.reach, experiment.training_domain, EPISODES, 0)
    scores = run_episodes(policy, experiment, episodes, "batched")
    returns = np.sort(scores["return"])
    return 100 * scores["success"].mean(), returns.mean(), returns[: EPISODES // 10].mean()


def main(seeds):
    def rows(pool):
        cells = list(product(METHODS, (True, False)))
        results = pool.map(measure, [(*cell, seed) for cell in cells for seed in seeds])
        for method, encoder in cells:
            figures = (
                estimate(column, 0.95) for column in np.array([next(results) for _ in seeds]).T
            )
            texts = (f"{each.mean:.1f} ± {each.high - each.mean:.1f}" for each in figures)
            yield METHODS[method], "yes" if encoder else "no", *texts

    header = "Randomization", "Encoder", "Success, %", "Mean return", "Worst 10%"
    with ProcessPoolExecutor(2) as pool:
        print_table("Mean over seeds, with its 95% interval", header, rows(pool))
