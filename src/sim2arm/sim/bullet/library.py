"""PyBullet, imported without the line on its build time that it writes past `sys.stderr`."""

import os
from pathlib import Path

__all__ = ["pybullet"]

_stderr = os.dup(2)
try:
    with Path(os.devnull).open("wb") as _nowhere:
        os.dup2(_nowhere.fileno(), 2)
    import pybullet
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)
