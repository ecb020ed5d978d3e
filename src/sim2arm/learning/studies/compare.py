"""Carrying out a study in a folder, which keeps each finished run so that none is repeated."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sim2arm.control.policy_file import save_policy
from sim2arm.envs.contextual.episodes import Episodes
from sim2arm.errors import InputError
from sim2arm.evaluation.rollouts.confinement import draw_confined
from sim2arm.files import claim_output, numbered, write_atomically
from sim2arm.learning.studies.local import run_locally
from sim2arm.learning.studies.plan import Job, Row, Study, run_key
from sim2arm.learning.studies.policies import policy_runs, stale_policies, unlisted_policies
from sim2arm.learning.studies.report import FIGURE_FILES, FIGURES_FOLDER, write_report
from sim2arm.learning.studies.results import FORMAT, POLICIES_FOLDER, summarize
from sim2arm.learning.studies.run_file import Run, load_run, save_run
from sim2arm.learning.studies.schema import ArmRunSettings
from sim2arm.replacing import replacing
from sim2arm.tasks.reward import Reward
from sim2arm.workers import worker_count

RESULTS_FILE = "results.json"
REPORT_FILE = "report.html"
RUNS_FOLDER = "runs"
_OUTPUTS = RESULTS_FILE, REPORT_FILE, FIGURES_FOLDER


def check_tasks(study: Study) -> None:
    """Refuse now a task that no run could make."""
    for row in study.rows:
        job = next(iter(row.jobs.values()))[0]
        if job.code:
            job.code.run()
        settings = job.settings
        with _naming(row):
            if isinstance(settings, ArmRunSettings):
                experiment = settings.experiment
                draw_confined(experiment, experiment.training_domain, 1, experiment.evaluate.seed)
                Reward(settings.train.reward)
            else:
                Episodes(settings, 1, None)


def _check_training(study: Study, folder: Path, is_local: bool) -> None:
    """Refuse now a run that `folder` lacks and that cannot train. Finished ones need not."""
    finished = {run.key for run in _stored_runs(folder)}
    for row in study.rows:
        if all(job.key in finished for jobs in row.jobs.values() for job in jobs):
            continue
        train = row.settings.train
        with _naming(row):
            train.check_trainable()
            if is_local and train.device != "cpu":
                from sim2arm.learning.learner import torch_device  # torch is slow to import

                torch_device(train.device)


@contextmanager
def _naming(row: Row) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"row {row.name}: {error}") from error


def unrandomized_rows(study: Study) -> list[str]:
    """The rows that would randomize an arm, if only its experiment varied anything."""
    return [
        row.name
        for row in study.rows
        if isinstance(row.settings, ArmRunSettings)
        and row.method != "none"
        and not row.settings.experiment.training_domain.varied.any()
    ]


def study_folder(
    study: Study, out: Path | None, overwrite: bool = False, is_local: bool = True
) -> Path:
    """`out`, or the first of runs/NAME, runs/NAME-2, ... that is new or holds this study."""
    if out is None:
        folders = numbered(Path("runs", study.name))
        out = next(f for f in folders if overwrite or not f.exists() or _holds(f, study))
    _check_training(study, out, is_local)
    out = claim_output(out, study.name, _outputs(study), overwrite or _holds(out, study))
    (out / RUNS_FOLDER).mkdir(exist_ok=True)
    return out


def compare(
    study: Study,
    out: Path,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[float, int], None] = lambda done, total: None,
) -> dict[str, Any]:
    """Make the runs that `out` lacks, write the results and the report, and return the results."""
    runs = {run.key: run for run in _stored_runs(out)}
    # Seed by seed, so that an interrupted study has something of every row.
    ordered = sorted(
        (
            (rank, job)
            for row in study.rows
            for rank, jobs in enumerate(row.jobs.values())
            for job in jobs
        ),
        key=lambda pair: pair[0],
    )
    jobs: dict[str, Job] = {job.key: job for _, job in ordered}
    missing = [job for key, job in jobs.items() if key not in runs]
    errors: dict[str, str] = {}
    done = len(jobs) - len(missing)

    def show(unfinished: float) -> None:
        on_progress(done + unfinished, len(jobs))

    if scheduler and missing:
        from sim2arm.learning.studies.cluster import run_on_cluster

        outcomes = run_on_cluster(missing, scheduler, show)
    else:
        outcomes = run_locally(missing, worker_count(workers), show)
    with closing(outcomes):  # which ends the workers, also if saving a run is interrupted
        for job, outcome in outcomes:
            done += 1
            if isinstance(outcome, Run):
                save_run(outcome, out / RUNS_FOLDER)
                runs[job.key] = outcome
            else:
                errors[job.key] = outcome
    results = summarize(study, runs, errors)
    text = json.dumps(results, indent=1, allow_nan=False) + "\n"
    policies = policy_runs(study, runs)
    stale = stale_policies(study, runs, out / RESULTS_FILE)
    files = (RESULTS_FILE, REPORT_FILE, *FIGURE_FILES, *policies, *stale)
    with replacing(out, files) as replacement:
        for name, run in policies.items():
            save_policy(run.policy(), replacement.staging / name)
        write_atomically(replacement.staging / RESULTS_FILE, text)
        write_report(results, replacement.staging / REPORT_FILE)
    return results


def _outputs(study: Study) -> tuple[str, ...]:
    return (*_OUTPUTS, POLICIES_FOLDER) if study.is_of_an_arm else _OUTPUTS


def _stored_runs(folder: Path) -> list[Run]:
    return [load_run(path) for path in sorted((folder / RUNS_FOLDER).glob("*-seed*.npz"))]


def _holds(folder: Path, study: Study) -> bool:
    """Whether `folder` is a study's, with no run that `study` would leave out of its report."""
    keys = {run_key(run.settings, run.code_digest, True) for run in _stored_runs(folder)}
    if keys:
        return keys <= study.known
    results = folder / RESULTS_FILE
    if results.is_file():  # every run failed, or it is someone else's
        is_a_studys = FORMAT.encode() in results.read_bytes()[:100]
        return is_a_studys and not (study.is_of_an_arm and unlisted_policies(results))
    return (folder / RUNS_FOLDER).is_dir() and not any(
        (folder / name).exists() for name in _outputs(study)
    )
