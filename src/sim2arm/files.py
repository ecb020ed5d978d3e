"""Reading users' files within a size limit, and writing without ever leaving half a file."""

import os
from collections.abc import Iterable
from itertools import chain, count
from pathlib import Path

from sim2arm.errors import InputError

SHARE = Path(__file__).parent / "share"
"""The shipped `urdf`, `config` and `policies` folders."""
RECORDING = "recording.csv"
"""The log in the folder of a run on an arm."""


def read_limited(path: Path, kind: str, max_bytes: int) -> bytes:
    """Return the bytes of the `kind` of file at `path`, refusing more than `max_bytes`."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read the {kind} {path}: {error.strerror}") from error
    if len(content) > max_bytes:
        raise InputError(f"the {kind} {path} is over the limit of {max_bytes:,} bytes")
    return content


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path` with `content`; a crash leaves either the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def unused(path: Path) -> Path:
    """The first of PATH, PATH-2, PATH-3, ... that does not exist."""
    numbered = (path.with_name(f"{path.name}-{number}") for number in count(2))
    return next(each for each in chain([path], numbered) if not each.exists())


def claim_output(
    out: Path | None, name: str, files: Iterable[str], overwrite: bool = False
) -> Path:
    """Return a folder in which `files` can be written without losing an earlier run.

    Without `out` it is the first of runs/NAME, runs/NAME-2, ... that does not exist.
    """
    if out is None:
        out = Path("runs", name) if overwrite else unused(Path("runs", name))
    present = [file for file in files if (out / file).exists()]
    if present and not overwrite:
        raise InputError(
            f"{out} already holds {', '.join(present)}: choose another folder, or pass --overwrite"
        )
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create the output folder {out}: {error.strerror}") from error
    if not os.access(out, os.W_OK):
        raise InputError(f"the output folder {out} is not writable")
    return out
