"""The policy drives the simulated arm in real time."""

from sim2arm.ros.launch.description import describe


def generate_launch_description():
    return describe("sim")
