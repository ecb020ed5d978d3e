"""Running episodes on the simulator and policy nodes, so that no lost message changes a result.

Every request is safe to repeat, and is repeated until it is answered or its node counts as dead.
"""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.parameter import Parameter
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from sim2arm.arm.parameters import PARAMETERS
from sim2arm.control.policy import Policy
from sim2arm.errors import InputError, RunError
from sim2arm.experiment import Experiment
from sim2arm.ros import messages
from sim2arm.ros.client_node import ClientNode
from sim2arm.ros.goal_client import GoalClient
from sim2arm.tasks.scoring import Trace

_ALONE = 4  # episodes of each run that go one at a time, exactly as on a robot
_ROWS = 4000  # steps times arms in one trace
_RETRY = 0.5  # s


class Lockstep:
    """An `evaluation.evaluate.Runner`. It declares the node's `arms` parameter."""

    def __init__(self, node: ClientNode, policy: Policy, experiment: Experiment) -> None:
        self._node, self._experiment = node, experiment
        arms = node.setting("arms", 20, "how many episodes run side by side")
        if not 1 <= arms <= messages.MAX_ARMS:
            raise InputError(f"arms must be from 1 to {messages.MAX_ARMS}, not {arms}")
        self._arms = min(arms, max(1, _ROWS // experiment.task.steps))
        self._goals = GoalClient(node, policy.sha256)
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
        values = {name: episodes["parameters"][name].ravel().tolist() for name in PARAMETERS}
        values |= {name: episodes[name].ravel().tolist() for name in ("start", "seed")}
        values |= {"arms": len(episodes), "steps": self._experiment.task.steps}
        parameters = [Parameter(name, value=values[name]).to_parameter_msg() for name in values]
        result = self._call(self._set, parameters=parameters).result
        if not result.successful:
            raise RunError(f"the simulator node refused an episode: {result.reason}")
        epoch = self._trigger(self._reset)
        self._goals.send(episodes["goal"])
        rows = self._await_trace(epoch)
        self._goals.check_undisturbed()
        offset = rows[..., :3] - episodes["goal"]
        distance = np.sqrt(np.einsum("kij,kij->ki", offset, offset))
        return Trace(distance, rows[..., 3:5], rows[..., 5] > 0)

    def _await_trace(self, epoch: str) -> np.ndarray:
        def arrived() -> bool:
            return self._trace is not None and self._trace.layout.dim[0].label == epoch

        node, progress, since = self._node, "", time.monotonic()
        while not arrived():
            steps = self._trigger(self._run)
            if steps != progress:
                progress, since = steps, time.monotonic()
            elif time.monotonic() - since > node.timeout:
                raise RunError(f"the policy node has sent no torque for {node.timeout:g} s")
            node.spin_unless_stopped(arrived, _RETRY)
        return np.reshape(self._trace.data, [axis.size for axis in self._trace.layout.dim])

    def _on_traces(self, taken: messages.Taken) -> None:
        self._trace = taken[-1][0]

    def _trigger(self, client: Any) -> str:
        reply = self._call(client)
        if not reply.success:
            raise RunError(f"the simulator node refused {client.srv_name}: {reply.message}")
        return str(reply.message)

    def _call(self, client: Any, **request: Any) -> Any:
        return self._node.call("the simulator node", client, **request)
