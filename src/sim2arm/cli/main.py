"""The entry point: parse, dispatch, and turn errors into messages and exit statuses."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from keyword import iskeyword

from sim2arm.cli.support.options import add_import
from sim2arm.errors import InputError, RunError
from sim2arm.extras import how_to_get
from sim2arm.folder_lock import running_command
from sim2arm.plugins import request_files

# Each is a module here with a docstring, `add_arguments(parser)` and `run(arguments) -> status`.
COMMANDS = (
    "demo",
    "init",
    "emulate",
    "preflight",
    "record",
    "identify",
    "train",
    "import",
    "evaluate",
    "deploy",
    "replay",
    "up",
    "send",
    "export",
    "compare",
    "doctor",
)
_WITHOUT_IMPORT = ("compare", "demo", "send")  # `compare` has its own, which reaches a cluster
FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130


def build_parser() -> argparse.ArgumentParser:
    """The parser of every subcommand."""
    parser = argparse.ArgumentParser(
        prog="sim2arm",
        description="From the URDF of a torque-controlled 2-DOF arm to a learned controller.",
        epilog="Exit status: 0 done or passed, 1 the gate or a check failed, 2 bad input.",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"sim2arm.cli.{name}{'_' * iskeyword(name)}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        if name not in _WITHOUT_IMPORT:
            add_import(command)
        command.set_defaults(run=module.run, imports=[])
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand, and return its exit status."""
    arguments = build_parser().parse_args(argv)
    # The matrices are small: a thread for each core only adds start-up time and contention.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    try:
        if arguments.imports:
            request_files(arguments.imports)
        with running_command():
            return int(arguments.run(arguments))
    except InputError as error:
        return _fail(error, BAD_INPUT)
    except (RunError, OSError) as error:
        return _fail(error, FAILED)
    except ModuleNotFoundError as error:
        return _fail(f"this command needs {how_to_get(error)}", BAD_INPUT)
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)


def _fail(cause: object, status: int) -> int:
    print(f"sim2arm: {cause}", file=sys.stderr)
    return status
