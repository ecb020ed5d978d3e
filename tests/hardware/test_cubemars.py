import math
import os
import time
import tty

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim2arm import InputError, load_experiment
from sim2arm.experiment.motors import MOTORS
from sim2arm.hardware import driver as drivers
from sim2arm.hardware.drivers.cubemars.protocol import Codec, Command, Reply

pytestmark = pytest.mark.realtime

CODEC = Codec.for_motor(MOTORS["ak80-6-v1.1"])
ZERO, ON, OFF = "7FFF7FF0000007FF", "FFFFFFFFFFFFFFFC", "FFFFFFFFFFFFFFFD"
REST = "7FFF7FF7FF"


def test_frames_are_the_published_ones():
    assert CODEC.pack_command(Command()).hex().upper() == ZERO
    assert CODEC.unpack_command(bytes(8)).torque == -12
    assert CODEC.pack_command(Command(damping=5, torque=1e9)).hex() == "7fff7ff000ffffff"
    assert CODEC.pack_command(Command(damping=1, torque=6)).hex() == "7fff7ff000333bff"
    assert CODEC.unpack_reply(bytes.fromhex("05ffff000fff")) == Reply(5, 12.5, -22.5, 12, 0)
    assert CODEC.unpack_reply(bytes.fromhex("05ffff000fff3003")).error == 3
    with pytest.raises(ValueError, match="nan"):
        CODEC.pack_command(Command(torque=math.nan))


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(allow_nan=False), st.floats(0, 5))
def test_any_torque_arrives_clamped_and_within_a_step(torque, damping):
    command = CODEC.unpack_command(CODEC.pack_command(Command(damping=damping, torque=torque)))
    assert command.torque == pytest.approx(min(max(torque, -12), 12), abs=24 / 4094)
    assert command.damping == pytest.approx(damping, abs=5 / 4094) and command.stiffness == 0


class Adapter:
    """The other end of the driver's serial port."""

    def __init__(self):
        self.master, self.terminal = os.openpty()
        tty.setraw(self.terminal)
        os.set_blocking(self.master, False)
        port = f"hardware.cubemars.channel={os.ttyname(self.terminal)}"
        wiring = ["hardware.cubemars.interface=slcan", "hardware.cubemars.motor=ak80-6-v1.1"]
        self.experiment = load_experiment(None, [*wiring, port])
        self.driver = drivers.open_driver(self.experiment)

    def frames(self, count):
        text, deadline = "", time.monotonic() + 30
        while text.count("t") < count or not text.endswith("\r"):
            assert time.monotonic() < deadline
            text += self.heard()
        return [(int(line[1:4]), line[5:]) for line in text.split("\r") if line.startswith("t")]

    def heard(self):
        time.sleep(0.01)
        try:
            return os.read(self.master, 65536).decode()
        except BlockingIOError:
            return ""

    def reading(self, content):
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            os.write(self.master, content)
            time.sleep(0.002)
            if readings := self.driver.read():
                return readings[0]
        raise AssertionError("no reading")


@pytest.fixture
def adapter():
    pytest.importorskip("can")
    adapter = Adapter()
    yield adapter
    adapter.driver.close()
    adapter.driver.claim.close()
    os.close(adapter.master)
    os.close(adapter.terminal)


def test_enable_and_disable_are_framed_by_no_torque(adapter):
    adapter.driver.enable()
    adapter.driver.disable()
    frames = adapter.frames(12)
    for motor in (1, 2):
        assert [data for to, data in frames if to == motor] == [ZERO, ON, ZERO, ZERO, OFF, ZERO]


@pytest.mark.parametrize("noise", [b"", b"z\rz\r", b"t00\r", b"t0008XY\r", b"t0016090000000000\r"])
def test_a_motor_is_known_by_its_first_byte_whatever_else_is_on_the_line(adapter, noise):
    adapter.driver.write((0, 0), (0, 0))
    reading = adapter.reading(noise + f"t000602FFFF7FF7FF\rt001801{REST}1904\r".encode())
    assert reading.position == pytest.approx((0, 12.5), abs=1e-3)
    assert reading.error == "motor 1 reports error 4"


def test_bytes_that_are_no_text_do_not_end_the_link(adapter):
    adapter.driver.write((0, 0), (0, 0))
    os.write(adapter.master, b"t0\xff\xfe\r")
    for _ in range(300):
        adapter.driver.write((0, 0), (0, 0))
        os.write(adapter.master, f"t000601{REST}\rt000602{REST}\r".encode())
        adapter.heard()
        if adapter.driver.read():
            return
    raise AssertionError("the link stayed down")


def test_a_bus_that_another_program_drives_is_only_listened_to(adapter):
    assert adapter.reading(f"t000601{REST}\rt000602{REST}\r".encode())
    time.sleep(0.25)
    adapter.driver.poll()
    assert "t" not in adapter.heard()
    assert not adapter.driver.connected() and "another program" in adapter.driver.trouble


def test_a_second_command_does_not_even_open_the_port(adapter, monkeypatch):
    monkeypatch.setattr(drivers, "_HANDOVER", 0.1)
    adapter.driver.write((0, 0), (0, 0))
    adapter.frames(2)
    with pytest.raises(InputError, match="another sim2arm command"):
        drivers.open_driver(adapter.experiment)
    assert adapter.heard() == ""
