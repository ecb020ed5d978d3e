"""The policy drives the real arm. It needs policy:= and report:=."""

from sim2arm.ros.launch.description import describe


def generate_launch_description():
    return describe("hardware")
