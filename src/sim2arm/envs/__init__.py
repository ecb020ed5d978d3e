"""Gymnasium environments."""

from types import ModuleType

from sim2arm.tasks.registry import DEFAULT_TASK, SHIPPED


def register(gymnasium: ModuleType) -> None:
    """Make the tasks known to Gymnasium: PyBullet for `make`, the fast batch for `make_vec`."""
    kinds = {task.environment: kind for kind, task in SHIPPED.items() if kind != DEFAULT_TASK}
    # These two run whichever task their experiment names.
    names = {"Task": None, SHIPPED[DEFAULT_TASK].environment: None, **kinds}
    for name, kind in names.items():
        for version in (1,) if name == "Task" else (0, 1):
            gymnasium.register(
                f"{name}-v{version}",
                entry_point="sim2arm.envs.single:ArmEnv",
                vector_entry_point="sim2arm.envs.vector:ArmVectorEnv",
                kwargs={"version": version, "kind": kind},
            )
