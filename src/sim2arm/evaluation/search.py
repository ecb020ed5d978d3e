"""The worst arm, start and goal inside stated ranges, by the cross-entropy method."""

from typing import Any

import numpy as np

from sim2arm.arm.parameters import PARAMETERS, dimensions, flatten, unflatten
from sim2arm.control.policy import Policy
from sim2arm.evaluation.episodes import EPISODE_DTYPE, SEARCH
from sim2arm.evaluation.rollout import run_batch
from sim2arm.evaluation.trials import run_trials, substeps_for
from sim2arm.experiment import Experiment
from sim2arm.randomization.domain import Domain
from sim2arm.sim.simulator import Simulator
from sim2arm.tasks.reach import Reach
from sim2arm.tasks.scoring import score

_GENERATIONS, _CANDIDATES, _ELITE, _CONFIRMED = 16, 64, 8, 20
_LEAST_SPREAD, _LEARNING = 0.03, 0.7
_WAYS = 3  # to fail: missing the goal, the speed limit, a stop


class Space:
    """Episodes as points of a cube: the parameters, the start, each goal's radius and bearing.

    A parameter's range is `evaluate.search`'s, or else all that training and the test span.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._task = task = experiment.reach
        domains = experiment.training_domain, experiment.test_domain
        self.low = unflatten(np.minimum(*(flatten(domain.low) for domain in domains)))
        self.high = unflatten(np.maximum(*(flatten(domain.high) for domain in domains)))
        stated = Domain(task.arm, experiment.evaluate.search, "evaluate.search")
        for name in stated.distributions:
            self.low[name], self.high[name] = stated.low[name], stated.high[name]
        self._drawn = dimensions(self.low, self.high)
        region = [task.goal_radius, task.settings.goal_bearing]
        ranges = np.transpose([*task.settings.start, *region * task.stops])
        parameters = np.vstack([flatten(self.low), flatten(self.high)])[:, : self._drawn]
        self._ends = np.hstack([parameters, ranges])
        self.dimensions = self._ends.shape[1]

    def episodes(self, points: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """EPISODE_DTYPE records for points (count, dimensions), each with new noise."""
        task, values = self._task, self._ends[0] + points * (self._ends[1] - self._ends[0])
        episodes, parameters = np.zeros(len(points), EPISODE_DTYPE), self.low.repeat(len(points))
        flatten(parameters)[:, : self._drawn] = values[:, : self._drawn]
        start, *stops = np.hsplit(values[:, self._drawn :], 1 + task.stops)
        episodes["parameters"], episodes["start"] = parameters, start
        instead = task.sample_points(random, len(points))
        for stop, name in enumerate(("goal", "place")[: task.stops]):
            radius, bearing = stops[stop].T
            goals = task.arm.from_plane(radius * np.cos(bearing), radius * np.sin(bearing))
            usable = task.can_hold(goals) & (getattr(task.settings, name) is None)
            episodes[name] = np.where(usable[:, None], goals, instead[:, stop])
        episodes["seed"] = random.integers(2**31, size=len(points))
        return episodes


def severity(task: Reach, scores: np.ndarray) -> np.ndarray:
    """The largest error while holding, in m; meeting a limit is worse than any error."""
    error = np.maximum(scores["hold_error"], task.tolerance * scores["unfinished"])
    return error + 2 * task.arm.reach * (scores["limit_reached"] | scores["diverged"])


def search(policy: Policy, experiment: Experiment) -> tuple[np.ndarray, np.ndarray]:
    """Every episode that the search tried in the fast simulator and its score, the worst first.

    A limit is all or nothing, so two more populations climb toward the speed limit and the stops.
    """
    task, space = experiment.reach, Space(experiment)
    random = np.random.default_rng([experiment.evaluate.seed, SEARCH])
    shape = (_WAYS, _CANDIDATES, space.dimensions)
    mean, spread = np.full((_WAYS, 1, space.dimensions), 0.5), np.full((_WAYS, 1, 1), 0.5)
    elite, elite_merit = np.empty((_WAYS, 0, space.dimensions)), np.empty((_WAYS, 0))
    tried, results = [], []
    for _ in range(_GENERATIONS):
        # Clipping puts many candidates on the ends of the ranges, where most worst cases lie.
        points = random.normal(mean, spread, shape).clip(0.0, 1.0)
        tried.append(space.episodes(points.reshape(-1, space.dimensions), random))
        nearness = _Nearness()
        results.append(run_trials(policy, experiment, tried[-1], nearness))
        merits = np.array([results[-1]["hold_error"], nearness.speed, nearness.stop])
        merits += severity(task, results[-1]) * results[-1]["limit_reached"]
        merit = merits.reshape(_WAYS, _WAYS, -1)[range(_WAYS), range(_WAYS)]
        points, merit = np.hstack([elite, points]), np.hstack([elite_merit, merit])
        best = np.argsort(-merit, axis=1)[:, :_ELITE]
        elite = np.take_along_axis(points, best[..., None], axis=1)
        elite_merit = np.take_along_axis(merit, best, axis=1)
        # Measured from the old mean, the spread stays wide for as long as the mean keeps moving.
        scatter = np.sqrt(((elite - mean) ** 2).mean(axis=1, keepdims=True))
        spread = np.maximum(spread + _LEARNING * (scatter - spread), _LEAST_SPREAD)
        mean += _LEARNING * (elite.mean(axis=1, keepdims=True) - mean)
    episodes, scores = np.concatenate(tried), np.concatenate(results)
    order = np.argsort(-severity(task, scores), kind="stable")
    return episodes[order], scores[order]


def worst_case(policy: Policy, experiment: Experiment) -> tuple[np.ndarray, dict[str, Any]]:
    """The episode (1,) that is worst in PyBullet among the search's worst, and its report."""
    from sim2arm.sim.bullet import BulletSimulator

    task, space = experiment.reach, Space(experiment)
    tried, fast = search(policy, experiment)
    finalists = tried[:_CONFIRMED]
    substeps = substeps_for(experiment, finalists["parameters"])
    simulator = BulletSimulator(task.arm, task.period, substeps, len(finalists))
    scores = score(task, run_batch(policy, simulator, finalists, task))
    worst = int(severity(task, scores).argmax())
    varied = [name for name in PARAMETERS if (space.low[name] < space.high[name]).any()]
    figures = ("success", "hold_error", "limit_reached", "diverged", "unfinished", "return")
    return finalists[worst : worst + 1], {
        "episodes_tried": len(tried),
        "ranges": {name: [space.low[name][0], space.high[name][0]] for name in varied},
        "parameters": {name: finalists["parameters"][name][worst] for name in PARAMETERS},
        "start": finalists["start"][worst],
        "goal": finalists["goal"][worst],
        **({"place": finalists["place"][worst]} if task.carries else {}),
        "fast_simulator": {name: fast[name][worst] for name in figures},
        "pybullet": {name: scores[name][worst] for name in figures},
    }


class _Nearness:
    """How near each arm has come to its speed limit and to its stops; greater is nearer."""

    def __init__(self) -> None:
        self.speed: Any = 0.0
        self.stop: Any = -np.pi

    def __call__(self, simulator: Simulator) -> None:
        arm, position, velocity = simulator.arm, simulator.state[:, :2], simulator.state[:, 2:]
        room = np.minimum(position - arm.lower, arm.upper - position)
        self.speed = np.fmax(self.speed, (abs(velocity) / arm.speed_limit).max(axis=1))
        self.stop = np.fmax(self.stop, -room.min(axis=1))
