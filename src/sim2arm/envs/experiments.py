"""The experiment that an environment runs."""

from collections.abc import Iterable
from os import PathLike

from sim2arm.experiment import Experiment, load_experiment, with_overrides

ExperimentSource = Experiment | str | PathLike[str] | None


def environment_experiment(
    source: ExperimentSource, version: int, kind: str | None, overrides: Iterable[str] = ()
) -> Experiment:
    """A `kind` replaces the experiment's task, and names the default experiment.

    Version 0 has no estimate to observe.
    """
    overrides = [*overrides, f"task.kind={kind}"] if kind else overrides
    if isinstance(source, Experiment):
        experiment = with_overrides(source, overrides)
    else:
        experiment = load_experiment(source or kind, overrides)
    if version == 0 and experiment.task.observes_estimate:
        return with_overrides(experiment, ["task.observation=tracking"])
    return experiment
