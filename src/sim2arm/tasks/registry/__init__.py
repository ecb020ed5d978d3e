"""The shipped tasks, and users' own by name. Nothing else outside a task's folder names a task.

It imports no library, since every command reads it.
"""

from typing import NamedTuple

from sim2arm.plugins import Plugins
from sim2arm.tasks import pick_and_place
from sim2arm.tasks.request import GOAL, Request


class Shipped(NamedTuple):
    """What is known of a shipped task before it is imported."""

    code: str  # `module:class`
    environment: str  # its name in Gymnasium
    requests: tuple[Request, ...] = ()  # beside a plain goal


DEFAULT_TASK = "reach"
"""It has plain goals alone, which every shipped task's evaluation covers."""
SHIPPED = {
    DEFAULT_TASK: Shipped("sim2arm.tasks.reach.task:Reach", "Reach"),
    "pick_and_place": Shipped(
        "sim2arm.tasks.pick_and_place.task:PickAndPlace",
        "PickAndPlace",
        (pick_and_place.PICK, pick_and_place.PLACE),
    ),
}
SHIPPED_REQUESTS = (GOAL, *(request for task in SHIPPED.values() for request in task.requests))

TASKS = Plugins("task", "sim2arm.tasks", {kind: task.code for kind, task in SHIPPED.items()})
REWARD_TERMS = Plugins("reward term", "sim2arm.rewards")
register_task = TASKS.register
register_reward = REWARD_TERMS.register
