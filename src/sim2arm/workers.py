"""Running jobs on several cores. A job's result never depends on where it ran."""

import multiprocessing
import os
import pickle
import signal
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from multiprocessing import connection, resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from threading import Lock, Thread, get_ident
from typing import Any, NamedTuple

from sim2arm.errors import InputError, RunError

_MAX_WORKERS = 64
_DEFAULT_AT_MOST = 4  # each takes about 200 MB
_POLL = 0.1  # s
_TIME_TO_END = 3.0  # s, for a worker that has no more to do

_to_parent: Connection | None = None  # in a worker process
_next_report = 0.0  # s, on the monotonic clock


def worker_count(wanted: int | None) -> int:
    """`wanted` or, for 0 or None, one for each core that this process may use, up to a few."""
    if not 0 <= (wanted or 0) <= _MAX_WORKERS:
        raise InputError(f"workers must be from 1 to {_MAX_WORKERS}, not {wanted}")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return wanted or min(cores or 1, _DEFAULT_AT_MOST)


class WorkerDied(RunError):
    """A job's process ended with the exit `status`, and gave no result."""

    def __init__(self, status: int | None) -> None:
        super().__init__("a worker process died, perhaps for lack of memory: try fewer workers")
        self.status = status


class _Worker(NamedTuple):
    process: BaseProcess
    pipe: Connection


class Workers:
    """`count` processes, to use in `with`. One that dies fails only the job that it had.

    With a count of 1, a job runs in this process, when its result is asked for. With `isolated`,
    every job instead has a new process, forked from one that has imported the modules so named.
    """

    def __init__(
        self,
        count: int,
        on_wait: Callable[[], None] = lambda: None,
        isolated: list[str] | None = None,
    ) -> None:
        self._on_wait = on_wait
        self._is_isolated = isolated is not None
        # Never forked from this process: a ROS node has threads.
        self._context: Any = multiprocessing.get_context(
            "forkserver" if self._is_isolated else "spawn"
        )
        if isolated:
            self._context.set_forkserver_preload(isolated)
        # A thread waits on each process: ProcessPoolExecutor fails every job when one of them dies.
        self._threads = None
        if count > 1 or self._is_isolated:
            resource_tracker.ensure_running()  # starting it unblocks SIGINT in the calling thread
            self._threads = ThreadPoolExecutor(count, initializer=_leave_ctrl_c_to_the_main_thread)
        self._workers: dict[int, _Worker] = {}  # by thread
        self._progress: dict[int, float] = {}
        self._lock = Lock()  # for starting, killing and reaping processes
        self._is_closed = False
        self._deferred: dict[Future[Any], Callable[[], Any]] = {}

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        if not self._threads:
            return
        with self._lock:
            self._is_closed = True
            for worker in self._workers.values():
                worker.process.kill()  # after Ctrl-C, a job may have many seconds to go
        self._threads.shutdown(cancel_futures=True)
        for thread in list(self._workers):
            self._retire(thread)

    @property
    def progress(self) -> float:
        """The sum of what the running jobs last gave to `report_progress`."""
        return sum(self._progress.copy().values())

    def submit(self, job: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Queue `job(*arguments)`."""
        if self._threads:
            return self._threads.submit(self._call, job, arguments)
        future: Future[Any] = Future()
        self._deferred[future] = lambda: job(*arguments)
        return future

    def result(self, future: Future[Any]) -> Any:
        """Wait for a job, calling `on_wait` meanwhile."""
        return next(self.as_completed([future])).result()

    def as_completed(self, futures: Iterable[Future[Any]]) -> Iterator[Future[Any]]:
        """Yield jobs as they end, calling `on_wait` meanwhile."""
        pending = list(futures)
        while pending:
            if pending[0] in self._deferred:
                pending[0].set_result(self._deferred.pop(pending[0])())
            done = wait(pending, _POLL, FIRST_COMPLETED).done
            self._on_wait()
            yield from (future for future in pending if future in done)
            pending = [future for future in pending if future not in done]

    def _call(self, job: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        """Run a job in this thread's process."""
        thread = get_ident()
        pipe = (self._workers.get(thread) or self._start(thread)).pipe
        try:
            pipe.send((job, arguments))
            while isinstance(message := pipe.recv(), float):
                self._progress[thread] = message
        except (EOFError, OSError):
            raise WorkerDied(self._retire(thread)) from None
        finally:
            self._progress.pop(thread, None)
        if self._is_isolated:
            self._retire(thread)
        outcome, remote_traceback = message
        if remote_traceback:
            raise outcome from RuntimeError(f"in a worker process:\n{remote_traceback}")
        return outcome

    def _start(self, thread: int) -> _Worker:
        with self._lock:
            if self._is_closed:
                raise CancelledError
            pipe, childs_end = self._context.Pipe()
            process = self._context.Process(target=_serve, args=(childs_end,))
            with childs_end:
                process.start()
            self._workers[thread] = _Worker(process, pipe)
            return self._workers[thread]

    def _retire(self, thread: int) -> int | None:
        """Have a thread's process end, and return its exit status."""
        process, pipe = self._workers[thread]
        pipe.close()
        has_ended = connection.wait([process.sentinel], _TIME_TO_END)
        with self._lock:
            if not has_ended:  # it waits for a thread that a user's code has left running
                process.kill()
            process.join()
            del self._workers[thread]
        return process.exitcode


def report_progress(share: float) -> None:
    """In a job: tell `Workers.progress` how much of it is done. Elsewhere this does nothing."""
    global _next_report
    if _to_parent and time.monotonic() >= _next_report:
        _next_report = time.monotonic() + _POLL
        _to_parent.send(float(share))


def _leave_ctrl_c_to_the_main_thread() -> None:
    """A process inherits the mask of the thread that starts it, so it is deaf from the start."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def _serve(pipe: Connection) -> None:
    """A worker process: answer each job with its result, or its exception and traceback."""
    global _to_parent
    _to_parent = pipe
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # another library may have started the fork server
    Thread(target=_end_with_parent, daemon=True).start()
    while True:
        try:
            request = pipe.recv_bytes()
        except (EOFError, OSError):
            return
        try:
            job, arguments = pickle.loads(request)
            pipe.send((job(*arguments), ""))
        except Exception as error:
            pipe.send((error, traceback.format_exc()))
        except BaseException:  # such as sys.exit, which another thread can hold up for ever
            pipe.close()
            raise


def _end_with_parent() -> None:
    """However that ends, and whatever job is running."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
