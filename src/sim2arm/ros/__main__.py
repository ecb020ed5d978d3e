"""`python -m sim2arm.ros EXECUTABLE ...`: a node, or in one line the library that it lacks."""

import runpy
import signal
import sys

from sim2arm.extras import how_to_get
from sim2arm.ros.launch.graph import BAD_INPUT

if __name__ == "__main__":
    executable = sys.argv.pop(1)
    try:
        runpy.run_module(f"sim2arm.ros.nodes.{executable}", run_name="__main__", alter_sys=True)
    except ModuleNotFoundError as error:
        print(f"{executable}, on {sys.executable}, needs {how_to_get(error)}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:  # during the imports, before the node has its own handler
        sys.exit(128 + signal.SIGINT)
