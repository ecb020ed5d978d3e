"""A run on emulated motors in real time: goals, false faults, memory and latency.

python benchmarks/hil_run.py DRIVER [--goals 20] [--set KEY=VALUE ...]

Each goal gets the task's 4 s, so 150 goals are ten minutes. The emulator's true state judges
them. Latency runs from a state's publication to the motors' receipt of its answer.
"""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from hil_rig import DRIVERS, STEP, Rig


def megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024


def latencies(rig, motors):
    """In ms, for the commands that differ enough from the last to be told apart."""
    stamps = np.array([stamp for stamp, _ in rig.asked]) / 1e9 + time.monotonic() - time.time()
    asked = np.array([effort for _, effort in rig.asked])
    got = np.column_stack([motors["torque1"], motors["torque2"]])
    for k in np.flatnonzero(abs(np.diff(asked, axis=0)).max(axis=1) > 3 * STEP) + 1:
        first, last = np.searchsorted(motors["clock"], [stamps[k], stamps[k] + 0.1])
        matches = np.flatnonzero(abs(got[first:last] - asked[k]).max(axis=1) < STEP)
        if len(matches):
            yield 1000 * (motors["clock"][first + matches[0]] - stamps[k])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver", choices=DRIVERS)
    parser.add_argument("--goals", type=int, default=20)
    parser.add_argument("--policy", default="")
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Rig(folder, options.driver, *options.set, policy=options.policy) as rig,
    ):
        task = rig.policy.task
        ends = []
        memory = []
        faults = []
        goals = task.sample_goals(np.random.default_rng(0), options.goals)
        rig.start_nodes()
        rig.start_running()
        rig.asked.clear()
        for goal in goals:
            rig.send_goal(goal)
            rig.spin(task.steps * task.period)
            ends.append(time.monotonic())
            memory.append([megabytes(rig.hardware), megabytes(rig.policy_node)])
            if rig.faults:
                faults += rig.faults
                rig.start_running()
        rig.enable(False)
        motors = rig.motors()
    tips = task.tip(np.column_stack([motors["pos1"], motors["pos2"]]))
    held = 0
    for goal, end in zip(goals, ends, strict=True):
        rows = (motors["clock"] > end - task.settings.hold_time) & (motors["clock"] < end)
        held += np.linalg.norm(tips[rows] - goal, axis=1).max() <= task.tolerance
    median, high, worst = np.percentile(list(latencies(rig, motors)), [50, 99, 100])
    print(f"{options.driver}: {held} of {len(goals)} goals held; faults: {faults or 'none'}")
    print(f"latency: p50 {median:.2f} ms, p99 {high:.2f} ms, maximum {worst:.1f} ms")
    for name, sizes in zip(("hardware", "policy"), np.transpose(memory), strict=True):
        print(f"{name} node: {sizes[len(sizes) // 10]:.1f} MB early, {sizes[-1]:.1f} MB at the end")


if __name__ == "__main__":
    main()
