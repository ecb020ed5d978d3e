"""The policy node: joint states and goals in, torques out. The same on a simulator and a robot."""

import gc
import math
import os
import time
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from sensor_msgs.msg import JointState

from sim2arm.control.policy import Policy
from sim2arm.errors import InputError
from sim2arm.hardware.velocity import VelocityEstimator
from sim2arm.ros.interface import messages
from sim2arm.ros.interface.gripper import GRIPPER_JOINT
from sim2arm.ros.interface.messages import JointReader, Taken, epoch_time, stamp_of
from sim2arm.ros.policy.goals import Goals
from sim2arm.ros.policy.pacing import Decimator, Lateness
from sim2arm.ros.runtime.main import run_node
from sim2arm.ros.runtime.node import OK, BaseNode

_FORGET_AFTER = 25  # periods without a state, after which the history describes another motion
_PATIENCE = 1.5  # periods that a state which was passed over waits for a better one
_SILENCE = 1.0  # s without a state before the diagnostics say so
_COMPILED = "SIM2ARM_COMPILED"  # 0 saves the time and the memory that numba takes to load


@dataclass(slots=True)
class _State:
    header: Any
    stamp: int
    instant: int  # ns: the stamp or, where the sender's stamps are of no use, when it was sent
    names: list[str]
    position: list[float]
    velocity: list[float]


class PolicyNode(BaseNode):
    """Answers one state a control period with a torque that carries the state's header."""

    def __init__(self) -> None:
        super().__init__("policy")
        simulated = self.setting("simulated", False, "ignore the experiment.yaml beside the policy")
        policy, experiment = self.load_policy(deployed=not simulated)
        self._policy = self._fastest(policy)
        self._experiment = experiment
        self._has_gripper = experiment.loaded_task.has_gripper
        period = self._policy.period
        self._reader = JointReader(self._policy.joint_names, messages.MAX_ARMS)
        self._decimator = Decimator(period)
        self._lateness = Lateness(period)
        self._estimator = VelocityEstimator(period)
        self._newest: _State | None = None
        self._answered: _State | None = None
        self._epoch = ""
        self._heard_at = -math.inf
        self._command = JointState()
        self._commands = self.create_publisher(
            JointState, messages.TORQUE_COMMAND, messages.PUBLISH
        )
        self._goals = Goals(self, self._policy, experiment)
        self.listen(JointState, messages.JOINT_STATES, self._on_states)
        self.every(_SILENCE / 2, self._report)
        gc.freeze()  # a collection then has little to look through

    def run(self) -> int:
        patience = _PATIENCE * self._policy.period
        while not self.signals:
            self.spin_once(patience)
            state = self._newest
            waited = time.monotonic() - self._heard_at
            if state and state is not self._answered and waited >= patience:
                self._answer(state)  # the sender may be waiting for this very answer
        return 0

    def _fastest(self, policy: Policy) -> Policy:
        """`policy` compiled, if numba has its machine code ready: compiling would take 10 s.

        This comes before the first answer, as importing numba would stall a running arm.
        """
        if policy.model is None or os.environ.get(_COMPILED) == "0" or not find_spec("numba"):
            return policy
        try:
            from sim2arm.compiling import only_cached

            with only_cached():
                compiled = policy.compiled()
        except Exception as error:  # whatever is wrong with numba or its cache, the arm can run
            self.get_logger().info(f"the policy runs in plain Python, which is slower: {error}")
            return policy
        self.get_logger().info("the policy runs compiled")
        return compiled

    def _on_states(self, taken: Taken) -> None:
        due = repeated = False
        for message, sent in taken:
            try:
                state = self._read(message, sent)
            except InputError as error:
                # Other joints, such as a gripper's, may share the topic.
                if self._reader.matches(message) or time.monotonic() - self._heard_at > _SILENCE:
                    self.refuse("a joint state", error)
                continue
            if state is self._newest:
                repeated = True
                continue
            if self._is_apart(self._newest, state):
                self._estimator = VelocityEstimator(self._policy.period)
            self._newest = state
            self._heard_at = time.monotonic()
            self._estimator.add(state.instant, state.position)
            due |= self._decimator.is_due(state.instant) or state.header.frame_id != self._epoch
            due &= not self._lateness.is_late(sent, time.time_ns())
        if due and self._newest:
            self._answer(self._newest)
        elif repeated and self._newest is self._answered:
            self._commands.publish(self._command)  # the answer was lost; the history stays as it is

    def _read(self, message: Any, sent: int) -> _State:
        """The state in `message`; for a repeat of the newest one, that very object."""
        reader = self._reader
        last = self._newest
        position = reader.read(message, "position")
        stamp = stamp_of(message)
        frozen = last is not None and stamp == last.stamp
        if stamp and frozen and last and (position, message.header) == (last.position, last.header):
            return last
        instant = sent if frozen or not stamp else stamp
        velocity = reader.pick(message.velocity)
        return _State(message.header, stamp, instant, reader.names, position, velocity)

    def _is_apart(self, last: _State | None, state: _State) -> bool:
        """Whether `state` begins another motion than the one that `last` was part of."""
        if last is None:
            return True
        epoch = state.header.frame_id
        return (
            not 0 <= (state.instant - last.instant) * 1e-9 <= _FORGET_AFTER * self._policy.period
            or len(last.position) != len(state.position)
            or (epoch != last.header.frame_id and epoch_time(epoch) is not None)
        )

    def _answer(self, state: _State) -> None:
        arms = len(state.position) // 2
        if state.header.frame_id != self._epoch:
            self._epoch = state.header.frame_id
            self._goals.begin(self._epoch)
        if self._is_apart(self._answered, state):
            self._policy.reset()
        self._follow_workspace()
        policy = self._policy
        position = state.position
        velocity = state.velocity
        if not math.isfinite(sum(velocity)):
            velocity = self._estimator.velocity()
        goal, waiting = self._goals.next(position)
        with np.errstate(all="ignore"):  # the arm's node refuses a torque that is not finite
            if arms == 1:
                torque = policy(position, velocity, goal, waiting)
            else:
                positions, velocities = np.reshape([position, velocity], (2, -1, 2))
                torque = policy(positions, velocities, goal, waiting)
        command = self._command
        names = state.names
        effort = torque.ravel().tolist()
        if self._has_gripper:
            names = names + messages.joint_names([GRIPPER_JOINT], arms)
            effort += self._goals.closed[:arms].astype(float).tolist()
        command.header = state.header
        command.name = names
        command.effort = effort
        self._commands.publish(command)
        self._answered = state
        self._goals.watch(position)

    def _follow_workspace(self) -> None:
        """Keep the limit filter to the guard's workspace, which may be heard after its states."""
        experiment = self._experiment
        box = self._goals.workspace
        workspace = tuple(map(tuple, box)) if box else None
        if workspace != experiment.hardware.workspace:
            hardware = experiment.hardware.model_copy(update={"workspace": workspace})
            self._experiment = experiment.model_copy(update={"hardware": hardware})
            self._policy = self._policy.confined_to(self._experiment)

    def _report(self) -> None:
        doing = "answering" if time.monotonic() - self._heard_at < _SILENCE else "waiting for"
        self.diagnose(OK, f"{doing} joint states", policy=self._policy.sha256)


if __name__ == "__main__":
    run_node("policy_node", PolicyNode)
