"""`python -m sim2arm`."""

import sys

from sim2arm.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
