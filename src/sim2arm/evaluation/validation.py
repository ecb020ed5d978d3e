"""Judging a controller while it is being made: the verdict, foreseen in the fast simulator."""

from dataclasses import dataclass, replace

import numpy as np

from sim2arm.control.policy import Policy
from sim2arm.evaluation.rollouts.confinement import draw_confined
from sim2arm.evaluation.rollouts.episodes import VALIDATION
from sim2arm.evaluation.rollouts.rollout import run_chained
from sim2arm.evaluation.rollouts.trials import chatter_share
from sim2arm.evaluation.verdict.prediction import Predictor
from sim2arm.experiment import Experiment
from sim2arm.randomization.domain import Domain
from sim2arm.sim.engines import make_simulator
from sim2arm.tasks.gate import judge

_ARMS = 256
_GOALS = 2
# The margin leaves room for chance and for PyBullet: a policy may use only these shares of
# the failures, the tolerance and the chatter that the gate allows.
_FAILURE_SHARE = 0.2
_TOLERANCE_SHARE = 0.8
_CHATTER_SHARE = 0.8
# Of the failures that the gate allows, the share that leaves Wilson's interval clear of it.
_PASSING_SHARE = 0.35
_PREDICTION_COST = 0.1  # the most that single arms and limits add: it ranks those that fail
# What the ranking of policies charges, in episode lengths, beside the time to settle.
_FAILURE_COST = 5.0
_CHATTER_COST = 0.05
_COST_NOISE = 3 * _FAILURE_COST / (_ARMS * _GOALS)  # three failures more or less


@dataclass(frozen=True)
class Validation:
    """A controller's figures, in SI units. A lower `cost` is better."""

    success_rate: float
    median_error: float
    median_settling_time: float  # an episode that never settles counts as its whole length
    chatter: float  # the worse joint's
    mean_return: float
    cost: float
    passed: bool
    passed_with_margin: bool

    def displaces(self, earlier: "Validation") -> bool:
        """Whether to keep this controller in place of one from earlier in the same run.

        A near tie goes to this one: the lowest of many costs is mostly luck.
        """
        ours = self.passed_with_margin, self.passed, _COST_NOISE - self.cost
        return ours >= (earlier.passed_with_margin, earlier.passed, -earlier.cost)


def cost(experiment: Experiment, scores: np.ndarray) -> float:
    """What controllers are ranked by: mostly the time to settle, in episode lengths."""
    task = experiment.loaded_task
    settling = np.minimum(scores["settling_time"] / (task.steps * task.period), 1.0)
    # Among episodes that all miss, the nearer miss is the better start for a search.
    miss = np.log(np.maximum(scores["hold_error"] / task.tolerance, 1.0))
    failure = _FAILURE_COST * ~scores["success"]
    roughness = chatter_share(experiment, scores)
    too_rough = max(0.0, roughness - _CHATTER_SHARE)
    return float((settling + miss + failure).mean() + _CHATTER_COST * roughness + too_rough)


class Validator:
    """Judges the policies of one run in turn.

    The figures are from a fixed set of `domain`'s episodes, half of which follow another goal
    without a reset. `passed` needs the rest of the verdict too. That takes longer, so it is
    foreseen only for a policy that would displace the best so far; any other has not `passed`.
    `best` holds the figures of that one, `best_policy`.
    """

    def __init__(self, experiment: Experiment, domain: Domain, seed: int) -> None:
        self._experiment = experiment
        self._seed = seed
        self.best: Validation | None = None
        self.best_policy: Policy | None = None
        self._predictor: Predictor | None = None
        # One fixed goal has none to follow it, and a workspace may refuse the one that follows.
        can_chain = experiment.loaded_task.has_many_goals and experiment.hardware.workspace is None
        arms = _ARMS if can_chain else _ARMS * _GOALS
        self._episodes = draw_confined(experiment, domain, _ARMS * _GOALS, seed, VALIDATION)
        self._simulator = make_simulator(experiment, "batched", arms, domain.max_delay)

    def __call__(self, policy: Policy) -> Validation:
        on_the_domain = self.on_the_domain(policy)
        if on_the_domain.passed and (self.best is None or on_the_domain.displaces(self.best)):
            figures = self._with_the_verdict(policy, on_the_domain)
            if not figures.passed and self.best_policy and self.best and self.best.passed:
                # The best one may have passed only because the searches had not yet come so far.
                self.best = self._with_the_verdict(
                    self.best_policy, self.on_the_domain(self.best_policy)
                )
        else:
            figures = replace(on_the_domain, passed=False, passed_with_margin=False)
        if self.best is None or figures.displaces(self.best):
            self.best = figures
            self.best_policy = policy
        return figures

    def resume(self, policy: Policy, earlier: Validation) -> None:
        """Begin with a run's saved policy. The searches start anew, so its failure stands."""
        figures = self(policy)
        self.best = replace(
            figures,
            passed=figures.passed and earlier.passed,
            passed_with_margin=figures.passed_with_margin and earlier.passed_with_margin,
        )

    def _with_the_verdict(self, policy: Policy, figures: Validation) -> Validation:
        self._predictor = self._predictor or Predictor(policy, self._experiment, self._seed)
        prediction = self._predictor(policy)
        allowed = 1 - self._experiment.gate.success_rate
        passed = (
            not prediction.breach_rate
            and prediction.failure_rate <= _PASSING_SHARE * allowed
            and prediction.chatter_share <= (1 + _CHATTER_SHARE) / 2
        )
        has_margin = (
            prediction.failure_rate <= _FAILURE_SHARE * allowed
            and prediction.chatter_share <= _CHATTER_SHARE
        )
        shortfall = min(prediction.failure_rate + prediction.breach_rate, 1.0)
        return replace(
            figures,
            cost=figures.cost + _PREDICTION_COST * shortfall,
            passed=passed,
            passed_with_margin=figures.passed_with_margin and passed and has_margin,
        )

    def on_the_domain(self, policy: Policy) -> Validation:
        """The figures, and the gate on this domain alone."""
        task = self._experiment.loaded_task
        gate = self._experiment.gate
        scores = run_chained(policy, self._simulator, self._episodes, self._experiment)
        verdict = judge(task, gate, scores)
        precise = scores["success"]
        if task.settings.stop_distance is None:
            precise = precise & (scores["hold_error"] <= _TOLERANCE_SHARE * task.tolerance)
        settling = np.minimum(scores["settling_time"], task.steps * task.period)
        return Validation(
            success_rate=verdict.success_rate,
            median_error=float(np.median(scores["final_error"])),
            median_settling_time=float(np.median(settling)),
            chatter=max(verdict.chatter),
            mean_return=float(scores["return"].mean()),
            cost=cost(self._experiment, scores),
            passed=verdict.passed,
            passed_with_margin=bool(
                verdict.passed
                and 1 - precise.mean() <= _FAILURE_SHARE * (1 - gate.success_rate)
                and chatter_share(self._experiment, scores) <= _CHATTER_SHARE
            ),
        )
