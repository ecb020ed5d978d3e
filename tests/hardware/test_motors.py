"""Motors by model and firmware: no range is ever assumed."""

import math
import os
import re
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pytest
from tutorial import next_command

from sim2arm import InputError, load_experiment
from sim2arm.cli.main import main
from sim2arm.cli.support.arm_options import add_arm_arguments, arm_sources, port_overrides
from sim2arm.experiment import Experiment
from sim2arm.experiment.motors import MOTORS, Motor, rated_torque
from sim2arm.hardware.driver import driver_class
from sim2arm.hardware.drivers.cubemars.protocol import Codec, Command
from sim2arm.hardware.emulation.motor_choice import with_emulated_motors
from sim2arm.hardware.safety.guard import Guard
from sim2arm.hardware.safety.limits import Fault, SafetyLimits
from sim2arm.hardware.state_filter import State, StateFilter

UNLISTED = Motor(12.5, 50, 18, 500, 5, 9)


def keys(**values):
    return [f"hardware.cubemars.{key}={value}" for key, value in values.items()]


def motors(**values):
    return load_experiment(None, keys(**values)).hardware.cubemars


def opened(*overrides):
    """The driver, opened on a terminal with nothing behind it, and closed again."""
    pytest.importorskip("can")
    ends = os.openpty()
    try:
        experiment = load_experiment(None, [*port_overrides(os.ttyname(ends[1])), *overrides])
        driver = driver_class("cubemars")(experiment)
        driver.close()
        return driver
    finally:
        for end in ends:
            os.close(end)


@pytest.mark.parametrize("given", [{}, {"speed_range": 76, "torque_range": 12}])
def test_motors_without_a_name_are_refused_with_the_names(given):
    with pytest.raises(InputError, match=f"--motor.*{', '.join(MOTORS)}.*position_range"):
        opened(*keys(**given))


def test_each_motor_gets_the_torque_that_is_meant():
    """By the makers' formula, 5 N m is 2,616 of 4,095 in a range of 18, and 2,900 in one of 12."""
    strong, weak = map(Codec.for_motor, motors(motor="[ak80-9-v2, ak80-6-v2]").motors())
    frames = [codec.pack_command(Command(torque=5)) for codec in (strong, weak)]
    assert [int(frame.hex()[-3:], 16) for frame in frames] == [2616, 2900]


def test_the_first_ak80_6_has_wider_angles():
    codec = Codec.for_motor(motors(motor="AK80_6_V1").motors()[0])
    assert codec.unpack_reply(bytes.fromhex("01ffff7ff7ff")).position == 95.5


@pytest.mark.parametrize(
    "spelling", ["AK80-6 V1.1", "AK80_6_V1p1", "ak80-6v1.1", "T-Motor AK 80-6 1.1", "ak806-v1-1"]
)
def test_a_name_may_be_spelt_as_people_do(spelling):
    assert motors(motor=spelling).motor == ("ak80-6-v1.1", "ak80-6-v1.1")


@pytest.mark.parametrize("name", ["ak80-6", "ak80-64", "ak80-9-v3", "ak80-6-v1.11"])
def test_a_missing_or_unknown_firmware_is_never_guessed(name):
    with pytest.raises(InputError, match=r"unknown model and firmware.*Valid: ak80-6-v1.0"):
        motors(motor=name)


def test_a_range_may_repeat_the_named_motors_and_not_contradict_it():
    assert motors(motor="ak80-9-v1.1", torque_range=18).motors() == [MOTORS["ak80-9-v1.1"]] * 2
    with pytest.raises(InputError, match=r"torque_range is 12, and an ak80-9-v1.1's is 18"):
        motors(motor="ak80-6-v1.1,ak80-9-v1.1", torque_range=12)


def test_an_unlisted_motor_is_described_in_full():
    assert motors(**UNLISTED._asdict()).motors() == [UNLISTED, UNLISTED]
    with pytest.raises(InputError, match="over the motors'"):
        opened(*keys(**UNLISTED._replace(torque_range=4)._asdict()))


def test_a_stored_experiment_with_ranges_and_no_name_loads():
    stored = load_experiment().model_dump(mode="json")
    stored["hardware"] = {"cubemars": {"speed_range": [76.0, 76.0], "torque_range": [18.0, 18.0]}}
    assert Experiment.model_validate(stored).hardware.cubemars.speed_range == (76, 76)


def test_the_zero_can_move_by_a_turn_of_the_encoder():
    pair = keys(motor="ak80-6-v1.1,ak80-9-v2")
    assert opened(*pair).zero_step == pytest.approx([math.radians(60), math.radians(40)])
    assert opened(*pair, *keys(encoder_ratio=[1, 18])).zero_step == [0, math.tau / 18]


def test_a_speed_limit_beyond_what_the_motors_can_report_still_trips():
    settings = *keys(motor="ak80-6-v1.1"), "arm.speed_limit=[30,30]"
    guard = Guard(StateFilter(opened(*settings), SafetyLimits(load_experiment(None, settings))))
    saturated = State(0.0, 0.0, np.zeros(2), np.array([0.0, -22.5]))
    guard.check_speed(saturated)  # one reading may be garbled
    with pytest.raises(Fault, match="over its speed limit of 22"):
        guard.check_speed(saturated)


def test_the_option_is_the_key():
    parser = ArgumentParser()
    add_arm_arguments(parser, "preflight")
    arguments = parser.parse_args(["--motor", "AK80-9 V2", "--set", "task.rate=100"])
    assert load_experiment(*arm_sources(arguments)).hardware.cubemars.motor == ("ak80-9-v2.0",) * 2


@pytest.mark.parametrize(
    ("change", "name", "torque_range"),
    [
        ("hardware.cubemars.motor=ak10-9-v1.1", "ak10-9-v1.1", 65),
        ("hardware.cubemars.encoder_ratio=1", "ak80-6-v1.1", 12),
        ("hardware.cubemars.speed_range=76", "ak80-6-v2.0", 12),
        ("arm.torque_limit=[20,5]", "ak70-10-v1.1", 24),
        ("arm.torque_limit=[100,5]", None, 100),
    ],
)
def test_the_emulator_gets_motors_that_suit_the_arm(change, name, torque_range):
    settings = with_emulated_motors(load_experiment(None, [change])).hardware.cubemars
    assert settings.motor == (name and (name, name))
    assert settings.motors()[0].torque_range == torque_range


def test_emulate_names_its_motors_in_the_next_command(monkeypatch, capsys):
    monkeypatch.setattr("sim2arm.ros.launch.supervisor.run_graph", lambda *_: 0)

    def following(*overrides):
        assert main(["emulate", *(f"--set={each}" for each in overrides)]) == 0
        return next_command(capsys.readouterr().out)

    assert following()[1:] == ["--port", "runs/motors", "--motor", "ak80-6-v1.1", "--home"]
    assert "hardware.cubemars.torque_range=[100.0, 100.0]" in following("arm.torque_limit=[100,5]")
    assert not {"--motor", "--home"} & set(following("hardware.driver=ros2_control"))


def test_the_manual_lists_the_table():
    manual = (Path(__file__).parents[2] / "docs/drivers.md").read_text()
    rows = re.findall(r"^\| `(ak.*?)` \| (.*) \|$", manual, re.MULTILINE)
    listed = {name: list(map(float, figures.split("|"))) for name, figures in rows}
    assert listed == {
        name: [m.position_range, m.speed_range, m.torque_range, m.encoder_ratio, rated_torque(name)]
        for name, m in MOTORS.items()
    }
