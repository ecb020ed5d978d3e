"""Grip the payload at one point, and let it go at another."""

from sim2arm.tasks.request import Request

PICK = Request(
    "pick", "picked", "go to such a point, and close the gripper there", needs_open_gripper=True
)
PLACE = Request("place", "placed", "after any pick, go to such a point, and open the gripper there")
