"""The nodes of `hil` as separate processes, each of which a test or a benchmark can break."""

import bisect
import gc
import json
import math
import sys
import time
from pathlib import Path

import numpy as np
from ros_harness import Probe
from stalls import ATTEMPTS, Stalled, StallMeter

# isort: split
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool
from std_srvs.srv import SetBool

from sim2arm import load_policy
from sim2arm.control.policy_file import SHIPPED_POLICY
from sim2arm.experiment import with_overrides
from sim2arm.hardware.controller import ENABLING
from sim2arm.ros.interface import messages
from sim2arm.ros.launch.graph import Options, Process, processes

DRIVERS = ("cubemars", "ros2_control")
# For tests of anything but faults and deadlines. Those keep the shipped ones: see stalls.py.
PATIENT = ("hardware.timeout=0.5",)
# With an absolute encoder, a node that starts again needs no homing.
MOTORS = ("hardware.cubemars.motor=ak80-6-v1.1", "hardware.cubemars.encoder_ratio=1")
STEP = 0.01  # N m: more than the CAN frame's step


def write_report(path, policy, passed=True, overrides=()):
    """The part of a report that clears a policy, without the minute that measuring it takes."""
    report = {"version": 2, "passed": passed, "policy": {"sha256": policy.sha256}}
    experiment = with_overrides(policy.experiment, overrides)
    path.write_text(json.dumps(report | {"experiment": experiment.model_dump(mode="json")}))
    return path


class Arm(Probe):
    """What any user of a hardware node sees, whether its motors are real or not."""

    def __init__(self, policy=None):
        super().__init__()
        self.policy = load_policy(policy)
        self.status = self.state = None
        self.faults, self.emulator_status = [], {}
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)
        self.node.create_subscription(JointState, "joint_states", self._on_state, 1)
        self.goal_status = self.collect(DiagnosticStatus, "goal_status")
        self._goals = self.node.create_publisher(PointStamped, "goal", messages.EVENTS)
        self._enable = self.node.create_client(SetBool, "enable")
        self._stop = self.node.create_publisher(Bool, "stop", 10)

    @property
    def mode(self):
        return self.status and {v.key: v.value for v in self.status.values}.get("mode")

    def enable(self, on=True):
        """Ask again if nothing happens: a request to a node that has just started can be lost."""
        futures = []

        def ask():
            if not futures or self.mode not in ENABLING:
                futures.append(self._enable.call_async(SetBool.Request(data=on)))

        self.until(self._enable.service_is_ready)
        reply = self.until(lambda: [f.result() for f in futures if f.done()], ask, every=2)[0]
        if on and reply.success:
            self.spin(1, lambda: self.mode in ("running", "shadow"))
        return reply

    def start_running(self):
        reply = self.enable()
        assert reply.success, reply.message
        self.faults.clear()

    def press_stop(self, pressed=True):
        self.until(lambda: self._stop.get_subscription_count() >= 2)  # the reliable one too
        self._stop.publish(Bool(data=pressed))

    def release_stop(self):
        """A topic and a service keep no order between them, so this gives the topic a start."""
        self.press_stop(False)
        self._stop.wait_for_all_acked()
        self.spin(0.05)

    def send_goal(self, goal):
        self.until(lambda: self._goals.get_subscription_count() >= 2)
        self.goal_status.clear()
        self._goals.publish(PointStamped(point=Point(x=goal[0], y=goal[1], z=goal[2])))

    def reach(self, goal):
        self.send_goal(goal)
        self.until(lambda: self.faults or any(s.name == "reached" for s in self.goal_status))
        assert not self.faults, self.faults

    def near(self, angle=0.1):
        """A goal that a small turn of the first joint reaches."""
        self.until(lambda: self.state)
        task = self.policy.task
        first, second = np.clip(
            self.state.position, task.ik.pose_lower + 0.1, task.ik.pose_upper - 0.1
        )
        return task.tip(np.array([first - math.copysign(angle, first), second]))

    def await_fault(self):
        """The cause that the hardware node latches."""
        return self.until(lambda: self.faults)[0]

    def come_to_rest(self):
        self.state = None
        self.until(lambda: self.state and max(map(abs, self.state.velocity)) < 0.1)

    def _on_state(self, message):
        self.state = message

    def _on_diagnostics(self, message):
        for status in message.status:
            if status.name == f"{self.namespace}/hardware":
                self.status = status
                if status.level == DiagnosticStatus.ERROR and status.message not in self.faults:
                    self.faults.append(status.message)
            elif status.name == f"{self.namespace}/emulator":
                self.emulator_status = {value.key: value.value for value in status.values}


class Rig(Arm):
    """The emulator logs each command that its motors get, on the clock that all processes share.

    A `strict` rig raises Stalled as soon as a stall of the computer has stopped the arm.
    """

    def __init__(self, folder, driver, *overrides, policy="", strict=False):
        super().__init__(policy or None)
        gc.freeze()  # this process can be the policy or the clock, which a collection would stall
        self._strict = strict
        self._meter = StallMeter()
        self.stall = None  # a fault that a stall has caused since `start_running`
        self.expected = None  # words of the fault that a test causes, which is no stall
        self._motor_rows = []
        self._motor_log_read = 0  # bytes
        self.folder, self.driver, self._runs = Path(folder), driver, 0
        overrides = (f"hardware.driver={driver}", *MOTORS, *overrides)
        options = Options(policy=policy, overrides=overrides, namespace=self.namespace)
        self.graph = {process.executable: process for process in processes("hil", options)}
        self.asked = []  # each command's stamp and torques
        self.node.create_subscription(JointState, "torque_command", self._on_command, 100)
        self._commands = self.node.create_publisher(JointState, "torque_command", 10)
        self.emulator = self.launch("emulator_node", log=str(self.folder / "motors.csv"))
        self.hardware = self.policy_node = self.launcher = None
        self._injected = "none"

    def __exit__(self, *_):
        with self._meter:
            super().__exit__()
        gc.unfreeze()

    def spin(self, seconds, done=lambda: False):
        def done_unless_stalled():
            if self._strict and self.stall:
                raise Stalled(self.stall)
            return done()

        return super().spin(seconds, done_unless_stalled)

    def start_running(self):
        self.expected = None
        for _ in range(ATTEMPTS):
            self.stall = None
            if (reply := self.enable()).success or not self.spin(0.1, lambda: self.stall):
                break
        assert reply.success, reply.message
        self.faults.clear()

    def launch(self, executable, *arguments, script=None, **parameters):
        """Start a node of the graph, or a Python `script` with that node's arguments."""
        if executable == "hardware_node":
            parameters["out"] = str(self._new_run())
        parameters = self.graph[executable].parameters | parameters
        if script is None:
            return self.start(executable, *arguments, **parameters)
        ros_arguments = Process(executable, parameters).ros_arguments(self.namespace)
        return self.spawn([sys.executable, str(script), "--ros-args", *ros_arguments, *arguments])

    def start_nodes(self, *arguments):
        """Start whichever of the policy node and the hardware node is not running."""
        if self.policy_node is None or self.policy_node.poll() is not None:
            self.policy_node = self.launch("policy_node")
        if self.hardware is None or self.hardware.poll() is not None:
            self.hardware = self.launch("hardware_node", *arguments)
            self.until(lambda: self.mode == "disabled")

    def start_launcher(self):
        """`sim2arm up hardware` in a process group of its own, with the emulator as its arm."""
        for child in (self.hardware, self.policy_node):
            if child:
                child.stop()
        self.until(lambda: self.emulator_status)
        self.spin(0.1)
        report = write_report(self.folder / "report.json", self.policy)
        arguments = ["up", "hardware", "--policy", SHIPPED_POLICY, "--report", report]
        arguments += ["--namespace", self.namespace, "--out", self._new_run()]
        settings = self.graph["policy_node"].parameters["set"]
        arguments += [f"--set={each}" for each in settings if each.startswith("hardware.")]
        command = [sys.executable, "-m", "sim2arm", *map(str, arguments)]
        self.launcher = self.spawn(command, start_new_session=True)
        self.until(lambda: self.mode == "disabled")

    def inject(self, faults):
        """Replace the emulator's faults, and return when it did."""
        asked = time.monotonic()
        self.until(lambda: self.emulator_status)
        if faults != self._injected:
            assert self.set_parameters("emulator", faults=faults).successful
            self.until(lambda: float(self.emulator_status["since"]) > asked)
            self._injected = faults
        return float(self.emulator_status["since"])

    def send_command(self, **changes):
        """Answer the newest state in the policy's stead."""
        self.until(self._commands.get_subscription_count)
        fields = {"name": self.policy.joint_names, "effort": [0.1, 0.1]} | changes
        self._commands.publish(JointState(header=self.state.header, **fields))

    def motors(self, since=0.0):
        """The commands that the motors got, as records with motors.csv's columns."""
        rows = self._motor_rows
        with (self.folder / "motors.csv").open() as log:
            header = log.readline()
            start = self._motor_log_read or len(header)
            log.seek(start)
            lines = log.read().split("\n")[:-1]
        self._motor_log_read = start + sum(len(line) + 1 for line in lines)
        rows += [tuple(map(float, line.split(","))) for line in lines]
        first = bisect.bisect_left(rows, (since,))
        return np.array(rows[first:], [(name, float) for name in header.strip().split(",")])

    def swing(self):
        """Send the arm far away, and return once it is gathering speed, or False on a fault."""
        self.spin(0.05)
        bearing = -math.copysign(1.5, self.state.position[0] + self.state.position[1] / 2)
        goal = self.policy.arm.from_plane(0.8 * math.cos(bearing), 0.8 * math.sin(bearing))
        # Again and again: a policy node that has just started may not have found this sender.
        self.until(
            lambda: self.faults or abs(self.state.velocity[0]) > 0.6,
            lambda: self.send_goal(goal),
            every=0.5,
        )
        return not self.faults

    def is_stop(self, rows):
        """Which commands are stops: they take energy out, and the policy did not ask for them."""
        torque = np.column_stack([rows["torque1"], rows["torque2"]])
        asked = np.array([effort for _, effort in self.asked[-400:]])
        obeyed = (abs(torque[:, None] - asked).max(axis=2) < STEP).any(axis=1)
        power = rows["torque1"] * rows["vel1"] + rows["torque2"] * rows["vel2"]
        if self.driver == "cubemars":
            is_off = torque == 0  # no frame can say exactly 0
            damping = np.column_stack([rows["damping1"], rows["damping2"]])
            return ((damping > 0) | is_off).all(axis=1)
        return (abs(torque).max(axis=1) == 0) | (~obeyed & (power < 0))

    def await_stop(self, since):
        """When the motors first got a stop after `since`."""

        def first():
            rows = self.motors(since)
            return rows["clock"][self.is_stop(rows)][:1].tolist()

        return self.until(first)[0]

    def await_release(self):
        """Wait until the motors' last commands are no torque."""

        def released():
            rows = self.motors(self._last_command_time() - 0.1)
            torque = max(abs(rows["torque1"]).max(), abs(rows["torque2"]).max())
            return torque < STEP

        self.until(released)

    def _last_command_time(self):
        self.motors(math.inf)
        return self._motor_rows[-1][0]

    def _new_run(self):
        self._runs += 1
        self.status, self.run = None, self.folder / f"run{self._runs}"
        return self.run

    def _on_diagnostics(self, message):
        before = self.status and self.status.message
        super()._on_diagnostics(message)
        if self.mode == "fault" and (cause := self.status.message) != before:
            is_expected = self.expected is not None and self.expected in cause
            when = messages.stamp_of(message) / 1e9
            if not is_expected and self._meter.explains(cause, when):
                self.stall = cause

    def _on_command(self, message):
        if len(message.effort) == 2:
            self.asked.append((messages.stamp_of(message), list(message.effort)))
