"""Running jobs on a dask.distributed cluster. Jobs and runs travel as messages, never as files."""

import time
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError

from distributed import Client, KilledWorker

from sim2arm.errors import InputError, RunError
from sim2arm.learning.studies.local import Outcome, attempt
from sim2arm.learning.studies.plan import Job

_CONNECT_TIMEOUT = 10  # s
_POLL = 0.5  # s


def run_on_cluster(
    jobs: list[Job], address: str, on_progress: Callable[[float], None]
) -> Generator[Outcome, None, None]:
    """Yield jobs as they end. The scheduler gives a dead worker's jobs to the others."""
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a dask scheduler at {address}: {error}") from error
    with client:
        futures = dict(zip(client.map(attempt, jobs, pure=False), jobs, strict=True))
        while futures:
            time.sleep(_POLL)
            for future in [future for future in futures if future.done()]:
                try:
                    outcome = future.result()
                except KilledWorker:
                    outcome = "every worker that took it died"
                except CancelledError as error:
                    raise RunError(
                        f"the scheduler at {address} dropped the study: run it again to go on"
                    ) from error
                except Exception as error:  # such as a worker without sim2arm
                    outcome = f"{type(error).__name__}: {error}"
                yield futures.pop(future), outcome
            on_progress(0.0)
