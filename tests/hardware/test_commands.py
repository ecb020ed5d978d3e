import math

import pytest

from sim2arm import InputError, load_experiment
from sim2arm.hardware.driver import open_driver
from sim2arm.hardware.safety.commands import Commands
from sim2arm.hardware.safety.limits import Fault, SafetyLimits

NAMES = ["shoulder", "elbow"]


@pytest.fixture
def commands():
    commands = Commands(SafetyLimits(load_experiment()))
    commands.ask(1, 0.00)
    commands.ask(2, 0.02)
    return commands


def test_joints_are_matched_by_name(commands):
    torque = commands.accept(2, ["elbow", "gripper", "shoulder"], [1.0, math.nan, -5.0], 0.021)
    assert torque.tolist() == [-5, 1]


@pytest.mark.parametrize(
    ("stamp", "names", "effort", "cause"),
    [
        (2, ["shoulder", "wrist"], [0, 0], "misnamed"),
        (2, [], [0, 0], "misnamed"),
        (2, NAMES, [0], "misnamed"),
        (2, [*NAMES, "elbow"], [0, 0, 1], "misnamed"),
        (2, NAMES, [0, math.nan], "not finite: nan N m for elbow"),
        (2, NAMES, [-50, 0], "oversized command: -50 N m for shoulder"),
        (0, NAMES, [0, 0], "stamp"),
    ],
)
def test_a_bad_command_is_a_fault(commands, stamp, names, effort, cause):
    with pytest.raises(Fault, match=cause):
        commands.accept(stamp, names, effort, 0.021)


def test_a_second_answer_is_a_fault(commands):
    commands.accept(2, NAMES, [0, 0], 0.021)
    with pytest.raises(Fault, match="two policies"):
        commands.accept(2, NAMES, [0, 0], 0.022)


def test_answers_that_are_old_overtaken_or_from_before_enable_are_dropped(commands):
    assert commands.accept(2, NAMES, [1, 1], 0.021) is not None
    assert commands.accept(1, NAMES, [1, 1], 0.022) is None
    commands.ask(3, 0.04)
    assert commands.accept(3, NAMES, [1, 1], 0.1) is None
    commands.ask(4, 0.1)
    commands.ignore_until(0.101)
    assert commands.accept(4, NAMES, [1, 1], 0.102) is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("hardware.sign=[1,0]", "sign"),
        ("hardware.names=[a,a]", "both joints"),
        ("hardware.cubemars.ids=[3,3]", "both motors"),
        ("hardware.torque_fraction=30", "torque_fraction"),
        ("hardware.workspace=[[1,0],[0,1],[0,1]]", "reversed"),
        ("hardware.ros2_control.commands=not a topic", "commands"),
        ("hardware.driver=os:system", "unknown driver"),
        ("hardware.cubemars.interface=sockcan", "Did you mean 'socketcan'"),
        ("hardware.cubemars.torque_range=4", "name the motors"),
    ],
)
def test_bad_settings_are_named_before_anything_is_opened(change, cause, tmp_path):
    port = ["hardware.cubemars.interface=slcan", f"hardware.cubemars.channel={tmp_path / 'none'}"]
    with pytest.raises(InputError, match=cause):
        open_driver(load_experiment(None, [*port, change]))


def test_a_policy_keeps_the_wiring_but_no_device_path():
    changes = ["hardware.sign=[1,-1]", "hardware.cubemars.channel=/dev/ttyACM7"]
    experiment = load_experiment(None, [*changes, "hardware.options={port: /dev/x, baud: 9600}"])
    stored = experiment.portable().model_dump(mode="json")["hardware"]
    assert stored == {"sign": [1, -1], "options": {"baud": 9600}}
