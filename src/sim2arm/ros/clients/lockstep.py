"""Running episodes on the simulator and policy nodes, so that no lost message changes a result.

Every request is safe to repeat, and is repeated until it is answered or its node counts as dead.
"""

import operator
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.parameter import Parameter
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from sim2arm.arm.parameters import PARAMETERS
from sim2arm.control.policy import Policy
from sim2arm.errors import InputError, RunError
from sim2arm.evaluation.rollouts.goal_changes import redirected
from sim2arm.experiment import Experiment
from sim2arm.ros.clients.client_node import ClientNode
from sim2arm.ros.clients.goal_client import GoalClient
from sim2arm.ros.interface import messages
from sim2arm.ros.interface.trace import read_trace
from sim2arm.tasks.camera import Camera
from sim2arm.tasks.scoring import Trace

_ALONE = 4  # episodes of each run that go one at a time, exactly as on a robot
_ROWS = 4000  # steps times arms in one trace
_RETRY = 0.5  # s between asking how far an episode is
_POLL = 0.002  # s between asking whether it has reached a pause


class Lockstep:
    """An `evaluation.evaluate.Runner`. It declares the node's `arms` parameter."""

    def __init__(self, node: ClientNode, policy: Policy, experiment: Experiment) -> None:
        self._node = node
        self._policy = policy
        self._experiment = experiment
        arms = node.setting("arms", 20, "how many episodes run side by side")
        if not 1 <= arms <= messages.MAX_ARMS:
            raise InputError(f"arms must be from 1 to {messages.MAX_ARMS}, not {arms}")
        self._arms = min(arms, max(1, _ROWS // experiment.loaded_task.steps))
        self._goals = GoalClient(node, policy.sha256, experiment.loaded_task.topics)
        self._get = node.create_client(GetParameters, "simulator/get_parameters")
        self._set = node.create_client(
            SetParametersAtomically, "simulator/set_parameters_atomically"
        )
        self._reset, self._run = (node.create_client(Trigger, name) for name in ("reset", "run"))
        self._trace: Any = None
        node.listen(Float64MultiArray, messages.TRACE, self._on_traces, messages.PUBLISH)

    def __call__(self, episodes: np.ndarray) -> Iterator[Trace]:
        self._check_graph()
        cuts = [*range(1, _ALONE), *range(_ALONE, len(episodes), self._arms)]
        for batch in np.split(episodes, cuts):
            if len(batch):
                yield self._run_batch(batch)

    def _check_graph(self) -> None:
        node = self._node
        node.wait_for("the simulator node", self._reset.service_is_ready, starting=True)
        node.wait_for("the policy node", self._goals.is_ready, starting=True)
        reply = self._call(self._get, names=["lockstep", "fingerprint"])
        if not reply.values[0].bool_value:
            raise InputError("the simulator node runs in real time: start it with lockstep:=true")
        if reply.values[1].string_value != messages.fingerprint(self._experiment):
            raise InputError("the simulator node runs another experiment than the evaluator")

    def _run_batch(self, episodes: np.ndarray) -> Trace:
        task = self._experiment.loaded_task
        points = self._experiment.loaded_task.points_of(episodes)
        self._policy.setup.ik.check_goal(points)
        camera = Camera(self._policy.setup, *points.shape[:2])
        camera.look(np.arange(len(points)), episodes["parameters"], points, 0)
        values = {name: episodes["parameters"][name].ravel().tolist() for name in PARAMETERS}
        values |= {name: episodes[name].ravel().tolist() for name in ("start", "seed", *task.draws)}
        self._set_parameters(**values, arms=len(episodes), steps=task.steps, pause=0)
        self._goals.forget()
        if task.has_gripper:
            self._goals.grip(False)  # only refused where it is open, or the goals will be too
        epoch = self._trigger(self._reset)
        # The simulator waits at each step at which a goal is due, so that none comes late.
        changes = episodes["changes"]
        due = np.union1d(camera.due[camera.due >= 0], changes["step"][changes["step"] > 0])
        for step in due[due < task.steps].tolist():
            if step:
                self._set_parameters(pause=step)
                self._run_until(partial(operator.eq, step), _POLL)
            if len(arms := camera.report(step)):
                self._goals.send(camera.seen[arms], arms.tolist())
            if step:
                self._send_changes(changes, step)
        if due.max(initial=0) > 0:
            self._set_parameters(pause=0)
        self._run_until(lambda _: self._trace and self._trace.layout.dim[0].label == epoch, _RETRY)
        self._goals.check_undisturbed()
        return redirected(read_trace(task, self._trace, episodes), changes)

    def _send_changes(self, changes: np.ndarray, step: int) -> None:
        """Only a replay has any, and it has one arm: `grip` moves the gripper of every arm."""
        for arm, slot in np.argwhere(changes["step"] == step).tolist():
            if self._experiment.loaded_task.has_gripper:
                self._goals.grip(bool(changes["closed"][arm, slot]))
            self._goals.send(changes["goal"][arm, slot][None], [arm], as_goal=True)

    def _set_parameters(self, **values: Any) -> None:
        parameters = [Parameter(name, value=values[name]).to_parameter_msg() for name in values]
        result = self._call(self._set, parameters=parameters).result
        if not result.successful:
            raise RunError(f"the simulator node refused an episode: {result.reason}")

    def _run_until(self, is_there: Callable[[int], object], interval: float) -> None:
        """Let the simulator run until `is_there(steps done)`, and ask it every `interval` s."""
        node = self._node
        done = -1
        since = time.monotonic()
        while not is_there(done):
            before = done
            done = int(self._trigger(self._run))
            if done != before:
                since = time.monotonic()
            elif time.monotonic() - since > node.timeout:
                raise RunError(f"the policy node has sent no torque for {node.timeout:g} s")
            node.spin_unless_stopped(partial(is_there, done), interval)

    def _on_traces(self, taken: messages.Taken) -> None:
        self._trace = taken[-1][0]

    def _trigger(self, client: Any) -> str:
        reply = self._call(client)
        if not reply.success:
            raise RunError(f"the simulator node refused {client.srv_name}: {reply.message}")
        return str(reply.message)

    def _call(self, client: Any, **request: Any) -> Any:
        return self._node.call("the simulator node", client, **request)
