"""Whether a policy holds the gate at points of a sweep, by as few episodes as will show it.

A point's episode records are (groups, count), and each group must hold the gate alone.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sim2arm.control.policy import Policy
from sim2arm.evaluation.rollouts.trials import holds, is_calm, substeps_for
from sim2arm.evaluation.verdict.margins import nearly_breached
from sim2arm.evaluation.verdict.runs import Runs, joined, run_guarded
from sim2arm.experiment import Experiment
from sim2arm.tasks.gate import judge, wilson_interval

_FIRST_LOOK = 3  # episodes: most points that fail show it at once
_LEAST_CONFIRMED = 80  # episodes: the default gate needs 73 with no failure


class Point(NamedTuple):
    """The worst group's figures at one position."""

    holds: bool
    success_rate: float
    mean_return: float
    is_near_a_limit: bool


def screen(policy: Policy, experiment: Experiment, placed: list[np.ndarray]) -> list[Point]:
    """By the success rate and the chatter as they are seen, clear of every limit and trip."""
    count = placed[0].shape[1]
    allowed = round((1 - experiment.gate.success_rate) * count)

    def decide(runs: Runs) -> bool | None:
        if _is_near_a_limit(experiment, runs) or (~runs.scores["success"]).sum() > allowed:
            return False
        return is_calm(experiment, runs.scores) if len(runs) == count else None

    return _in_stages(policy, experiment, placed, [_FIRST_LOOK, count], decide)


def confirm(policy: Policy, experiment: Experiment, placed: list[np.ndarray]) -> list[Point]:
    """As `screen`, but by the gate itself: the lower end of the success interval."""
    sizes = confirmation_sizes(experiment)
    can_pass = _can_pass(experiment, sizes[-1])

    def decide(runs: Runs) -> bool | None:
        if _is_near_a_limit(experiment, runs) or not holds(experiment, runs.scores):
            return False
        if (
            len(runs) >= sizes[1]
            and judge(experiment.loaded_task, experiment.gate, runs.scores).passed
        ):
            return True
        # With too few `evaluate.episodes` for the gate's interval, the rate itself has to do.
        return not can_pass if len(runs) >= sizes[-1] else None

    return _in_stages(policy, experiment, placed, sizes, decide)


def confirmation_sizes(experiment: Experiment) -> list[int]:
    """A group's episodes after each stage. The second is enough if none of them fails."""
    most = experiment.evaluate.episodes
    enough = _LEAST_CONFIRMED
    while enough < most and not _can_pass(experiment, enough):
        enough *= 2
    return [min(round(share * enough), most) for share in (0.3, 1, 2, 4)]


def _is_near_a_limit(experiment: Experiment, runs: Runs) -> bool:
    """A breach may be too rare for these episodes, but a near miss is not."""
    return bool(nearly_breached(experiment.nominal_arm, runs.margins).any())


def _can_pass(experiment: Experiment, episodes: int) -> bool:
    gate = experiment.gate
    return wilson_interval(episodes, episodes, gate.confidence)[0] >= gate.success_rate


def _in_stages(
    policy: Policy,
    experiment: Experiment,
    placed: list[np.ndarray],
    sizes: list[int],
    decide: Callable[[Runs], bool | None],
) -> list[Point]:
    """Run each group up to each of `sizes`, until it is decided or another of its point fails."""
    seen: list[dict[int, Runs]] = [{} for _ in placed]
    failed = set()
    due = [
        (point, group) for point, episodes in enumerate(placed) for group in range(len(episodes))
    ]
    done = 0
    for size in sorted(set(sizes)):
        parts = _run(policy, experiment, [placed[point][group, done:size] for point, group in due])
        undecided = []
        for (point, group), runs in zip(due, parts, strict=True):
            seen[point][group] = joined([seen[point][group], runs]) if done else runs
            decision = decide(seen[point][group])
            if decision is None:
                undecided.append((point, group))
            elif not decision:
                failed.add(point)
        due = [(point, group) for point, group in undecided if point not in failed]
        done = size
    return [
        Point(
            holds=point not in failed,
            success_rate=min(runs.scores["success"].mean() for runs in groups.values()),
            mean_return=min(runs.scores["return"].mean() for runs in groups.values()),
            is_near_a_limit=any(_is_near_a_limit(experiment, runs) for runs in groups.values()),
        )
        for point, groups in enumerate(seen)
    ]


def _run(policy: Policy, experiment: Experiment, groups: list[np.ndarray]) -> list[Runs]:
    """Groups of one size share batches, which is quicker, unless one is stiffer."""
    by_substeps = defaultdict(list)
    for index, episodes in enumerate(groups):
        needed = substeps_for(experiment, episodes["parameters"])
        by_substeps[((needed - 1) // experiment.substeps).bit_length()].append(index)
    results = {}
    for indices in by_substeps.values():
        runs = run_guarded(policy, experiment, np.concatenate([groups[each] for each in indices]))
        size = len(runs) // len(indices)
        for row, index in enumerate(indices):
            results[index] = runs[row * size : (row + 1) * size]
    return [results[index] for index in range(len(groups))]
