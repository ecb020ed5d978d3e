"""The default training against the tuned baselines, stage by stage, judged in PyBullet."""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
from measuring import SIM2ARM, print_table, run_process, spread

from sim2arm import load_policy
from sim2arm.evaluation.episodes import draw_episodes
from sim2arm.evaluation.rollout import run_chained, run_episodes
from sim2arm.evaluation.transfer import paired_episodes
from sim2arm.experiment import with_overrides
from sim2arm.sim.engines import make_simulator
from sim2arm.tasks.gate import chatter, judge

EPISODES = 1000
CONTROLLERS = {
    "PD": ["--set", "train.algorithm=pd"],
    "Computed torque": ["--set", "train.algorithm=computed_torque"],
    "Warm start alone": ["--set", "train.updates=0"],
    "Warm start, then TD3 with BDR (default)": [],
}


def measure(job):
    """Train one controller, and judge it on the training distribution, then on chained goals."""
    name, options, seed = job
    with tempfile.TemporaryDirectory() as out:
        run = run_process([*SIM2ARM, "train", name, "--seed", seed, "--out", out, *options])
        policy = load_policy(f"{out}/policy.npz")
    experiment, task = policy.experiment, policy.task
    episodes = draw_episodes(task, experiment.training_domain, EPISODES, seed)
    scores = run_episodes(policy, experiment, episodes, "pybullet")
    passed = None
    if not options and name == "lab_arm":
        shifted = draw_episodes(task, experiment.test_domain, EPISODES, seed)
        simulator = make_simulator(experiment, "pybullet", 20)
        others = [run_chained(policy, simulator, each, experiment) for each in (episodes, shifted)]
        demo = paired_episodes(with_overrides(experiment, ["evaluate.episodes=200"])).values()
        others += [run_episodes(policy, experiment, each, "pybullet") for each in demo]
        print(
            f"seed {seed}: successes", *(each["success"].sum() for each in others), file=sys.stderr
        )
        passed = all(judge(task, experiment.gate, each).passed for each in (scores, *others))
    return run, scores, passed


def main(seeds):
    header = "Controller", "Failures, %", "Settling, s", "Final error, mm", "Chatter, N m"
    header += "Training, s", "Peak MB"
    for name in ("lab_arm", "wide_range"):
        with ProcessPoolExecutor(2) as pool:
            results = list(pool.map(measure, product([name], CONTROLLERS.values(), seeds)))
        rows = []
        for index, controller in enumerate(CONTROLLERS):
            runs, scores, passed = zip(*results[index * len(seeds) :][: len(seeds)], strict=True)
            rows.append(
                (
                    controller,
                    spread([100 * (1 - s["success"].mean()) for s in scores], 1),
                    spread([np.median(s["settling_time"]) for s in scores], 2),
                    spread([1000 * np.median(s["final_error"]) for s in scores], 1),
                    spread([chatter(s).max() for s in scores], 3),
                    f"{max(run.seconds for run in runs):.0f}",
                    f"{max(run.megabytes for run in runs):.0f}",
                )
            )
        print_table(f"`{name}`: median over seeds (least to greatest)", header, rows)
        if name == "lab_arm":
            print(f"\n{sum(passed)} of {len(seeds)} default policies pass the gate on both")
            print("distributions, after a reset, on 50 goals in a row, and on the demo's episodes.")
