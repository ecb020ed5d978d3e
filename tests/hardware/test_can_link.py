"""The `cubemars` driver against emulated motors on a real terminal, on a simulated clock."""

import math
import os

import pytest

can = pytest.importorskip("can")

from sim2arm import load_experiment  # noqa: E402
from sim2arm.cli.support.arm_options import port_overrides  # noqa: E402
from sim2arm.experiment.motors import MOTORS  # noqa: E402
from sim2arm.hardware.drivers.cubemars.driver import CubeMarsDriver  # noqa: E402
from sim2arm.hardware.drivers.cubemars.emulator import EmulatedBus  # noqa: E402
from sim2arm.hardware.drivers.cubemars.protocol import Codec, Command, Reply  # noqa: E402
from sim2arm.hardware.drivers.cubemars.requests import Requests  # noqa: E402
from sim2arm.hardware.emulation.plant import make_plant  # noqa: E402
from sim2arm.hardware.emulation.slcan_adapter import Frame  # noqa: E402
from sim2arm.hardware.safety.limits import SafetyLimits  # noqa: E402
from sim2arm.sim.batched import BatchedSimulator  # noqa: E402

TICK = 0.005
NONE, PUSH, DAMPING = (0.0, 0.0), (1.0, 0.5), (0.4, 0.4)


class Wire:
    """The lab arm, its motors, and a driver that has waited to hear whether the bus is free."""

    def __init__(self, port, *overrides):
        wiring = [*port_overrides(str(port)), "hardware.cubemars.motor=ak80-6-v1.1"]
        self.experiment = load_experiment(None, [*wiring, *overrides])
        self.timeout = SafetyLimits(self.experiment).timeout
        self.plant = make_plant(self.experiment, BatchedSimulator, TICK)
        self.bus = EmulatedBus(self.plant, self.experiment.hardware.cubemars)
        self.drivers = []
        self.driver = self.open()
        self.wait(0.25)

    def open(self):
        plant = self.plant

        class Driver(CubeMarsDriver):
            def now(self):
                return plant.time

        self.drivers.append(Driver(self.experiment))
        self.bus.serve()
        return self.drivers[-1]

    def wait(self, seconds):
        self.plant.advance(self.plant.time + seconds)

    def run(self, seconds, effort=NONE, damping=NONE, driver=None, served=True):
        """Write and read once a tick, and return the readings."""
        driver, readings = driver or self.driver, []
        for _ in range(round(seconds / TICK)):
            driver.write(effort, damping)
            if served:
                self.bus.serve()
            self.wait(TICK)
            readings += driver.read()
        return readings

    def enable(self):
        self.driver.enable()
        self.run(0.05)
        assert self.on == [True, True]
        return self

    def hear(self, *frames):
        self.bus.adapter.report(b"".join(frame.line() for frame in frames))

    @property
    def on(self):
        return [motor.is_on for motor in self.bus.motors]

    def applies(self, effort, damping=NONE):
        commands = [motor.command for motor in self.bus.motors]
        applied = [c.torque for c in commands] + [c.damping for c in commands]
        return applied == pytest.approx([*effort, *damping], abs=0.01)


@pytest.fixture
def wire(tmp_path):
    made = []

    def make(*overrides):
        made.append(Wire(tmp_path / f"motors{len(made)}", *overrides))
        return made[-1]

    yield make
    for each in made:
        for driver in each.drivers:
            driver.close()
        each.bus.close()


def longest_gap(readings, end):
    stamps = [reading.stamp for reading in readings]
    return max(later - earlier for earlier, later in zip(stamps, [*stamps[1:], end], strict=True))


def test_the_emulated_adapter_is_off_the_bus_from_c_until_o(wire):
    bench = wire()
    port = os.open(bench.experiment.hardware.cubemars.channel, os.O_RDWR | os.O_NOCTTY)
    for before, is_on in ((b"C\r", False), (b"O\r", True)):
        os.write(port, before + b"t0018FFFFFFFFFFFFFFFC\r")
        bench.bus.serve()
        assert bench.on[0] == is_on
    os.close(port)


def test_closing_one_driver_does_not_cut_off_the_others_first_stop(wire):
    bench = wire().enable()
    watchdog = bench.open()
    bench.run(0.02, PUSH)
    bench.driver.close()
    bench.run(TICK, NONE, DAMPING, watchdog)
    assert bench.applies(NONE, DAMPING)


def test_opening_a_second_driver_costs_the_first_no_deadline(wire):
    bench = wire().enable()
    readings = bench.run(0.02, PUSH)
    bench.driver.write(PUSH, NONE)
    bench.bus.serve()
    bench.open()  # which throws the waiting replies away
    bench.wait(TICK)
    readings += bench.run(0.1, NONE, DAMPING)
    assert bench.applies(NONE, DAMPING)
    assert longest_gap(readings, bench.plant.time) < bench.timeout / 2


def test_a_closed_adapter_is_opened_again_within_a_control_period(wire):
    bench = wire().enable()
    bench.run(0.02, PUSH)
    bench.plant.set_faults(["closed_adapter"])
    bench.run(0.02, NONE, DAMPING)
    assert bench.applies(NONE, DAMPING)
    assert bench.plant.time - bench.run(0.03, NONE, DAMPING)[-1].stamp < 1.5 * TICK


def test_an_adapter_that_lost_its_bit_rate_is_set_up_again(wire):
    bench = wire().enable()
    port = os.open(bench.experiment.hardware.cubemars.channel, os.O_RDWR | os.O_NOCTTY)
    os.write(port, b"C\rS0\r")
    os.close(port)
    assert not bench.run(0.1, NONE, DAMPING)
    assert bench.run(0.2, NONE, DAMPING) and bench.applies(NONE, DAMPING)


@pytest.mark.parametrize("switch", ["enable", "disable"])
def test_a_lost_switch_is_not_confirmed_and_is_repeated(wire, switch):
    bench = wire() if switch == "enable" else wire().enable()
    wanted = switch == "enable"
    bench.plant.set_faults([f"lost_{switch}"])
    getattr(bench.driver, switch)()
    for _ in range(60):
        bench.run(TICK)
        assert not bench.driver.confirmed()
    assert bench.on == [wanted, not wanted] and bench.driver.trouble.endswith("by motor 2")
    bench.plant.set_faults([])
    for _ in range(10):
        bench.driver.poll()
        bench.bus.serve()
        bench.wait(TICK)
    assert bench.driver.confirmed() and bench.on == [wanted, wanted]


def test_a_motor_that_misses_its_disable_keeps_its_damping(wire):
    bench = wire("hardware.emulator.faults=[lost_disable]").enable()
    bench.run(TICK, NONE, DAMPING)
    bench.driver.disable()
    bench.bus.serve()
    assert bench.applies(NONE, (0.0, DAMPING[1]))


def test_replies_that_come_in_batches_confirm_and_keep_the_deadline(wire):
    """As a USB serial chip delivers them."""
    bench, readings = wire(), []
    bench.driver.enable()
    for effort in [NONE] * 4 + [PUSH] * 10:
        readings += bench.run(2 * TICK, effort, served=False) + bench.run(TICK, effort)
    assert bench.driver.confirmed() and bench.applies(PUSH)
    assert longest_gap(readings, bench.plant.time) < bench.timeout / 2


def test_a_motor_that_switches_itself_off_is_named_and_resumes_no_torque(wire):
    bench = wire().enable()
    assert not any(reading.error for reading in bench.run(0.1, PUSH))
    bench.plant.set_faults(["switched_off"])
    assert "motor 2 is off" in bench.run(0.1, PUSH)[-1].error
    bench.driver.enable()
    bench.bus.serve()
    assert bench.on == [True, True] and bench.applies(NONE)
    assert not bench.run(0.05)[-1].error


@pytest.mark.parametrize("outage", [0.06, 0.5])
def test_a_link_that_returns_after_the_driver_has_gone_leaves_a_stop(wire, outage):
    bench = wire().enable()
    bench.plant.set_faults(["cut_link"])
    bench.run(bench.timeout, PUSH)
    bench.run(outage, NONE, DAMPING)
    bench.driver.close()
    bench.plant.set_faults([])
    bench.bus.serve()
    assert bench.applies(NONE, DAMPING)


@pytest.mark.parametrize("firmware", ["", "old_firmware"])
def test_commands_for_a_third_motor_are_no_state(wire, firmware):
    bench = wire("hardware.cubemars.encoder_ratio=1")
    bench.plant.set_faults(["other_traffic", *firmware.split()])
    readings = bench.run(0.1)
    assert len(readings) == 20
    for reading in readings:
        assert reading.position == pytest.approx(bench.plant.simulator.state[0, :2], abs=0.01)


def test_a_command_on_a_motors_own_id_is_no_state_once_it_replies_on_id_0(wire):
    bench = wire("hardware.emulator.faults=[old_firmware]").enable()
    bench.driver.write(NONE, NONE)
    bench.hear(*(Frame(motor, bytes([motor]) + bytes(7)) for motor in (1, 2)))
    assert not bench.driver.read()


def test_a_frame_that_this_computer_sent_is_no_state():
    motors = "hardware.cubemars={interface: virtual, channel: echo, motor: ak80-6-v1.1}"
    driver = CubeMarsDriver(load_experiment(None, [motors]))
    driver._bus._bus.receive_own_messages = True
    driver.write(NONE, NONE)
    for motor in (1, 2):
        driver._bus.send(motor, bytes([motor]) + bytes(7))
    assert not driver.read()
    driver.close()


def test_another_reply_id_is_named_and_can_be_set(wire):
    bench = wire()
    bench.driver.write(NONE, NONE)
    bench.hear(Frame(85, bench.bus.motors[0].codec.pack_reply(Reply(1, 0, 0, 0))))
    assert not bench.driver.read()
    assert "ID 85 are replies, set hardware.cubemars.reply_id" in bench.driver.trouble
    assert wire("hardware.cubemars.reply_id=85").run(0.02)


def test_another_programs_commands_show_that_the_bus_is_in_use(wire):
    bench = wire()
    assert bench.driver.connected()
    bench.hear(Frame(2, bytes.fromhex("7FFF7FF0000007FF")))
    assert not bench.driver.read() and not bench.driver.connected()


def test_a_reply_that_waited_through_a_stall_keeps_its_age(wire):
    bench = wire().enable()
    asked = bench.plant.time
    bench.driver.write(NONE, NONE)
    bench.bus.serve()
    bench.wait(0.3)
    bench.driver.write(NONE, DAMPING)
    assert [reading.stamp for reading in bench.driver.read()] == [asked]


def test_replies_that_nobody_here_asked_for_are_no_state(wire):
    bench = wire().enable()
    watchdog = bench.open()
    bench.driver.write(NONE, NONE)
    bench.bus.serve()
    bench.wait(0.3)
    watchdog.write(NONE, DAMPING)
    assert not watchdog.read() and watchdog.connected()


def test_replies_that_start_to_lag_never_look_fresh(wire):
    bench, delayed, ages = wire().enable(), [b""] * 20, []
    report = bench.bus.adapter.report
    bench.bus.adapter.report = lambda lines: (delayed.append(lines), report(delayed.pop(0)))
    for _ in range(200):
        ages += [bench.plant.time - reading.stamp for reading in bench.run(TICK, NONE, DAMPING)]
    assert ages and min(ages) >= 20 * TICK


@pytest.mark.parametrize("fault", ["lost_frame", "lost_command"])
def test_lost_frames_cost_no_deadline_and_do_not_add_up(wire, fault):
    bench, readings = wire().enable(), []
    for count in range(10):
        bench.plant.set_faults([fault])
        readings += bench.run(0.02, (0.1 * count, 0.0))
    assert longest_gap(readings, bench.plant.time) < bench.timeout / 2
    assert bench.plant.time - readings[-1].stamp < 1.5 * TICK


@pytest.mark.parametrize(("ratio", "moves"), [(6, [-1, 1]), (9, [-1, 2]), (1, [0, 0])])
def test_the_motors_wake_with_their_zero_whole_rotor_turns_off(wire, ratio, moves):
    bench = wire(f"hardware.cubemars.encoder_ratio={ratio}", "hardware.emulator.start=[-0.9,1.2]")
    error = bench.plant.simulator.state[0, :2] - bench.run(0.02)[-1].position
    assert error == pytest.approx([turns * math.tau / ratio for turns in moves], abs=0.01)


def test_a_power_cycle_is_a_silent_second_and_then_motors_that_are_off_with_another_zero(wire):
    bench = wire("hardware.emulator.start=[0.2,0]").enable()
    bench.run(0.2, PUSH[:1] * 2)
    before = bench.plant.simulator.state[0, :2] - bench.run(1, NONE, DAMPING)[-1].position
    bench.plant.set_faults(["power_cycle"])
    assert not bench.run(0.95, NONE, DAMPING) and not bench.plant.faults
    after = -(bench.run(0.2, NONE, DAMPING)[-1].position - bench.plant.simulator.state[0, :2])
    turns = (after - before) / bench.driver.zero_step
    assert bench.on == [False, False]
    assert turns == pytest.approx(turns.round(), abs=0.01) and turns.round().any()


def test_a_bus_that_breaks_just_after_a_late_reply_still_has_room_for_the_stop():
    """Each motor has half of a queue of ten frames."""
    requests = Requests(Codec.for_motor(MOTORS["ak80-6-v1.1"]))
    push = Command(torque=1.0)
    requests.frames(push, 0.0)
    waiting = requests.frames(push, TICK)  # the bus is broken from here on
    requests.answer(1.5 * TICK)
    for tick in range(2, 12):
        waiting += requests.frames(push, tick * TICK)
    assert len(waiting) == 4
