"""Running an evaluation's jobs on several cores. A job's result never depends on where it ran."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from threading import Thread
from typing import Any

from sim2arm.errors import InputError, RunError

_MAX_WORKERS = 64
_DEFAULT_AT_MOST = 4  # each takes about 200 MB
_POLL = 0.1  # s


def worker_count(wanted: int | None) -> int:
    """`wanted` or, for 0 or None, one for each core that this process may use, up to a few."""
    if not 0 <= (wanted or 0) <= _MAX_WORKERS:
        raise InputError(f"workers must be from 1 to {_MAX_WORKERS}, not {wanted}")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return wanted or min(cores or 1, _DEFAULT_AT_MOST)


class Workers:
    """`count` processes, to use in `with`. With a count of 1, a job runs here, when it is due."""

    def __init__(self, count: int, on_wait: Callable[[], None] = lambda: None) -> None:
        self._on_wait = on_wait
        self._others = set(multiprocessing.active_children())
        # Not forked: a ROS node has threads.
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(count, context, follow_parent) if count > 1 else None
        self._deferred: dict[Future[Any], Callable[[], Any]] = {}

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            for child in set(multiprocessing.active_children()) - self._others:
                child.kill()  # after Ctrl-C, a job may have many seconds to go
            self._pool.shutdown()

    def submit(self, job: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Queue `job(*arguments)`."""
        if self._pool:
            # A worker that starts here inherits the mask, and so leaves Ctrl-C to this process.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                return self._pool.submit(job, *arguments)
            except BrokenProcessPool as error:
                raise _died() from error
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        future: Future[Any] = Future()
        self._deferred[future] = lambda: job(*arguments)
        return future

    def result(self, future: Future[Any]) -> Any:
        """Wait for a job, calling `on_wait` meanwhile."""
        if future in self._deferred:
            future.set_result(self._deferred.pop(future)())
        while not wait([future], _POLL).done:
            self._on_wait()
        self._on_wait()
        try:
            return future.result()
        except BrokenProcessPool as error:
            raise _died() from error


def _died() -> RunError:
    return RunError("a worker process died, perhaps for lack of memory: try fewer workers")


def follow_parent() -> None:
    """Make this worker process end with its parent, however that ends."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    Thread(target=watch, daemon=True).start()
