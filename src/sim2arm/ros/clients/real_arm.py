"""Giving a running arm one goal after another, and measuring what it does.

It never resets the arm or sends it torque, and enables it only if it is told to.
"""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from geometry_msgs.msg import PointStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from sim2arm.control.policy import Policy
from sim2arm.errors import InputError, RunError
from sim2arm.evaluation.real_gap import Attempt, Session
from sim2arm.evaluation.trial_points import TrialPoints
from sim2arm.experiment import Experiment
from sim2arm.ros.clients.arm_requests import ask_arm, granted
from sim2arm.ros.clients.client_node import ClientNode
from sim2arm.ros.clients.goal_client import GoalClient
from sim2arm.ros.interface import messages
from sim2arm.ros.interface.arm_status import HARDWARE, ArmStatus
from sim2arm.ros.interface.gripper import GRIPPER_JOINT
from sim2arm.ros.interface.messages import JointReader, Taken
from sim2arm.tasks.scoring import measure

_MAX_GOALS = 10_000
_MAX_RATE = 2000  # Hz of a topic, which sizes its buffer
_OLDEST_TIP = 250_000_000  # ns
_STATUS_TRANSIT = 0.1  # s by which another node may hear the arm's status later
_QOS = QoSProfile(depth=500, reliability=ReliabilityPolicy.BEST_EFFORT)

Samples = deque[tuple[int, list[float]]]
"""When each was sent, in ns, and its values."""


class RealArm:
    """It declares the node's `goals`, `tip_topic` and `enable` parameters."""

    def __init__(self, node: ClientNode, policy: Policy, experiment: Experiment) -> None:
        self._node = node
        self._experiment = experiment
        self._task = experiment.loaded_task
        self._count = node.setting("goals", 20, "how many goals to give the arm")
        if not 1 <= self._count <= _MAX_GOALS:
            raise InputError(f"goals must be from 1 to {_MAX_GOALS:,}, not {self._count}")
        self._tip_topic = node.setting("tip_topic", "", "a PointStamped that measures the tip")
        self._enables = node.setting("enable", False, "enable the arm first, and disable it after")
        self._goals = GoalClient(node, policy.sha256, self._task.topics)
        size = int(_MAX_RATE * (self._task.steps * self._task.period + 5))
        self._states: Samples = deque(maxlen=size)
        self._torques: Samples = deque(maxlen=size)
        self._tips: Samples = deque(maxlen=size)
        self._policy_setup = policy.setup
        joints = self._task.arm.joint_names
        commanded = (*joints, GRIPPER_JOINT) if self._task.has_gripper else joints
        keep_states = _keeper(self._states, joints, "position", "velocity")
        keep_torques = _keeper(self._torques, commanded, "effort")
        node.listen(JointState, messages.JOINT_STATES, keep_states, _QOS)
        node.listen(JointState, messages.TORQUE_COMMAND, keep_torques, _QOS)
        if self._tip_topic:
            node.listen(PointStamped, self._tip_topic, self._on_tips, _QOS)

    @property
    def _status(self) -> ArmStatus | None:
        status = self._goals.arm.status
        return status if status and status.kind == HARDWARE else None

    def _is_running(self) -> bool:
        return bool(self._status and self._status.is_running)

    def run(self, on_progress: Callable[[float], None]) -> Session:
        """Run the goals. A fault or a signal ends them early, and keeps those that ran."""
        node = self._node
        experiment = self._experiment
        node.wait_for("the hardware node", lambda: self._status, starting=self._enables)
        assert self._status
        trial = TrialPoints(self._policy_setup, experiment, self._status.workspace, self._count)
        if self._enables:
            node.wait_for("the policy node", self._goals.is_ready)
            ask_arm(node, messages.AUTO_ENABLE)
            node.spin_unless_stopped(self._is_running, node.timeout)
        if not self._is_running():  # it does not wait: a later enable must not start its goals
            raise RunError(f"the arm is not enabled ({self._status.cause}): `sim2arm send enable`")
        self._goals.dropped = ""  # from here on, a stop ends the run, whatever follows it
        node.wait_for("the policy node", lambda: self._states and self._torques)
        if self._tip_topic:
            node.wait_for(f"the sender of {self._tip_topic}", lambda: self._tips)
        # The policy node holds a goal back during the ramp, which would count as settling time.
        # It times the ramp from its first state after the status, so a little later than this node.
        wait = experiment.hardware.ramp_time + 2 * self._task.period + _STATUS_TRANSIT
        node.spin_unless_stopped(lambda: False, wait)
        emulated = self._sees_emulator()
        attempts: list[Attempt] = []
        ended_by = ""
        try:
            for _ in range(self._count):
                _, state = self._states[-1]
                attempts.append(self._attempt(trial.draw(np.array(state[:2]))))
                if self._goals.dropped:
                    ended_by = f"During goal {len(attempts)}, {self._goals.dropped}"
                    break
                miss = 1000 * attempts[-1].trace.distance[-1, 0]
                print(f"goal {len(attempts)} of {self._count}: {miss:.1f} mm away", flush=True)
                on_progress(len(attempts) / self._count)
        except (InputError, RunError, KeyboardInterrupt) as error:
            if not attempts:
                raise
            ended_by = f"Only {len(attempts)} goals ran: {str(error) or 'interrupted'}."
        emulated |= self._sees_emulator()  # discovery may take seconds
        if self._enables:  # before the predictions take the processor
            with suppress(RunError, KeyboardInterrupt):  # the hardware node is stopping by itself
                ask_arm(node, "disable")
        arm = "emulated motors" if emulated else "the real arm"
        return Session(arm, self._tip_topic, attempts, ended_by)

    def _sees_emulator(self) -> bool:
        node = self._node
        return ("emulator", node.get_namespace()) in node.get_node_names_and_namespaces()

    def _attempt(self, episode: np.ndarray) -> Attempt:
        node = self._node
        task = self._task
        if task.has_gripper:
            if self._torques[-1][1][2]:
                raise RunError("the gripper is closed: set its object down, or `sim2arm send open`")
            granted(self._goals.grip(False))  # ends a release that has not settled
        if self._goals.dropped:
            raise RunError(self._goals.dropped)
        self._goals.send(task.points_of(episode))
        began = self._goals.accepted_at
        duration = task.steps * task.period

        def is_over() -> bool:
            torques = self._torques
            steps = task.steps
            has_run = len(torques) > steps and torques[-1 - steps][0] > began
            return has_run or bool(self._goals.dropped)

        if not node.spin_unless_stopped(is_over, duration + node.timeout):
            raise RunError("the hardware node or the policy node has stopped")
        if not self._goals.dropped:
            self._goals.check_undisturbed()
        # A step runs from one command to the next. One that was cut short repeats its last step.
        sent, torque = map(np.array, zip(*self._torques, strict=True))
        steps = np.searchsorted(sent, began) + np.arange(task.steps + 1)
        steps = np.minimum(steps, len(sent) - 1)
        state = _latest(self._states, sent[steps])[1]
        position = state[1:, :2]
        velocity = state[1:, 2:]
        tip = task.tip(position)
        if self._tip_topic:
            seen, tip = _latest(self._tips, sent[steps[1:]])
            if (sent[steps[1:]] - seen).max() > _OLDEST_TIP:
                raise RunError(f"the tip on {self._tip_topic} was more than 0.25 s old")
        arm = task.arm
        outside = (
            (position <= arm.lower) | (position >= arm.upper) | (abs(velocity) >= arm.speed_limit)
        )
        limited = outside.any(axis=1) | bool(self._goals.dropped)
        commands = torque[steps[:-1], None]
        gripping = commands[..., -1] > 0.5
        episode["start"] = state[0, :2]
        trace = measure(task, episode, tip[:, None], commands[..., :2], limited[:, None], gripping)
        return Attempt(position, trace)

    def _on_tips(self, taken: Taken) -> None:
        root = self._task.arm.root_frame
        for message, _ in taken:
            if message.header.frame_id.lstrip("/") not in ("", root):
                frame = f"{message.header.frame_id!r:.80}"
                raise InputError(f"the tip on {self._tip_topic} is in {frame}, not in {root!r}")
            point = [message.point.x, message.point.y, message.point.z]
            if np.isfinite(point).all():  # a tracker sends NaN while it has lost the marker
                self._tips.append((time.time_ns(), point))  # its computer's clock may differ


def _keeper(samples: Samples, joints: Sequence[str], *fields: str) -> Callable[[Taken], None]:
    """A callback that keeps these fields of JointState messages."""
    reader = JointReader(joints)

    def keep(taken: Taken) -> None:
        for message, sent in taken:
            if reader.matches(message):
                picked = [reader.pick(getattr(message, field)) for field in fields]
                samples.append((sent, [value for values in picked for value in values]))

    return keep


def _latest(samples: Samples, instants: np.ndarray) -> tuple[Any, Any]:
    """The times and values of the newest sample at each instant."""
    times, values = map(np.array, zip(*samples, strict=True))
    rows = np.maximum(np.searchsorted(times, instants, "right") - 1, 0)
    return times[rows], values[rows]
