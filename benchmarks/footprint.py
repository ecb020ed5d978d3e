"""Run a command, and print its wall time, and the CPU time and peak memory of all its processes.

python benchmarks/footprint.py sim2arm evaluate
"""

import os
import subprocess
import sys
import time
from pathlib import Path


def family_memory(root):
    """The resident MB of a process and its descendants; shared libraries count in each."""
    parents = {}
    pages = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(") ")[2].split()
        except OSError:
            continue
        parents[int(stat.parent.name)] = int(fields[1])
        pages[int(stat.parent.name)] = int(fields[21])
    family = [root]
    for pid in family:
        family += [child for child, parent in parents.items() if parent == pid]
    return sum(pages.get(pid, 0) for pid in family) * 4096 / 1e6


if __name__ == "__main__":
    start = time.perf_counter()
    child = subprocess.Popen(sys.argv[1:])
    peak = 0.0
    while child.poll() is None:
        peak = max(peak, family_memory(child.pid))
        time.sleep(0.2)
    wall = time.perf_counter() - start
    cpu = sum(os.times()[2:4])
    print(f"status {child.returncode}, {wall:.1f} s, {cpu:.1f} s of CPU, {peak:.0f} MB")
