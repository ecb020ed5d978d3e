"""Measure a policy's transfer gap through the nodes, write the report, and exit."""

from sim2arm.ros.launch.description import describe


def generate_launch_description():
    return describe("evaluate")
