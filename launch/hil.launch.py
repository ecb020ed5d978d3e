"""The policy drives emulated motors through the production drivers."""

from sim2arm.ros.launch.description import describe


def generate_launch_description():
    return describe("hil")
