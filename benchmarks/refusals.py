"""Time each command from its start until it has refused a file of tests/test_limits.py."""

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
            done = subprocess.run(command, cwd=folder, capture_output=True)
            print(f"{name:18} {time.monotonic() - began:.2f} s, status {done.returncode}")


if __name__ == "__main__":
    main()
