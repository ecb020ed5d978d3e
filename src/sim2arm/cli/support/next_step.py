"""Each command ends by naming the next one, ready to paste."""

import shlex
from collections.abc import Iterable

from sim2arm.plugins import import_options


def command_line(*words: object) -> str:
    """The sim2arm command with these arguments, quoted for a shell."""
    return shlex.join(["sim2arm", *map(str, words), *import_options()])


def print_next(*words: object) -> None:
    """Say that the command with these arguments comes next."""
    print(f"Next: {command_line(*words)}", flush=True)


def as_options(overrides: Iterable[str]) -> list[str]:
    """The `--set` options that repeat `overrides`."""
    return [word for override in overrides for word in ("--set", override)]
