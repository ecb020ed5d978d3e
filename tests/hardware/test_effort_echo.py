"""Commands that have no effect are noticed from the state's effort, and nothing else is."""

import math
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML

from sim2arm.hardware.drivers.effort_echo import EffortEcho

TICK, LATENCY = 0.005, 0.1
# A new torque each control period for a second, and then a stop.
COMMANDS = np.r_[np.repeat(3 * np.sin(np.arange(1, 51) / 7), 4), np.zeros(100)]


def alarms(reported):
    """The ticks at which the commands count as ignored."""
    echo, ticks = EffortEcho(LATENCY, margin=0.1), []
    for tick, (command, effort) in enumerate(zip(COMMANDS, reported, strict=True)):
        echo.sent(float(command), tick * TICK)
        if echo.ignored(float(effort), tick * TICK):
            ticks.append(tick)
    return ticks


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_an_effort_that_stays_on_is_noticed(precision):
    reported = COMMANDS.astype(precision)
    reported[199:] = reported[199]
    assert alarms(reported)[0] == pytest.approx(200 + LATENCY / TICK, abs=1)


def test_a_controller_that_let_go_is_noticed():
    assert 40 < alarms(np.r_[COMMANDS[:40], np.zeros(260)])[0] <= 61


@pytest.mark.parametrize(
    "reported",
    [
        pytest.param(COMMANDS, id="echo"),
        pytest.param(np.r_[np.zeros(18), COMMANDS[:-18]], id="late echo"),
        pytest.param(np.full(300, math.nan), id="nan"),
        pytest.param(np.r_[COMMANDS[:100], np.full(200, math.nan)], id="echo, and then nan"),
        pytest.param(np.zeros(300), id="zeros"),
        pytest.param(COMMANDS + np.random.default_rng(0).normal(0, 0.05, 300), id="measured"),
        pytest.param((0.8 * COMMANDS + 2).round(1), id="measured in steps, with the weight"),
    ],
)
def test_healthy_hardware_raises_no_alarm(reported):
    assert not alarms(reported)


def test_the_shipped_controller_lets_go_when_it_is_deactivated_wherever_there_is_one():
    def controller(name):
        config = YAML(typ="safe").load(Path(__file__).parents[2] / "config" / name)
        kind = config["controller_manager"]["ros__parameters"]["effort_controller"]["type"]
        return kind.partition("/")[2], config["effort_controller"]["ros__parameters"]

    joints = {"joints": ["shoulder", "elbow"]}
    assert controller("ros2_control.yml") == ("JointGroupEffortController", joints)
    assert controller("ros2_control_after_kilted.yml") == (
        "ForwardCommandController",
        joints | {"interface_name": "effort"},
    )
