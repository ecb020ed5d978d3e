"""Gymnasium environments."""

from types import ModuleType


def register(gymnasium: ModuleType) -> None:
    """Make the tasks known to Gymnasium: PyBullet for `make`, the fast batch for `make_vec`."""
    gymnasium.register(
        "Reach-v0",
        entry_point="sim2arm.envs.single:ReachEnv",
        vector_entry_point="sim2arm.envs.vector:ReachVectorEnv",
    )
    gymnasium.register(
        "PickAndPlace-v0",
        entry_point="sim2arm.envs.pick_and_place:PickAndPlaceEnv",
        vector_entry_point="sim2arm.envs.pick_and_place:PickAndPlaceVectorEnv",
    )
