"""The ROS 2 nodes, and the graphs that they make up (docs/ros.md)."""

import os

# Here, because it must come before numpy: a thread for each core only adds latency to a node.
for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(_variable, "1")
