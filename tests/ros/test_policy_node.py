"""The policy node as a real process, fed the joint states that real drivers send."""

import math
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from ros_harness import PATIENCE, Probe

import sim2arm

pytest.importorskip("rclpy")
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped
from sensor_msgs.msg import JointState

from sim2arm.control.adaptation.records import AdaptiveGains
from sim2arm.control.baselines import AdaptiveComputedTorque
from sim2arm.control.policy_file import save_policy
from sim2arm.ros.interface import messages
from sim2arm.ros.interface.arm_status import ARM_STATUS, HARDWARE, ArmStatus

PERIOD = 20_000_000
GOAL = (0.4, 0.4, 0.0)


class Driver:
    """Stands where the arm's node does. It publishes best-effort, as many drivers do."""

    def __init__(self, probe, **parameters):
        self.probe, self.time, self.epoch = probe, 10**12, ""
        # Without a /clock, `use_sim_time` must stop nothing.
        self.child = probe.start("policy_node", use_sim_time=True, **parameters)
        self.commands = probe.collect(JointState, "torque_command")
        self.statuses = probe.collect(DiagnosticStatus, "goal_status")
        self.states = probe.publisher(JointState, "joint_states", messages.SUBSCRIBE)
        self.goals = probe.publisher(PointStamped, "goal", subscribers=2)
        probe.until(lambda: self.statuses, lambda: self.goals.publish(PointStamped()))

    def state(self, position, velocity=(0, 0), names=("shoulder", "elbow"), step=PERIOD):
        self.time += step
        message = JointState(name=names, position=position, velocity=velocity)
        message.header.frame_id = self.epoch
        messages.set_time(message.header.stamp, self.time)
        return message

    def exchange(self, message):
        """The torque that answers `message`."""
        self.probe.until(
            lambda: self.commands and self.commands[-1].header == message.header,
            lambda: self.states.publish(message),
        )
        assert self.commands[-1].name == ["shoulder", "elbow"]
        return np.array(self.commands[-1].effort)

    def goal(self, point, frame="", publisher=None):
        message = PointStamped(point=Point(**dict(zip("xyz", point, strict=True))))
        message.header.frame_id = frame
        messages.set_time(message.header.stamp, stamp := len(self.statuses) + 1)

        def reply():
            return next((s for s in self.statuses if s.values[3].value == str(stamp)), None)

        return self.probe.until(reply, lambda: (publisher or self.goals).publish(message), 1.0)


@pytest.fixture(scope="module")
def running():
    with Probe() as probe:
        yield Driver(probe)


@pytest.fixture
def driver(running):
    running.epoch = messages.new_epoch()
    return running


def motion(steps, period=0.02):
    time = period * np.arange(steps)[:, None]
    return 0.5 * np.sin([2, 3] * time), 0.5 * np.cos([2, 3] * time) * [2, 3]


def test_torques_are_load_policys_whatever_the_order_and_company_of_the_joints(driver):
    policy, random = sim2arm.load_policy(), np.random.default_rng(0)
    assert driver.goal(GOAL).name == "accepted"
    for position, velocity in zip(*motion(200), strict=True):
        order = random.permutation(3)
        names = np.array(["shoulder", "elbow", "gripper"])[order].tolist()
        state = driver.state(*(np.append(v, math.nan)[order] for v in (position, velocity)), names)
        state.effort = [math.nan] * 3
        assert driver.exchange(state) == pytest.approx(policy(position, velocity, GOAL), abs=1e-9)


def test_a_repeated_or_bad_state_leaves_the_history_alone(driver):
    policy = sim2arm.load_policy()
    for position, velocity in zip(*motion(6), strict=True):
        state, expected = driver.state(position, velocity), policy(position, velocity, None)
        for _ in range(2):
            driver.commands.clear()
            assert driver.exchange(state) == pytest.approx(expected, abs=1e-9)
            driver.states.publish(driver.state([math.nan, 0], step=0))
            driver.states.publish(driver.state([0.1], [], ["gripper"], step=0))
            driver.states.publish(driver.state([0.1], step=0))
    assert "refused a joint state: its position is missing or not finite" in driver.child.output


@pytest.mark.parametrize("missing", [[], [math.nan, math.nan]])
def test_missing_velocities_are_estimated(driver, missing):
    policy, speed = sim2arm.load_policy(), np.array([0.3, -0.2])
    driver.time += 100 * PERIOD
    for step in range(8):
        position = speed * 0.02 * step
        expected = policy(position, speed * (step > 0), None)
        assert driver.exchange(driver.state(position, missing)) == pytest.approx(expected, abs=1e-6)


def test_fast_state_is_answered_once_a_period(driver):
    driver.exchange(driver.state([0, 0]))
    driver.commands.clear()
    for _ in range(20):
        for _ in range(4):
            driver.states.publish(driver.state([0, 0], step=PERIOD // 5))
        driver.exchange(driver.state([0, 0], step=PERIOD // 5))
    # A state that waits long for the next one is answered too, which a slow machine may cause.
    assert 20 <= len({messages.stamp_of(command) for command in driver.commands}) <= 30


def test_after_a_stall_it_acts_on_the_newest_state(driver):
    driver.exchange(driver.state([0, 0]))
    driver.child.send_signal(signal.SIGSTOP)
    try:
        driver.probe.spin(0.1)
        driver.commands.clear()
        for _ in range(30):
            driver.states.publish(newest := driver.state([0, 0]))
        driver.probe.spin(0.1)
    finally:
        driver.child.send_signal(signal.SIGCONT)
    driver.exchange(newest)
    assert len({messages.stamp_of(command) for command in driver.commands}) <= 3


@pytest.mark.parametrize(
    ("point", "frame", "cause"),
    [
        ((2.0, 0.0, 0.0), "", "unreachable"),
        ((0.4, 0.4, 0.5), "", "off the arm's plane"),
        ((math.nan, 0.4, 0.0), "", "not finite"),
        (GOAL, "camera", "'camera'"),
    ],
)
def test_a_bad_goal_is_refused_and_the_old_one_stays(driver, point, frame, cause):
    policy = sim2arm.load_policy()
    assert driver.goal(GOAL, policy.arm.root_frame).name == "accepted"
    status = driver.goal(point, frame)
    assert status.name == "refused" and cause in status.message
    assert driver.exchange(driver.state([0, 1])) == pytest.approx(policy([0, 1], [0, 0], GOAL))


def test_a_new_epoch_clears_the_goal_and_the_history(driver):
    best_effort = driver.probe.publisher(PointStamped, "goal", messages.SUBSCRIBE)
    assert driver.goal(GOAL, publisher=best_effort).name == "accepted"
    driver.exchange(driver.state([0, 1], [1, 1]))
    driver.epoch = messages.new_epoch()
    holding = sim2arm.load_policy()([0.2, 1], [0, 0], None)
    assert driver.exchange(driver.state([0.2, 1])) == pytest.approx(holding)
    driver.probe.until(lambda: driver.statuses[-1].name == "cleared")


@pytest.mark.realtime
def test_on_hardware_it_keeps_to_the_guards_workspace_and_waits_for_the_ramp(tmp_path):
    experiment, box = sim2arm.load_experiment(), [[-1, 1], [-1, 0.5], [0, 0]]
    policy = AdaptiveComputedTorque(experiment, AdaptiveGains())
    save_policy(policy, tmp_path / "policy.npz")
    confined = policy.confined_to(sim2arm.load_experiment(None, [f"hardware.workspace={box}"]))
    at_the_wall = [0.0, 1.45], [1.0, 0.0]  # and moving into it
    assert policy.task.tip(np.array(at_the_wall[0]))[1] == pytest.approx(0.495, abs=0.005)
    retreat = confined(*at_the_wall, None)
    assert retreat != pytest.approx(policy(*at_the_wall, None), abs=0.01)
    with Probe() as probe:
        driver = Driver(probe, policy=str(tmp_path / "policy.npz"))
        statuses = probe.publisher(DiagnosticStatus, ARM_STATUS, messages.LATCHED)

        def answer(mode, *state):
            status = ArmStatus(HARDWARE, box, mode=mode, epoch=driver.epoch)
            statuses.publish(status.to_message())
            probe.spin(0.02)
            return driver.exchange(driver.state(*state))

        driver.epoch = messages.new_epoch()
        driver.exchange(driver.state(*at_the_wall))  # a node that starts late hears this first
        probe.until(lambda: answer("armed", *at_the_wall) == pytest.approx(retreat), every=1e-3)

        driver.epoch = messages.new_epoch()
        for _ in range(10):  # these answers are lost, so the ramp has not begun
            answer("armed", [-0.8, 1.0])
        began = time.monotonic()
        answer("running", [-0.8, 1.0])
        status = driver.goal(policy.task.tip(np.array([-0.5, 1.0])).tolist())
        assert status.name == "accepted", status.message
        probe.until(lambda: abs(answer("running", [-0.8, 1.0])).max() > 0.1, every=1e-3)
        assert time.monotonic() - began >= experiment.hardware.ramp_time


def test_it_sleeps_while_idle_even_beside_a_best_effort_goal_sender(driver):
    def ticks():
        return sum(map(int, Path(f"/proc/{driver.child.pid}/stat").read_text().split()[13:15]))

    driver.probe.publisher(PointStamped, "goal", messages.SUBSCRIBE)
    before = ticks()
    driver.probe.spin(1.0)
    assert ticks() - before < 20  # hundredths of a second of its own CPU time


def test_its_timers_run_without_a_clock(driver):
    heard, name = driver.probe.collect(DiagnosticArray, "/diagnostics"), driver.probe.namespace
    driver.probe.until(lambda: any(each.status[0].name == f"{name}/policy" for each in heard))


@pytest.mark.parametrize("is_cached", [True, False])
def test_it_uses_machine_code_that_is_ready_and_never_waits_for_a_compiler(
    is_cached, monkeypatch, tmp_path
):
    policy = sim2arm.load_policy()
    policy.compiled()
    monkeypatch.delenv("SIM2ARM_COMPILED")
    if not is_cached:
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with Probe() as probe:
        driver = Driver(probe)
        assert driver.goal(GOAL).name == "accepted"
        for position, velocity in zip(*motion(50), strict=True):
            torque = driver.exchange(driver.state(position, velocity))
            assert torque == pytest.approx(policy(position, velocity, GOAL), abs=1e-9)
        assert ("runs compiled" if is_cached else "runs in plain Python") in driver.child.output
    assert not list(tmp_path.rglob("*.nbc"))


def test_without_numba_it_stays_light(driver):
    process = Path(f"/proc/{driver.child.pid}")
    libraries = (process / "maps").read_text()
    assert not [name for name in ("torch", "llvmlite", "pybullet") if name in libraries]
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    assert int(status["VmHWM"].split()[0]) < 150_000
    assert status["Name"].strip() == "policy_node"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_it_cleanly(number):
    with Probe() as probe:
        child = probe.start("policy_node")
        probe.until(lambda: probe.node.count_publishers("torque_command"))
        child.send_signal(number)
        assert child.wait(PATIENCE) == 0
        assert "Traceback" not in child.output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-p", "polcy:=a.npz"], "Did you mean 'policy'?"),
        (["-p", "policy:=absent.npz"], "absent.npz"),
        (["-p", "policy:=1.5"], "must be text"),
        (["-p", "policy_node:policy:=a.npz"], "which ROS ignores"),
        (["--params-file", "absent.yaml"], "absent.yaml"),
    ],
)
def test_bad_parameters_are_named(arguments, cause):
    with Probe() as probe:
        child = probe.start("policy_node", *arguments)
        assert child.wait(PATIENCE) == 2
        assert cause in child.output and "Traceback" not in child.output
