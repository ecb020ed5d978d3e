"""An evaluation from start to report. Who runs the gate's episodes is the caller's choice."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sim2arm.control.baselines import BASELINES
from sim2arm.control.policy import Policy
from sim2arm.evaluation.analyses.causes import failure_causes, gap_causes
from sim2arm.evaluation.analyses.comparison import COMPARED_EPISODES, compare, figures
from sim2arm.evaluation.analyses.coverage import check_coverage, real_arm
from sim2arm.evaluation.analyses.grid import survey_grid
from sim2arm.evaluation.analyses.sweeps import sweep_parameters
from sim2arm.evaluation.report.advice import advise
from sim2arm.evaluation.report.clips import film, worst_of
from sim2arm.evaluation.report.files import Evaluation, write_report
from sim2arm.evaluation.rollouts.rollout import BATCH, trace_episodes
from sim2arm.evaluation.transfer import PLOTTED_EPISODES, Outcome, Transfer, assess, paired_episodes
from sim2arm.evaluation.verdict.arms import ArmSpace
from sim2arm.evaluation.verdict.evidence import (
    Evidence,
    search_effort,
    try_limits,
    worst_arm_episodes,
)
from sim2arm.evaluation.verdict.runs import Runs, examine, joined, run_guarded
from sim2arm.evaluation.verdict.sections import worst_case
from sim2arm.evaluation.verdict.worst_arm import episodes_on, find_worst_arm
from sim2arm.experiment import Experiment
from sim2arm.hardware.safety.limits import SafetyLimits
from sim2arm.tasks.scoring import Trace
from sim2arm.workers import Workers

Runner = Callable[[np.ndarray], Iterator[Trace]]
"""Runs episode records in PyBullet, and yields their traces in order, some at a time."""

_JOB_EPISODES = 2 * BATCH["pybullet"]
_JOB_WEIGHT = 300  # an analysis takes about as long as this many PyBullet episodes
_SEARCHES = 2  # the verdict's
_FEW_EPISODES = 100  # with no analyses, these take less time than workers need to start


def evaluate(
    policy: Policy,
    experiment: Experiment,
    run: Runner | None,
    via: str,
    out: Path,
    on_progress: Callable[[float], None] = lambda share: None,
    workers: int = 1,
    others: Mapping[str, Policy] | None = None,
    identified: Experiment | None = None,
) -> Evaluation:
    """Reach the verdict, measure the transfer gap, look into it, and write the report to `out`.

    Without `run`, the workers run the two distributions too; `via` says how those ran. `others` are
    compared with the policy. `identified` describes the real arm, for the coverage check.
    """
    limits = SafetyLimits(experiment)  # bad settings are named now, and not after the episodes
    ArmSpace(experiment)
    policy = policy.confined_to(experiment)
    pairs = paired_episodes(experiment)
    settings = experiment.evaluate
    analyses = _analyses(policy, experiment, identified)
    rivals: dict[str, Policy | str] = {
        name: other.confined_to(experiment) for name, other in (others or {}).items()
    }
    if "baselines" in settings.analyses:
        rivals |= {kind: kind for kind in BASELINES}
    submitted: list[Future[Any]] = []
    job_count = _SEARCHES + len(analyses) + len(rivals) + ("sweeps" in settings.analyses)
    done = 0
    total = 2 * settings.episodes + worst_arm_episodes(experiment) + _JOB_WEIGHT * job_count

    def progress(episodes: int = 0) -> None:
        nonlocal done
        done += episodes
        on_progress((done + _JOB_WEIGHT * sum(job.done() for job in submitted)) / total)

    def submit(job: Callable[..., Any], *arguments: Any) -> Future[Any]:
        submitted.append(pool.submit(job, *arguments))
        return submitted[-1]

    is_small = job_count == _SEARCHES and settings.episodes <= _FEW_EPISODES
    with Workers(1 if is_small else workers, progress) as pool:
        # The searches first, because more work waits for them.
        effort = search_effort(experiment)
        arm_search = submit(find_worst_arm, policy, experiment, settings.seed, effort)
        limit_trial = submit(try_limits, policy, experiment)
        # Then the longest, so that no worker is left alone with one at the end.
        comparisons = {name: submit(compare, rivals[name], experiment) for name in rivals}
        arm, arms_tried = pool.result(arm_search)
        jobs = {}
        if "sweeps" in settings.analyses:
            jobs["sweeps"] = submit(sweep_parameters, policy, experiment, arm)
        jobs |= {name: submit(job) for name, job in analyses.items()}
        run = run or partial(_run_on_workers, pool, policy, experiment)
        traces = {name: run(episodes) for name, episodes in pairs.items()}
        on_arm = episodes_on(experiment, arm, worst_arm_episodes(experiment), settings.seed)
        arm_jobs = [
            pool.submit(run_guarded, policy, experiment, part, "pybullet")
            for part in _in_jobs(on_arm)
        ]
        collected = {n: _collect(limits, pairs[n], traces[n], progress) for n in pairs}
        outcomes = {name: outcome for name, (outcome, _) in collected.items()}
        transfer = assess(experiment, outcomes)
        arm_runs = []
        for job in arm_jobs:
            arm_runs.append(pool.result(job))
            progress(len(arm_runs[-1]))
        evidence = Evidence(
            experiment=experiment,
            distributions={name: runs for name, (_, runs) in collected.items()},
            worst_arm=joined(arm_runs),
            arm_search_episodes=arms_tried,
            limit_trial=pool.result(limit_trial),
        )
        worst = pool.submit(worst_case, policy, experiment, evidence.worst_episode)
        scenes = _scenes(transfer) | {"Worst case found": evidence.worst_episode}
        films = [pool.submit(film, policy, experiment, *scene) for scene in scenes.items()]
        findings = {name: pool.result(job) for name, job in jobs.items()}
        if comparisons:
            own = {
                name: figures(experiment.loaded_task, o.scores[:COMPARED_EPISODES])
                for name, o in outcomes.items()
            }
            results = {name: pool.result(job) for name, job in comparisons.items()}
            findings["comparison"] = {"policy": own} | results
        failed = [name for name, verdict in transfer.verdicts.items() if not verdict.passed]
        if failed and "causes" in settings.analyses:
            where = failed[0] if len(failed) == 1 else "both"
            job = pool.submit(failure_causes, policy, experiment, where)
            findings["failure_causes"] = pool.result(job)
        tried = arms_tried + evidence.limit_trial.tried
        findings["worst_case"] = {"episodes_tried": tried} | pool.result(worst)
        clips = [pool.result(job) for job in films]
    advice = advise(policy, experiment, transfer, evidence, findings)
    evaluation = Evaluation(
        policy, experiment, via, out, transfer, evidence, findings, advice, clips
    )
    write_report(evaluation)
    return evaluation


def _analyses(
    policy: Policy, experiment: Experiment, identified: Experiment | None
) -> dict[str, Callable[[], Any]]:
    """The jobs that `evaluate.analyses` asks for and that wait for nothing, by their section."""
    real = real_arm(policy, experiment, identified)
    jobs: dict[str, tuple[str, Callable[[], Any]]] = {
        "grid": ("grid", partial(survey_grid, policy, experiment)),
        "causes": ("gap_causes", partial(gap_causes, policy, experiment)),
        "coverage": ("coverage", partial(check_coverage, policy, experiment, *real)),
    }
    return dict(job for name, job in jobs.items() if name in experiment.evaluate.analyses)


def _run_on_workers(
    pool: Workers, policy: Policy, experiment: Experiment, episodes: np.ndarray
) -> Iterator[Trace]:
    parts = _in_jobs(episodes)
    jobs = deque(pool.submit(_traces, policy, experiment, part) for part in parts)
    return (trace for _ in parts for trace in pool.result(jobs.popleft()))


def _in_jobs(episodes: np.ndarray) -> list[np.ndarray]:
    return np.split(episodes, range(_JOB_EPISODES, len(episodes), _JOB_EPISODES))


def _traces(policy: Policy, experiment: Experiment, episodes: np.ndarray) -> list[Trace]:
    return list(trace_episodes(policy, experiment, "pybullet", episodes))


def _collect(
    limits: SafetyLimits,
    episodes: np.ndarray,
    traces: Iterator[Trace],
    progress: Callable[[int], None],
) -> tuple[Outcome, Runs]:
    parts = []
    distances = []
    count = 0
    for trace in traces:
        if count < PLOTTED_EPISODES:
            distances.append(trace.distance)
        size = trace.distance.shape[1]
        parts.append(examine(limits, episodes[count : count + size], trace))
        count += size
        progress(size)
    runs = joined(parts)
    distance = np.concatenate(distances, axis=1)[:, :PLOTTED_EPISODES]
    return Outcome(episodes, runs.scores, distance), runs


def _scenes(transfer: Transfer) -> dict[str, np.ndarray]:
    """The episodes (1,) to animate, by title."""
    test = transfer.outcomes["test"]
    typical = np.argsort(test.scores["return"])[len(test.scores) // 2]
    worst = worst_of(test.scores)
    return {
        "Typical test episode": test.episodes[[typical]],
        "Worst test episode": test.episodes[[worst]],
    }
