"""Each fault, between real processes, with the shipped deadlines and the shipped arm.

The arm is at rest: stop times are in benchmarks/.
"""

import csv
import math
import os
import runpy
import signal
import sys
import time
import warnings
from functools import wraps
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hil_rig import DRIVERS, STEP, Rig, write_report
from ros_harness import Probe, bound_addresses, maps_shared_memory, needs_fast_dds
from simulated_arm import HANGING
from stalls import ATTEMPTS, Stalled

# isort: split
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool

from sim2arm import load_experiment, load_policy
from sim2arm.control.baselines import ComputedTorque, Gains
from sim2arm.control.policy_file import SHIPPED_POLICY, save_policy
from sim2arm.hardware.driver import open_driver
from sim2arm.ros.interface.messages import set_time
from sim2arm.ros.launch.graph import Options, processes

CAN, TOPICS = DRIVERS
FAILS_TO_PARK = """
import runpy
from sim2arm.hardware.drivers.cubemars.driver import CubeMarsDriver

def fail(driver):
    raise RuntimeError("cannot switch off")

CubeMarsDriver.disable = fail
runpy.run_module("sim2arm.ros.nodes.hardware_node", run_name="__main__")
"""


class Rigs:
    """One rig at a time, kept for as long as the tests pass and ask for the same."""

    def __init__(self, folders):
        self._folders = folders
        self._rig = self._kind = None

    def __call__(self, driver, *overrides, policy=""):
        if self._kind != (driver, overrides, policy):
            self.discard()
            folder = self._folders.mktemp("hil")
            self._rig = Rig(folder, driver, *overrides, policy=policy, strict=True)
            self._kind = driver, overrides, policy
        return self._rig

    def discard(self):
        if self._rig:
            self._rig.__exit__()
        self._rig = self._kind = None


@pytest.fixture(scope="module")
def rigs(tmp_path_factory):
    rigs = Rigs(tmp_path_factory)
    yield rigs
    rigs.discard()


def despite_stalls(test):
    """Begin again on a new rig if a stall of the computer stopped the arm, and only then."""

    @wraps(test)
    def repeated(*arguments, rigs, **fixtures):
        for _ in range(ATTEMPTS):
            try:
                return test(*arguments, rigs=rigs, **fixtures)
            except Stalled as stall:
                rigs.discard()
                warnings.warn(f"begun again after a stall: {stall}", stacklevel=1)
            except AssertionError:
                rigs.discard()
                raise
        pytest.fail("this computer is too busy for the shipped deadlines")

    return pytest.mark.realtime(repeated)


def running(rig):
    rig.inject("none")
    rig.start_nodes()
    rig.start_running()
    return rig


def torques(rows):
    return max(abs(rows["torque1"]).max(initial=0), abs(rows["torque2"]).max(initial=0))


def are_off(rig):
    """A CAN motor that is on has its damping, even at rest."""
    last = rig.motors()[-1]
    return last["damping1"] == last["damping2"] == 0


def assert_stopped_and_latched(rig, since, cause):
    """Once the cause has gone, a goal is refused, and commands that pull move no motor."""
    assert cause in rig.await_fault()
    rig.await_stop(since)
    rig.start_nodes()
    rig.spin(0.1)
    rig.await_release()
    released = time.monotonic()
    refused = lambda: any(status.name == "refused" for status in rig.goal_status)  # noqa: E731
    rig.until(refused, lambda: rig.send_goal(rig.near(0.5)), every=0.5)
    rig.asked.clear()
    pulls = lambda: sum(abs(effort[0]) > 2 for _, effort in rig.asked) > 3  # noqa: E731
    rig.until(pulls, lambda: rig.send_command(effort=[3.0, 0.0]), every=0.02)
    rows = rig.motors(released)
    braking = rows["torque1"] * rows["vel1"] < 0
    assert rig.mode == "fault" and (braking | (abs(rows["torque1"]) < 1)).all()


def ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def children(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def policy_killed(rig):
    rig.policy_node.kill()
    rig.policy_node.wait()


def frozen(child, done):
    child.send_signal(signal.SIGSTOP)
    try:
        done()
    finally:
        child.send_signal(signal.SIGCONT)


def policy_frozen(rig):
    frozen(rig.policy_node, rig.await_fault)


def hardware_frozen(rig):
    def watchdog_acts():
        rig.spin(0.2)
        since = time.monotonic()
        rig.await_stop(since)

    frozen(rig.hardware, watchdog_acts)


def watchdog_killed(rig):
    os.kill(children(rig.hardware.pid)[0], signal.SIGKILL)


def two_policies(rig):
    second = rig.launch("policy_node")
    rig.await_fault()
    second.stop()


def command(kind, **fields):
    def send(rig):
        rig.until(lambda: rig.faults, lambda: rig.send_command(**fields))

    send.__name__ = f"{kind}_command"
    return send


def emulated(fault, turn=0.0):
    """Some faults show only under a torque, which a goal `turn` rad away calls for."""

    def inject(rig):
        rig.inject(fault)
        if turn:
            rig.send_goal(rig.near(turn))
        rig.await_fault()
        rig.inject("none")

    inject.__name__ = fault
    return inject


def latched_stop(rig):
    qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    button = rig.publisher(Bool, "stop", qos)
    button.publish(Bool(data=True))
    rig.await_fault()
    button.publish(Bool(data=False))


FAULTS = [
    (CAN, policy_killed, "no fresh command"),
    (CAN, hardware_frozen, "stalled"),
    (CAN, watchdog_killed, "watchdog"),
    (CAN, emulated("motor_error"), "motor 2 reports error 1"),
    (CAN, emulated("no_state"), "no reply from motor"),
    (CAN, emulated("power_cycle"), "no reply from motor"),
    (CAN, emulated("switched_off", 0.05), "motor 2 is off"),
    (CAN, command("nan", effort=[math.nan, 0.0]), "not finite"),
    (CAN, command("oversized", effort=[0.0, 50.0]), "oversized"),
    (CAN, latched_stop, "stop input"),
    (TOPICS, policy_frozen, "no fresh command"),
    (TOPICS, hardware_frozen, "stalled"),
    (TOPICS, two_policies, "two policies"),
    (TOPICS, command("misnamed", name=["shoulder", "wrist"]), "misnamed"),
    (TOPICS, emulated("no_state"), "no fresh state"),
    (TOPICS, emulated("frozen_stamps"), "stamps are frozen"),
    (TOPICS, emulated("deactivated", 0.05), "the commands have no effect"),
]


def faults_of(driver):
    cases = [pytest.param(f, cause, id=f.__name__) for on, f, cause in FAULTS if on == driver]
    return pytest.mark.parametrize(("fault", "cause"), cases)


def check_fault(rig, fault, cause):
    rig.expected = cause
    since = time.monotonic()
    fault(rig)
    assert_stopped_and_latched(rig, since, cause)


def check_ending(rig, end):
    """The motors are left with a stop, by processes that have all ended."""
    watchdog = children(rig.hardware.pid)[0]
    rig.send_goal(rig.near(0.05))
    rig.until(lambda: abs(rig.asked[-1][1][0]) > 0.3, every=0.005)
    since = time.monotonic()
    end()
    rig.await_stop(since)
    rig.until(lambda: ended(watchdog) and ended(rig.hardware.pid))
    rig.until(lambda: torques(rig.motors(since)[-1:]) < STEP)
    with (rig.run / "recording.csv").open() as file:
        assert "preflight" in [row["mode"] for row in csv.DictReader(file)]


def check_signal(rig, number):
    check_ending(rig, lambda: rig.hardware.send_signal(number))
    assert rig.hardware.wait() == 0
    assert (
        "Traceback" not in rig.hardware.output and "watchdog has stopped" not in rig.hardware.output
    )


class TestOnCan:
    @faults_of(CAN)
    @despite_stalls
    def test_a_fault_stops_the_motors_and_latches(self, rigs, fault, cause):
        rig = running(rigs(CAN))
        check_fault(rig, fault, cause)

    @despite_stalls
    def test_the_benchmark_does_not_repeat_an_enable_that_no_stall_has_spoilt(self, rigs):
        benchmark = runpy.run_path(Path(__file__).parents[2] / "benchmarks/hil_stops.py")
        rig = rigs(CAN)
        rig.inject("motor_error")
        with pytest.raises(AssertionError, match="reports error"):
            benchmark["prepare"](rig, "stop_input")

    @despite_stalls
    def test_a_glitch_on_the_bus_is_no_fault(self, rigs):
        rig = running(rigs(CAN))
        estimates = rig.collect(DiagnosticStatus, "estimate")
        harmless = "lost_frame", "garbled_frame", "lost_command", "closed_adapter"
        for fault in (*harmless, *harmless, "other_traffic"):
            rig.inject(fault)
            rig.spin(0.1)
        rig.reach(rig.near())
        estimate = {pair.key: float(pair.value) for pair in rig.until(lambda: estimates)[-1].values}
        assert estimates[-1].name == "admitted" and abs(estimate["holding_torque1"]) < 0.5
        for key in ("inertia1", "inertia2", "delay"):
            room = 3 * estimate[f"{key}_std"]
            assert 0 < room < 2 * estimate[f"{key}_max"]
            assert estimate[f"{key}_min"] - room < estimate[key] < estimate[f"{key}_max"] + room

    @despite_stalls
    def test_the_frames_that_waited_for_a_cut_link_end_with_a_stop(self, rigs):
        rig = running(rigs(CAN))
        rig.expected = "no fresh state"
        cut = rig.inject("cut_link")
        rig.await_fault()
        rig.spin(0.1)
        rig.inject("none")
        assert_stopped_and_latched(rig, cut, "no fresh state")
        first = rig.motors(cut)[0]
        assert first["damping1"] > 0 and abs(first["torque1"]) < STEP

    @despite_stalls
    def test_no_motion_under_a_large_torque(self, rigs):
        rig = running(rigs(CAN))
        since = rig.inject("blocked")
        rig.send_goal(rig.near(0.6))
        rig.await_fault()
        rig.await_release()
        rig.inject("none")
        assert_stopped_and_latched(rig, since, "does not move")

    @despite_stalls
    def test_sighup_parks_the_arm_and_switches_the_motors_off(self, rigs):
        rig = running(rigs(CAN))
        check_signal(rig, signal.SIGHUP)
        rig.until(lambda: are_off(rig), timeout=5)

    @despite_stalls
    def test_the_watchdog_switches_the_motors_off_if_the_node_fails_to(self, rigs, tmp_path):
        """The node closes its end of the serial adapter while the watchdog needs it."""
        rig = rigs(CAN)
        (tmp_path / "node.py").write_text(FAILS_TO_PARK)
        if rig.hardware:
            rig.hardware.stop()
        rig.hardware = rig.launch("hardware_node", script=tmp_path / "node.py")
        rig.until(lambda: rig.mode == "disabled")
        check_ending(running(rig), rig.hardware.terminate)
        assert "cannot switch off" in rig.hardware.output
        rig.until(lambda: are_off(rig), timeout=5)

    @despite_stalls
    def test_the_watchdog_stops_the_arm_if_the_hardware_node_is_killed(self, rigs):
        rig = running(rigs(CAN))
        check_ending(rig, rig.hardware.kill)

    @despite_stalls
    def test_a_frozen_clock_and_then_sigint(self, rigs):
        rig = rigs(CAN)
        clock = rig.node.create_publisher(Clock, "/clock", 10)

        def advance(message=Clock()):  # noqa: B008
            set_time(message.clock, time.time_ns())
            clock.publish(message)

        timer = rig.node.create_timer(0.005, advance)
        rig.start_nodes("-p", "use_sim_time:=true")
        rig.start_running()
        since = time.monotonic()
        rig.expected = "/clock is frozen"
        timer.cancel()
        rig.await_fault()
        timer.reset()
        assert_stopped_and_latched(rig, since, "/clock is frozen")
        rig.start_running()
        check_signal(rig, signal.SIGINT)


class TestOnTopics:
    @faults_of(TOPICS)
    @despite_stalls
    def test_a_fault_stops_the_motors_and_latches(self, rigs, fault, cause):
        rig = running(rigs(TOPICS))
        check_fault(rig, fault, cause)

    @needs_fast_dds
    @despite_stalls
    def test_every_process_binds_loopback_alone_and_maps_no_shared_memory(self, rigs):
        rig = running(rigs(TOPICS))
        watchdog = children(rig.hardware.pid)[0]
        for pid in (rig.emulator.pid, rig.policy_node.pid, rig.hardware.pid, watchdog):
            assert bound_addresses(pid) == {"127.0.0.1"}
            assert not maps_shared_memory(pid)

    @despite_stalls
    def test_missing_velocities_are_no_fault(self, rigs):
        rig = running(rigs(TOPICS))
        rig.inject("no_velocity")
        rig.reach(rig.near())

    @despite_stalls
    def test_sigterm_parks_the_arm(self, rigs):
        rig = running(rigs(TOPICS))
        check_signal(rig, signal.SIGTERM)

    @despite_stalls
    def test_the_last_stop_arrives_although_it_is_lost(self, rigs):
        rig = rigs(TOPICS)
        if rig.hardware:
            rig.hardware.stop()
        rig.inject("blocked")
        driver = open_driver(load_experiment(None, rig.graph["emulator_node"].parameters["set"]))
        with driver.claim:
            since = time.monotonic()
            rig.until(lambda: torques(rig.motors(since)), lambda: driver.write((1.0, 0.0), (0, 0)))
            rig.inject("blocked,lost_command")
            driver.write((0.0, 0.0), (0, 0))
            driver.close()
        rig.until(lambda: not torques(rig.motors(since)[-1:]), timeout=5)
        rig.inject("none")

    @despite_stalls
    def test_the_watchdog_outlives_the_launchers_process_group(self, rigs):
        rig = rigs(TOPICS)
        rig.inject("no_effort")  # as on hardware that reports none
        rig.start_launcher()
        rig.start_running()
        rig.hardware = SimpleNamespace(pid=children(rig.launcher.pid)[-1])
        check_ending(rig, lambda: os.killpg(rig.launcher.pid, signal.SIGKILL))
        rig.hardware = None

    @despite_stalls
    def test_a_runaway_is_braked(self, rigs):
        """Last, because it leaves the arm beside a stop."""
        rig = running(rigs(TOPICS))
        rig.expected = "no fresh command"
        rig.policy_node.stop()
        rig.await_fault()
        answers = rig.publisher(JointState, "torque_command")
        push = JointState(name=rig.policy.joint_names, effort=[0.0, 0.0])

        def answer(state):
            push.header, push.effort = state.header, [0.0, 1.5 * (rig.mode == "running")]
            answers.publish(push)

        rig.node.create_subscription(JointState, "joint_states", answer, 1)
        rig.start_running()
        assert "limit" in rig.await_fault()
        rig.await_release()
        assert rig.mode == "fault"


@despite_stalls
def test_the_watchdog_lets_a_hanging_arm_sink(rigs, tmp_path):
    gains = Gains(4, 4, 8, 8, 1.5, 1.5, 0.01, 1, 1, 0.1)
    policy = tmp_path / "policy.npz"
    save_policy(ComputedTorque(load_experiment(None, HANGING), gains), policy)
    rig = running(rigs(TOPICS, policy=str(policy)))
    rig.send_goal(rig.policy.task.tip(np.array([0.6, 0.2])))
    rig.until(lambda: rig.state.position[0] > 0.45)
    watchdog, since = children(rig.hardware.pid)[0], time.monotonic()
    rig.hardware.kill()
    rig.until(lambda: ended(watchdog))
    rows = rig.motors(since)
    rigs.discard()
    on_the_way = rows[(rows["pos1"] > 0.15) & (rows["pos1"] < 0.35)]
    assert np.median(abs(on_the_way["vel1"])) < 0.7  # a fall passes here at 1.5 rad/s
    assert abs(rows[-1]["pos1"]) < 0.1 and torques(rows[-1:]) == 0


def test_hil_keeps_away_from_a_real_arms_port_and_topics():
    real = ("hardware.cubemars.channel=can0", "hardware.ros2_control.commands=/real/commands")
    for process in processes("hil", Options(overrides=real)):
        last = dict(setting.split("=", 1) for setting in process.parameters["set"])
        assert "sim2arm-motors-" in last["hardware.cubemars.channel"]
        assert last["hardware.ros2_control.commands"] == "/sim2arm/emulator/commands"


def test_a_real_arm_needs_a_report_that_passed_the_policy(tmp_path):
    failed = write_report(tmp_path / "report.json", load_policy(), passed=False)
    common = {"policy": str(SHIPPED_POLICY), "out": str(tmp_path / "run")}
    common["set"] = ["hardware.driver=ros2_control"]
    with Probe() as probe:
        launcher = probe.spawn([sys.executable, "-m", "sim2arm", "up", "hardware"])
        assert launcher.wait() == 2 and "--report" in launcher.output
        for parameters, cause in (
            ({}, "--report"),
            ({"report": str(failed)}, "did not pass"),
            ({"emulated": True}, "are emulated"),
        ):
            node = probe.start("hardware_node", **common | parameters)
            assert node.wait() == 2 and cause in node.output
    assert not (tmp_path / "run").exists()


@despite_stalls
def test_after_a_power_cycle_geared_motors_run_again_only_once_homed(rigs, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    rig = rigs(CAN, "hardware.cubemars.encoder_ratio=6")
    running(rig).send_goal(rig.policy.task.tip(np.array([0.7, 0.9])))
    rig.until(lambda: rig.state.position[0] > 0.5)
    rig.enable(False)
    rig.come_to_rest()
    rig.inject("power_cycle")
    rig.until(lambda: any("must be homed" in fault for fault in rig.faults))
    assert "must be homed" in rig.enable().message
    rig.inject("to_rest_pose")
    rig.spin(0.3)
    send = [sys.executable, "-m", "sim2arm", "send", "home", "--namespace", rig.namespace]
    assert rig.spawn(send).wait() == 0
    rig.start_running()
    rig.spin(0.5)
    truth = rig.motors(time.monotonic() - 0.2)[-1]
    assert list(rig.state.position) == pytest.approx([truth["pos1"], truth["pos2"]], abs=0.05)
