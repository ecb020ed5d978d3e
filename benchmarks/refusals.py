"""Time each command from its start until it has refused a file of tests/test_limits.py."""

import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from test_limits import FILES, command_for, zipped

# Too slow to make for a test: each really unpacks to a gigabyte, and one claims not to.
LARGE = {
    "gigabyte.npz": lambda: zipped(zipfile.ZIP_DEFLATED, 10**9),
    "understated.npz": lambda: zipped(zipfile.ZIP_DEFLATED, 10**9, claimed=100),
    "values.yaml": lambda: "a: [" + "[]," * 21_000 + "]",
}


def main():
    with tempfile.TemporaryDirectory() as folder:
        for name, make in ({name: make for name, (make, _) in FILES.items()} | LARGE).items():
            command = [sys.executable, "-m", "sim2arm", *command_for(Path(folder, name), make())]
            began = time.monotonic()
            used = sum(os.times()[2:4])
            done = subprocess.run(command, cwd=folder, capture_output=True)
            wall = time.monotonic() - began
            used = sum(os.times()[2:4]) - used
            print(f"{name:18} {wall:.2f} s, {used:.2f} s of CPU, status {done.returncode}")


if __name__ == "__main__":
    main()
