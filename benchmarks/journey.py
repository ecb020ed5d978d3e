"""Time the commands of docs/tutorial.md, from a URDF to goals on emulated CAN motors."""

import argparse
import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from tutorial import ROOT, attempts, second_terminal, tutorial_commands


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--urdf", type=Path, default=ROOT / "urdf/lab_arm.urdf")
    parser.add_argument("--mass", default="1.4", help="of the emulated arm, times the URDF's")
    parser.add_argument("--reversed", default="elbow", metavar="JOINT")
    parser.add_argument("--answer", default="1", help="to preflight: 2 if JOINT is the first")
    parser.add_argument("--out", type=Path, help="default: a temporary folder")
    arguments, for_init = parser.parse_known_args()
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    commands = tutorial_commands()
    commands["init"][1:2] = [str(arguments.urdf.resolve()), *for_init]
    for option in ("mass", "reversed"):
        words = commands["emulate"]
        words[words.index(f"--{option}") + 1] = getattr(arguments, option)

    with ExitStack() as stack:
        folder = arguments.out or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        began = time.monotonic()
        count = 0
        for name, words in commands.items():
            started = time.monotonic()
            if name == "emulate":
                results = [(0, stack.enter_context(second_terminal(words, folder)))]
            else:
                results = attempts(words, folder, arguments.answer)
            status = results[-1][0]
            output = "".join(said for _, said in results)
            count += len(results)
            took = time.monotonic() - started
            load = os.getloadavg()[0]
            print(f"{output}== {name}: {took:.1f} s, status {status}, load {load:.1f}", flush=True)
            if status:
                return status
        report = json.loads((folder / "runs/deploy/report.json").read_text())
        print(
            f"{count} commands in {time.monotonic() - began:.0f} s: {report['successes']} "
            f"of {len(report['goals'])} goals, {report['predicted']['success_rate']:.1%} predicted"
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
