"""The check that a model takes the environment's observation."""

from sim2arm.control.observation import observation_size
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment


def check_observation_size(size: int, experiment: Experiment) -> int:
    """Return `size`, or raise an InputError unless it is that of the experiment's observation."""
    expected = observation_size(experiment.setup)
    if size != expected:
        raise InputError(
            f"it takes {size!r:.20} values, and this environment's `{experiment.task.observation}` "
            f"observation has {expected}: give the --env and --experiment that it was trained on"
        )
    return expected
