"""Gymnasium environments."""

from types import ModuleType

from sim2arm.tasks.registry import DEFAULT_TASK, SHIPPED

_KINDS = {task.environment: kind for kind, task in SHIPPED.items()}
_KINDS_BY_NAME = _KINDS | {"Task": None, SHIPPED[DEFAULT_TASK].environment: None}
ENVIRONMENTS = {
    f"{name}-v{version}": (version, kind)
    for name, kind in _KINDS_BY_NAME.items()
    for version in ((1,) if name == "Task" else (0, 1))
}
"""Each id's version and `task.kind`. One without a kind runs whichever its experiment names."""


def register(gymnasium: ModuleType) -> None:
    """Make the tasks known to Gymnasium: PyBullet for `make`, the fast batch for `make_vec`."""
    for name, (version, kind) in ENVIRONMENTS.items():
        gymnasium.register(
            name,
            entry_point="sim2arm.envs.single:ArmEnv",
            vector_entry_point="sim2arm.envs.vector:ArmVectorEnv",
            kwargs={"version": version, "kind": kind},
        )
