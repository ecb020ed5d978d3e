"""The guard and the shipped policy on simulated arms and a simulated clock.

python benchmarks/guard_simulated.py [--arms 24]

It counts faults over goals that follow one another, and stops each arm at the top speed of a long
move to time its way to rest.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from sim2arm import load_policy
from sim2arm.hardware.safety.limits import Fault

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated_arm import Bench

GOALS = 10  # an arm
READINGS = {"streamed": ["hardware.emulator.rate=200"], "on request": []}


def measure(policy, seed, readings):
    """The faults, the first joint's speed at the stop in rad/s, and the time to rest in s."""
    dynamics = f"hardware.emulator.dynamics={('training', 'test')[seed % 2]}"
    bench = Bench(dynamics, f"hardware.emulator.seed={seed}", *READINGS[readings]).enable()
    faults = []
    speeds = [0.0]

    def go(goal, until=lambda: False):
        bench.run(2.5, lambda state: policy(state.position, state.velocity, goal), until)

    def past_the_peak():
        speeds.append(abs(bench.velocity[0]))
        return max(speeds) > 2 and speeds[-1] < 0.97 * max(speeds)

    policy.reset()
    for goal in [*policy.task.sample_goals(np.random.default_rng(seed), GOALS - 1), (0, -0.85, 0)]:
        go(goal)
        if bench.faulted:
            faults.append(bench.arm_controller.message)
            bench.enable()
            policy.reset()
    go((0, 0.85, 0), past_the_peak)
    bench.arm_controller.trip(Fault("benchmark"))
    moving = np.flatnonzero(abs(bench.run(2)[:, 2:]).max(axis=1) > 0.05)
    return faults, speeds[-1], moving[-1] * bench.arm_controller.limits.tick


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arms", type=int, default=24)
    arms = parser.parse_args().arms
    policy = load_policy()
    for readings in READINGS:
        results = [measure(policy, seed, readings) for seed in range(arms)]
        faults, speeds, rests = zip(*results, strict=True)
        faults = [each for some in faults for each in some]
        print(
            f"readings {readings}: faults in {arms * GOALS} goals: {faults or 'none'}; stopped at "
            f"{min(speeds):.1f} to {max(speeds):.1f} rad/s; at rest in {max(rests):.3f} s"
        )


if __name__ == "__main__":
    main()
