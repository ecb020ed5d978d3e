"""Time and memory of `sim2arm identify` on a long log at 500 Hz.

    python benchmarks/identify_speed.py [--minutes 60] [--bag]

A minute of the simulated vertical arm is repeated; it starts and ends at rest in one pose.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path[:0] = [str(Path(__file__).parents[1] / "tests")]


def write(path: Path, minutes: int) -> None:
    import numpy as np
    from generated_arms import record, save
    from identification.test_logs import StoragePlugin, write_bag

    from sim2arm.experiment import load_experiment

    experiment = load_experiment("vertical_arm", ["task.rate=500", "task.substeps=1"])
    truth = experiment.training_domain.sample(np.random.default_rng(0), 1)
    rows = np.tile(record(experiment, truth, 60.0)[0][:30_000], (minutes, 1))
    rows[:, 0] = np.arange(len(rows)) / 500
    if path.suffix:
        save(path, rows)
    else:
        write_bag(path, rows, StoragePlugin.MCAP, None)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--bag", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and reuse the log")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(
            arguments.keep or folder, f"{arguments.minutes}{'' if arguments.bag else '.csv'}"
        )
        if not log.exists():  # apart, or the command would inherit this process's peak memory
            writer = multiprocessing.Process(target=write, args=(log, arguments.minutes))
            writer.start()
            writer.join()
        began = time.perf_counter()
        command = [sys.executable, "-m", "sim2arm", "identify", "vertical_arm", log]
        usage = os.wait4(subprocess.Popen([*command, "--out", folder]).pid, 0)[2]
        print(
            f"{arguments.minutes} min: {time.perf_counter() - began:.1f} s, "
            f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB"
        )


if __name__ == "__main__":
    main()
