"""The default training against the tuned baselines, judged in PyBullet."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
from measuring import print_table, spread, train

from sim2arm import load_policy
from sim2arm.evaluation.rollouts.episodes import draw_episodes
from sim2arm.evaluation.rollouts.rollout import run_episodes
from sim2arm.tasks.gate import chatter

EPISODES = 1000
CONTROLLERS = {
    "PD": ["algorithm=pd"],
    "Computed torque": ["algorithm=computed_torque"],
    "Adaptive computed torque": ["algorithm=adaptive"],
    "TD3 with BDR (default)": [],
}
HEADER = (
    "Controller",
    "Failures, %",
    "Settling, s",
    "Final error, mm",
    "Chatter, N m",
    "Training, s",
)


def judged(policy, seed):
    """Scores on the training distribution. Every controller meets the same episodes."""
    experiment = policy.experiment
    episodes = draw_episodes(policy.task, experiment.training_domain, EPISODES, seed)
    return run_episodes(policy, experiment, episodes, "pybullet")


def measure(job):
    name, settings, seed = job
    with tempfile.TemporaryDirectory() as out:
        run = train(out, name, seed, settings)
        return run, judged(load_policy(out), seed)


def row(controller, runs, scores):
    return (
        controller,
        spread([100 * (1 - s["success"].mean()) for s in scores], 1),
        spread([np.median(s["settling_time"]) for s in scores], 2),
        spread([1000 * np.median(s["final_error"]) for s in scores], 1),
        spread([chatter(s).max() for s in scores], 3),
        spread([run.seconds for run in runs], 0),
    )


def main(seeds):
    for name in ("lab_arm", "wide_range"):
        with ProcessPoolExecutor(2) as pool:
            results = pool.map(measure, product([name], CONTROLLERS.values(), seeds))
            rows = (
                row(controller, *zip(*(next(results) for _ in seeds), strict=True))
                for controller in CONTROLLERS
            )
            print_table(f"`{name}`: median over seeds (least to greatest)", HEADER, rows)
