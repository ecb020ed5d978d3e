"""How often, and how soon, the drift fault stops simulated arms.

python benchmarks/drift.py [--arms 12] [--moves 10] [--first-seed 0]
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from drifting_arms import ADMITTED, CHANGED, drive_case


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arms", type=int, default=12)
    parser.add_argument("--moves", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.arms)
    for case in ADMITTED | CHANGED:
        results = [drive_case(case, seed, arguments.moves) for seed in seeds]
        started = [(run, moves) for run, moves in results if moves is not None]
        drifted = sorted(moves for run, moves in started if run.has_drifted)
        others = [
            run.arm_controller.message for run, _ in started if run.faulted and not run.has_drifted
        ]
        print(
            f"{case}: {len(started)} arms started and made {sum(n for _, n in started)} moves; "
            f"{len(drifted)} drift faults, in moves {drifted}; other faults: {others}",
            flush=True,
        )


if __name__ == "__main__":
    main()
