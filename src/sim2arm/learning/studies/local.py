"""Running jobs on this computer, each in a process of its own, so that a crash loses only one."""

from collections.abc import Callable, Generator

from sim2arm.learning.studies.plan import Job
from sim2arm.learning.studies.run_file import Run
from sim2arm.workers import WorkerDied, Workers, report_progress

Outcome = tuple[Job, Run | str]
"""A job, and its run or why there is none."""


def attempt(job: Job) -> Run | str:
    """The job's run, or what went wrong."""
    from sim2arm.learning.studies.run import run_job  # only workers need torch

    try:
        return run_job(job, report_progress)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def run_locally(
    jobs: list[Job], workers: int, on_progress: Callable[[float], None]
) -> Generator[Outcome, None, None]:
    """Yield jobs as they end. `on_progress` gets how many runs' worth the unfinished have done."""
    pool: Workers = Workers(
        workers, lambda: on_progress(pool.progress), isolated=["sim2arm.learning.studies.run"]
    )
    with pool:
        futures = {pool.submit(attempt, job): job for job in jobs}
        for future in pool.as_completed(futures):
            try:
                outcome = future.result()
            except WorkerDied as death:
                outcome = f"its process died with status {death.status}"
            yield futures[future], outcome
