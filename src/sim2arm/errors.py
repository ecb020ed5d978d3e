"""The errors that reach users."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause, and the CLI exits with status 2."""


class RunError(RuntimeError):
    """A run could not finish. The message names the cause, and the CLI exits with status 1."""


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, with the nearest match and the valid names."""
    names = list(valid)
    nearest = get_close_matches(str(name)[:80], names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown {kind} {name!r:.80}.{hint} Valid: {', '.join(names) or 'none'}"
