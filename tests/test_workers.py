import os
import time

import psutil
import pytest

from sim2arm.workers import WorkerDied, Workers


def test_a_worker_that_dies_or_raises_fails_only_its_own_job():
    with Workers(2) as pool:
        dies = pool.submit(os._exit, 77)
        raises = pool.submit(int, "seven")
        others = [pool.submit(abs, -number) for number in range(4)]
        assert [pool.result(job) for job in others] == [0, 1, 2, 3]
        with pytest.raises(WorkerDied) as death:
            pool.result(dies)
        assert death.value.status == 77
        with pytest.raises(ValueError, match="seven"):
            pool.result(raises)


def test_leaving_the_pool_ends_running_and_queued_jobs():
    with Workers(2) as pool:
        worker = pool.result(pool.submit(os.getpid))
        jobs = [pool.submit(time.sleep, 600) for _ in range(4)]
    assert all(job.done() for job in jobs)
    assert not psutil.pid_exists(worker)


def test_a_thread_that_a_job_leaves_running_holds_up_nothing(monkeypatch):
    monkeypatch.setattr("sim2arm.workers._TIME_TO_END", 0.1)
    thread = "import threading, time; threading.Thread(target=time.sleep, args=[600]).start()"
    with Workers(2) as pool:
        pool._is_isolated = True  # without starting the fork server, which the studies preload
        returns = pool.submit(exec, thread)
        exits = pool.submit(exec, f"{thread}; raise SystemExit")
        assert returns.result(60) is None
        assert isinstance(exits.exception(60), WorkerDied)
