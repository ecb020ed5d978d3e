"""An experiment: the arm, the task, the training and test distributions, and the gate."""

from sim2arm.experiment.loading import load_experiment, with_overrides
from sim2arm.experiment.schema import Experiment

__all__ = ["Experiment", "load_experiment", "with_overrides"]
