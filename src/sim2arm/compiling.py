"""Compiling with numba: a cache that cannot go stale, and plain functions shared with Python."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
_SHARED: set[Callable[..., Any]] = set()


def share(function: Function) -> Function:
    """Let compiled code call a plain function, which stays callable from Python."""
    if function not in _SHARED:
        _SHARED.add(function)
        register_jitable(error_model="numpy", forceinline=True, no_cfunc_wrapper=True)(function)
    return function


def compile_cached(function: Function, sources: Iterable[Path]) -> Function:
    """Compile `function` on its first call, and keep the machine code for later processes.

    `sources` are the files of all that it calls: numba notices changes to its own file only.
    """
    config: Any = numba.config
    default = config.CACHE_DIR
    folder = _cache_folder(default, frozenset(sources))
    config.CACHE_DIR = str(folder)
    # Where that folder cannot be written, numba keeps the code beside the source, under this name.
    function.__qualname__ += f"_{folder.name}"
    try:
        return cast(Function, numba.njit(cache=True, error_model="numpy", nogil=True)(function))
    finally:
        config.CACHE_DIR = default


class NotCachedError(Exception):
    """A function would have had to be compiled."""


class _Refusal(event.Listener):
    def on_start(self, _: event.Event) -> None:
        raise NotCachedError("nothing has compiled it on this computer yet")

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def only_cached() -> Iterator[None]:
    """Within this, a first call loads its machine code from the cache or raises NotCachedError."""
    with event.install_listener("numba:compile", _Refusal()):
        yield


@cache
def _cache_folder(root: str, sources: frozenset[Path]) -> Path:
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources)))
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(root or user_cache, "sim2arm", digest.hexdigest()[:16])
