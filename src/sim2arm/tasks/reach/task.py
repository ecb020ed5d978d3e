"""The task that all others extend, with nothing added."""

from sim2arm.errors import InputError
from sim2arm.tasks.task import Task


class Reach(Task):
    """It trains on goals that follow one another, as they do on a robot."""

    roams = True

    def check(self) -> None:
        if self.settings.gripper:
            raise InputError("task.gripper does not go with task.kind=reach, which never works one")
