"""Whether a finished training holds for single arms: the verdict, and far more of its trials."""

import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
from measuring import SIM2ARM, print_table, run_process, train

from sim2arm import load_policy
from sim2arm.evaluation.rollouts.episodes import draw_episodes
from sim2arm.evaluation.verdict.any_goal import run_any_goal
from sim2arm.evaluation.verdict.runs import run_guarded

NAMES = "lab_arm", "vertical_arm", "pick_and_place"
CORNER_EPISODES = 100_000  # over all seeds
HIDDEN_ARMS = 200
HIDDEN_EPISODES = 100


def worst_hidden_arm(policy, seed):
    """The least success rate of arms inside the training ranges, half of them corners."""
    domain = policy.experiment.training_domain
    levels = np.random.default_rng([seed, 99]).random((HIDDEN_ARMS, domain.dimensions))
    levels[::2] = levels[::2].round()
    episodes = draw_episodes(policy.task, domain, HIDDEN_ARMS * HIDDEN_EPISODES, 1000 + seed)
    episodes["parameters"] = domain.quantile(levels).repeat(HIDDEN_EPISODES)
    success = run_guarded(policy, policy.experiment, episodes).scores["success"]
    return success.reshape(HIDDEN_ARMS, -1).mean(axis=1).min()


def measure(job):
    name, seed, corner_episodes = job
    with tempfile.TemporaryDirectory() as out:
        trained = train(out, name, seed)
        options = ["--out", out, "--workers", 1, "--set", "evaluate.analyses=[]"]
        run_process([*SIM2ARM, "evaluate", f"{out}/policy.npz", *options])
        report = json.loads(Path(out, "report.json").read_text())
        policy = load_policy(out)
    corners = run_any_goal(policy, policy.experiment, corner_episodes, 1000 + seed)
    figures = {
        "trained": trained.status == 0,
        "go": report["passed"] and not report["cautions"],
        "worst": report["worst_arm"]["success_rate"],
        "settling": report["distributions"]["training"]["median_settling_time"],
        "test_settling": report["distributions"]["test"]["median_settling_time"],
        "success": [each["success_rate"] for each in report["distributions"].values()],
        "jump": [each.get("largest_jump") for each in report["distributions"].values()],
        "limits": corners.limits_reached,
        "trips": corners.guard_trips,
        "hidden": worst_hidden_arm(policy, seed) if name == NAMES[0] else None,
    }
    print(name, seed, figures, report["reasons"], file=sys.stderr, flush=True)
    return figures


def row(name, runs):
    column = {key: [run[key] for run in runs] for key in runs[0]}
    return (
        f"`{name}`",
        f"{sum(column['trained'])}, {sum(column['go'])} of {len(runs)}",
        f"{min(column['worst']):.1%}",
        f"{min(column['settling']):.2f} to {max(column['settling']):.2f}",
        f"{sum(column['limits'])}, {sum(column['trips'])}",
        f"{min(column['hidden']):.0%}" if name == NAMES[0] else "",
    )


def main(seeds):
    header = "Experiment", "`train` passes, GO", "Worst arm", "Settling, s", "Limits, trips"
    with ProcessPoolExecutor(2) as pool:
        results = pool.map(measure, product(NAMES, seeds, [CORNER_EPISODES // len(seeds)]))
        rows = (row(name, [next(results) for _ in seeds]) for name in NAMES)
        print_table("The worst seed's figures", (*header, "Worst hidden arm"), rows)
