"""The `task` section of an experiment."""

from sim2arm.settings import Name
from sim2arm.tasks.pick_and_place.settings import PickAndPlaceSettings
from sim2arm.tasks.registry import DEFAULT_TASK
from sim2arm.tasks.settings import SetupSettings


class TaskSettings(PickAndPlaceSettings, SetupSettings):
    """Every shipped task's keys at once, so that `--set task.kind` alone changes the task."""

    kind: Name = DEFAULT_TASK
    """`reach`, `pick_and_place`, or [a task of your own](tasks.md)."""
