"""The policy drives emulated motors through the production drivers."""

from sim2arm.ros.launching import describe


def generate_launch_description():
    return describe("hil")
