"""Expanding xacro, in a process of its own: a macro or an expression may never end."""

import json
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

from sim2arm.arm.urdf_xml import MAX_URDF_BYTES, is_xacro, self_contained
from sim2arm.errors import InputError
from sim2arm.files import read_limited

MAX_SECONDS = 0.5  # of processor time, so that a busy machine refuses no more than an idle one


def import_urdf(path: Path, xacro_arguments: Iterable[str] = ()) -> str:
    """Return self-contained URDF. A xacro file is expanded with arguments like `name:=value`."""
    content = read_limited(path, "URDF", MAX_URDF_BYTES)
    if is_xacro(content) or path.suffix.lower() == ".xacro":
        content = _expand(path, xacro_arguments)
        if len(content) > MAX_URDF_BYTES:
            raise InputError(f"{path} expands to more than the limit of {MAX_URDF_BYTES:,} bytes")
    return self_contained(content)


def _expand(path: Path, arguments: Iterable[str]) -> bytes:
    """The URDF that `path` gives with arguments like `name:=value`. It evaluates expressions."""
    import_module("xacro")  # one clear error, and not the child's traceback
    mappings = {}
    for argument in arguments:
        name, separator, value = argument.partition("=")
        if not separator:
            raise InputError(f"--xacro-arg {argument}: write it as name:=value")
        mappings[name.removesuffix(":")] = value
    command = [sys.executable, "-m", __name__, str(path), json.dumps(mappings)]
    child = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if child.returncode == -signal.SIGPROF:
        raise InputError(
            f"xacro has not expanded {path} within the limit of {MAX_SECONDS:g} s. Look for a "
            "macro that calls itself, or expand it with `xacro` and give `init` the result"
        )
    if child.returncode:
        cause = child.stdout.decode(errors="replace") or f"it ended with status {child.returncode}"
        raise InputError(f"xacro cannot expand {path}: {cause}")
    return child.stdout


def _main(path: str, mappings: str) -> int:
    import xacro

    signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)  # its signal ends even one long operation
    try:
        with redirect_stdout(sys.stderr):
            status = 0
            text = xacro.process_file(path, mappings=json.loads(mappings)).toxml()
    except Exception as error:  # an expression in the file can raise anything
        status = 1
        text = f"{error!s:.500}\n  {_advice(error)}"
    signal.setitimer(signal.ITIMER_PROF, 0)
    sys.stdout.buffer.write(text.encode(errors="replace"))
    return status


def _advice(error: Exception) -> str:
    if "recursion" in str(error):
        return "A macro calls itself, or a file includes itself, without end."
    if isinstance(error, UnicodeError):
        return "Save it, and each file that it includes, as UTF-8."
    return (
        "Give its arguments with --xacro-arg name:=value. $(find ...) needs the package's "
        "workspace to be sourced."
    )


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
