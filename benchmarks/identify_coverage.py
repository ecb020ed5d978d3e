"""Record and identify simulated arms with hidden parameters: do the ranges hold the truth?

    python benchmarks/identify_coverage.py [--arms 50] [--first 0] [--engine pybullet]

Each arm is generated, given the experiment that `init` writes, and drawn from its ranges.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from generated_arms import coverage, generated_experiment, record, save

from sim2arm.identification.identify import identify
from sim2arm.identification.reading import read_log


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--arms", type=int, default=50)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--duration", type=float, default=60.0)
    parser.add_argument("--engine", default="pybullet")
    arguments = parser.parse_args()
    results = defaultdict(list)
    refused = 0
    limited = 0
    for seed in range(arguments.first, arguments.first + arguments.arms):
        experiment = generated_experiment(seed)
        truth = experiment.training_domain.sample(np.random.default_rng(seed), 1)[0]
        rows, hit = record(experiment, truth, arguments.duration, seed, arguments.engine)
        with tempfile.TemporaryDirectory() as folder:
            log = read_log(save(Path(folder, "log.csv"), rows), experiment.nominal_arm)
        result = identify(experiment, [log])
        limited += hit
        if result.problems:
            refused += 1
            print(seed, result.problems)
            continue
        found = coverage(experiment, result, truth)
        for name, each in found.items():
            results[name].append(each)
            results["all"].append(each)
        missed = [name for name, (inside, _) in found.items() if not inside]
        wide = [f"{name} {width:.2f}" for name, (_, width) in found.items() if width > 1 / 3]
        print(seed, f"{experiment.task.rate:g} Hz", "missed:", missed, "wide:", wide, flush=True)
    print(f"{refused} fits failed their checks; {limited} recordings met a limit")
    print(f"{'':18} cases  covered  width / default: median, 90%")
    for name, pairs in sorted(results.items()):
        inside, width = np.transpose(pairs)
        low, high = np.quantile(width, [0.5, 0.9])
        print(f"{name:18} {len(pairs):5}  {inside.mean():7.0%}  {low:.2f}, {high:.2f}")


if __name__ == "__main__":
    main()
