"""Running jobs on this computer, each in a process of its own, so that a crash loses only one."""

import multiprocessing
import signal
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from sim2arm.evaluation.workers import follow_parent
from sim2arm.learning.studies.plan import Job
from sim2arm.learning.studies.run_file import Run

Outcome = tuple[Job, Run | str]
"""A job, and its run or why there is none."""
POLL = 0.5  # s


def attempt(job: Job, on_progress: Callable[[float], None] = lambda share: None) -> Run | str:
    """The job's run, or what went wrong."""
    from sim2arm.learning.studies.run import run_job  # only workers need torch

    try:
        return run_job(job, on_progress)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def run_locally(
    jobs: list[Job], workers: int, on_progress: Callable[[float], None]
) -> Iterator[Outcome]:
    """Yield jobs as they end. `on_progress` gets how many runs' worth the unfinished have done."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["sim2arm.learning.studies.run"])
    waiting = jobs[::-1]
    running: dict[Any, tuple[Job, BaseProcess]] = {}
    shares: dict[Any, float] = {}
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                job = waiting.pop()
                (pipe, childs_end) = context.Pipe(duplex=False)
                process: BaseProcess = context.Process(target=_work, args=(job, childs_end))
                process.start()
                childs_end.close()
                running[pipe] = job, process
            ready: list[Any] = wait(list(running), POLL)
            for pipe in ready:
                job, process = running[pipe]
                try:
                    message = pipe.recv()
                except (EOFError, OSError):
                    process.join()
                    message = f"its process died with status {process.exitcode}"
                if isinstance(message, float):
                    shares[pipe] = message
                    continue
                process.join()
                del running[pipe]
                shares.pop(pipe, None)
                pipe.close()
                yield job, message
            on_progress(sum(shares.values()))
    finally:
        for _, process in running.values():
            process.kill()
            process.join()


def _work(job: Job, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    follow_parent()
    due = 0.0

    def report(share: float) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + POLL
            pipe.send(share)

    pipe.send(attempt(job, report))
