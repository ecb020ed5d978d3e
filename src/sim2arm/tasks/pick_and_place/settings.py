"""This task's own keys in the `task` section."""

from typing import Annotated

from pydantic import Field

from sim2arm.settings import Settings


class PickAndPlaceSettings(Settings):
    """It picks at the `goal`."""

    place: tuple[float, float, float] | None = None
    """For `pick_and_place`: one fixed point to place at. Default: drawn as goals are."""
    grip_time: Annotated[float, Field(gt=0, le=60)] = 0.3
    """For `pick_and_place`: how long the arm waits for the gripper to close or open, in s."""
