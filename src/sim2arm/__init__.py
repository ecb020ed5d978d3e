"""From the URDF of a torque-controlled 2-DOF arm to a learned controller."""

from __future__ import annotations

from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sim2arm.errors import InputError

if TYPE_CHECKING:
    from sim2arm.control.policy_file import load_policy
    from sim2arm.experiment import load_experiment
    from sim2arm.settings import Settings
    from sim2arm.tasks.registry import register_reward, register_task
    from sim2arm.tasks.request import Request
    from sim2arm.tasks.sequencer import Sequencer
    from sim2arm.tasks.task import Figure, Task

__all__ = [
    "Figure",
    "InputError",
    "Request",
    "Sequencer",
    "Settings",
    "Task",
    "load_experiment",
    "load_policy",
    "register_reward",
    "register_task",
]

# Imported on first use, so that `sim2arm --help` does not wait for numpy.
_LAZY = {
    "Figure": "sim2arm.tasks.task",
    "Request": "sim2arm.tasks.request",
    "Sequencer": "sim2arm.tasks.sequencer",
    "Settings": "sim2arm.settings",
    "Task": "sim2arm.tasks.task",
    "load_experiment": "sim2arm.experiment",
    "load_policy": "sim2arm.control.policy_file",
    "register_reward": "sim2arm.tasks.registry",
    "register_task": "sim2arm.tasks.registry",
}

# Whichever is imported first, `gymnasium.make("sim2arm:Reach-v1")` finds the environment.
# `ros2 launch` reads this package with the system's Python, which may have none of our libraries.
with suppress(ModuleNotFoundError):
    from wrapt import register_post_import_hook

    register_post_import_hook("sim2arm.envs:register", "gymnasium")


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'sim2arm' has no attribute {name!r}")
