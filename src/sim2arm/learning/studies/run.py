"""One run of a study: train, then test in every domain."""

import time
from collections.abc import Callable

import numpy as np

from sim2arm.control.network import layer_arrays
from sim2arm.errors import RunError
from sim2arm.learning.learner import Learner
from sim2arm.learning.studies.contextual_problem import ContextualProblem
from sim2arm.learning.studies.plan import Job
from sim2arm.learning.studies.problem import StudyProblem
from sim2arm.learning.studies.run_file import Run
from sim2arm.learning.studies.schema import ArmRunSettings, RunSettings
from sim2arm.learning.trainer import Monitor, Trainer

_TRAINING_SHARE = 0.9  # of a run's progress; testing is the rest


def run_job(job: Job, on_progress: Callable[[float], None] = lambda share: None) -> Run:
    """Train and test on one core. Nothing is picked by a test: the last policy is the result."""
    started = time.thread_time()
    if job.code:
        job.code.run()
    settings = job.settings
    problem = _problem(settings)
    trainer = Trainer(problem, settings.train)
    tests = _Tests(problem, trainer.learner, settings.curve_points)
    budget = settings.train.updates
    trainer.run(tests, lambda updates: on_progress(_TRAINING_SHARE * updates / budget))
    if not all(np.isfinite(array).all() for array in tests.arrays.values()):
        raise RunError("the task's returns or observations are not finite")
    steps = problem.steps(trainer.learner)
    return Run(settings, job.code_digest, steps, time.thread_time() - started, tests.arrays)


def _problem(settings: RunSettings) -> StudyProblem:
    if isinstance(settings, ArmRunSettings):
        # Only now: the paper's tasks need not wait for the arm's simulator to load.
        from sim2arm.learning.studies.arm_problem import ArmStudyProblem

        return ArmStudyProblem(settings)
    return ContextualProblem(settings)


class _Tests(Monitor):
    """A learning curve of evenly spaced `points`, and the final test, which fills `arrays`."""

    def __init__(self, problem: StudyProblem, learner: Learner, points: int) -> None:
        self._problem = problem
        self._learner = learner
        self._points = points
        self._points_taken = 0  # but for one after a warm start
        self._steps: list[int] = []
        self._returns: list[np.ndarray] = []
        self.arrays: dict[str, np.ndarray] = {}

    def start(self) -> None:
        pass

    def is_due(self, updates: int) -> bool:
        budget = self._learner.settings.updates
        return updates * self._points >= (self._points_taken + 1) * budget

    def test(self) -> None:
        if self._points:
            self._points_taken += self._learner.updates > 0
            self._steps.append(self._problem.steps(self._learner))
            self._returns.append(self._problem.curve_returns(self._learner))

    def finish(self) -> None:
        self.arrays = {
            "curve_steps": np.array(self._steps),
            "curve_returns": np.array(self._returns),
            **layer_arrays(*self._learner.agent.actor.export()),
            **self._problem.test(self._learner),
        }
