"""`init`, `train` and `evaluate`, untouched, on generated arms or on a URDF of yours.

    python benchmarks/init_to_gate.py --arms 30 --until-gate --engine batched
    python benchmarks/init_to_gate.py -- arm.urdf --torque-limit 2 2

With `--engine batched` the gate is applied in the fast simulator, in place of `evaluate`.
"""

import argparse
import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from generated_arms import generated_urdf

from sim2arm import load_policy
from sim2arm.cli.main import main as sim2arm
from sim2arm.evaluation.rollouts.rollout import run_episodes
from sim2arm.evaluation.transfer import paired_episodes
from sim2arm.tasks.gate import judge


def passes(init: list[str], out: str, arguments: argparse.Namespace) -> bool:
    if sim2arm(["init", *init, "--out", out]):
        return False
    stop = ["--until-gate"] * arguments.until_gate
    sim2arm(["train", f"{out}/experiment.yaml", *stop, "--out", out])
    if arguments.engine == "pybullet":
        return sim2arm(["evaluate", f"{out}/policy.npz", "--out", out]) == 0
    policy = load_policy(f"{out}/policy.npz")
    experiment = policy.experiment
    passed = True
    for name, episodes in paired_episodes(experiment).items():
        scores = run_episodes(policy, experiment, episodes, "batched")
        verdict = judge(experiment.loaded_task, experiment.gate, scores)
        print(f"{name} {verdict.successes}/{verdict.episodes}", *verdict.reasons)
        passed &= verdict.passed
    return passed


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("init", nargs="*", help="a URDF and init's options, after --")
    parser.add_argument("--arms", type=int, default=30)
    parser.add_argument("--first", type=int, default=100)
    parser.add_argument("--until-gate", action="store_true")
    parser.add_argument("--engine", choices=("pybullet", "batched"), default="pybullet")
    arguments = parser.parse_args()
    results = []
    for seed in range(arguments.first, arguments.first + (1 if arguments.init else arguments.arms)):
        with tempfile.TemporaryDirectory() as out:
            Path(out, "given.urdf").write_text(generated_urdf(seed))
            began = time.perf_counter()
            cpu = time.process_time()
            text = io.StringIO()
            with contextlib.redirect_stdout(text):
                results.append(passes(arguments.init or [f"{out}/given.urdf"], out, arguments))
        lines = [line.strip() for line in text.getvalue().splitlines()]
        figures = [line[:120] for line in lines if line.startswith(("training", "test"))]
        print(
            f"{(arguments.init or [seed])[0]}: {'passed' if results[-1] else 'FAILED'} in "
            f"{time.perf_counter() - began:.0f} s ({time.process_time() - cpu:.0f} s of CPU); "
            + "; ".join(lines[:1] + figures),
            flush=True,
        )
    print(f"{sum(results)} of {len(results)} passed")


if __name__ == "__main__":
    main()
