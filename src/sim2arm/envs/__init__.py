"""Gymnasium environments."""

from types import ModuleType


def register(gymnasium: ModuleType) -> None:
    """Make `Reach-v0` known to Gymnasium: PyBullet for `make`, the fast batch for `make_vec`."""
    gymnasium.register(
        "Reach-v0",
        entry_point="sim2arm.envs.single:ReachEnv",
        vector_entry_point="sim2arm.envs.vector:ReachVectorEnv",
    )
