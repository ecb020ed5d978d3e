"""What every node shares: settings, steady timers, diagnostics and spinning."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from sim2arm.control.deployment import deployed_experiment
from sim2arm.control.policy import Policy
from sim2arm.control.policy_file import experiment_for, load_policy
from sim2arm.doctor.survey import EXPECTS, Expectation
from sim2arm.errors import InputError, unknown_name
from sim2arm.experiment import Experiment, load_experiment
from sim2arm.ros.interface.messages import SUBSCRIBE, Taken, key_values
from sim2arm.ros.launch.graph import NAMESPACE
from sim2arm.ros.runtime.parameters import check_node_names, like
from sim2arm.ros.runtime.spinning import Spinner
from sim2arm.ros.runtime.transport import without_shared_memory

OK = DiagnosticStatus.OK
WARN = DiagnosticStatus.WARN
ERROR = DiagnosticStatus.ERROR
Value = TypeVar("Value")
_WAKE = 0.05  # s: Python handles a signal only between waits
_REPEAT = 1.0  # s between diagnostics, and between refusals in the log


def _start_ros() -> None:
    try:
        # rclpy's own handlers would end the context before a node could send its last command.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS refused the command line: {error}") from error


class BaseNode(Node):
    """The one node of its process, in the default namespace. `main.run_node` runs it."""

    def __init__(self, name: str) -> None:
        with without_shared_memory(is_first_node=True):
            _start_ros()
            super().__init__(name, namespace=NAMESPACE)
        self.signals: list[int] = []  # the stop signals received so far
        self._spinner = Spinner(self)
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._status = DiagnosticStatus(name=self.get_fully_qualified_name(), message="starting")
        self._expects: dict[str, str] = {}
        self._refused_at: dict[str, float] = {}
        self.every(_REPEAT, self._publish_status)

    def run(self) -> int:
        """Do the node's work, and return the process's exit status."""
        while not self.signals:
            self.spin_once()
        return 0

    def close(self) -> None:
        """Called last, however `run` ended. Publishing and `spin_until` still work here."""

    def spin_once(self, timeout: float = _WAKE) -> None:
        """Handle one callback, or wait for up to `timeout` s. Never call it from a callback."""
        self._spinner.spin_once(min(timeout, _WAKE))

    def spin_until(self, done: Callable[[], object], timeout: float) -> bool:
        """Handle callbacks until `done()` or for `timeout` s. Never call it from a callback."""
        deadline = time.monotonic() + timeout
        while not done():
            left = deadline - time.monotonic()
            if left <= 0:
                return False
            self.spin_once(left)
        return True

    def every(self, period: float, callback: Callable[[], None]) -> Any:
        """A timer on the monotonic clock, which `use_sim_time` and `/clock` cannot stop."""
        return self.create_timer(period, callback, clock=self._steady_clock)

    def listen(
        self, kind: type, topic: str, callback: Callable[[Taken], None], qos: Any = SUBSCRIBE
    ) -> Any:
        """Subscribe so that `callback` gets all waiting messages at once, to skip a backlog."""
        return self._spinner.listen(kind, topic, callback, qos)

    def setting(self, name: str, default: Value, meaning: str, read_only: bool = True) -> Value:
        """Declare a parameter, and return its value as the type of `default`."""
        descriptor = ParameterDescriptor(
            description=meaning, read_only=read_only, dynamic_typing=True
        )
        return like(name, self.declare_parameter(name, default, descriptor).value, default)

    def check_parameters(self) -> None:
        """Refuse parameters that nothing declared, and those for a misspelt node name."""
        check_node_names(sys.argv, self.get_name(), self.get_namespace())
        declared = self.get_parameters_by_prefix("")
        # Private. The public way to list them declares each, and crashes on an empty list.
        for name in self._parameter_overrides:
            if name not in declared and not name.startswith("qos_overrides."):
                raise InputError(unknown_name("parameter", name, declared))

    def load_policy(self, deployed: bool = False) -> tuple[Policy, Experiment]:
        """The policy and the experiment that the parameters `policy`, `experiment`, `set` give.

        For motors, real or emulated, it is `deployed`: the settings beside the policy count too.
        """
        path, source, overrides = self._sources()
        policy = load_policy(path or None)
        resolve = deployed_experiment if deployed else experiment_for
        experiment = self._announce(resolve(policy, source, overrides))
        return policy.confined_to(experiment), experiment

    def load_experiment(self, deployed: bool = False) -> Experiment:
        """The same experiment, for a node that can do without a policy that fits it."""
        path, source, overrides = self._sources()
        if source and not (deployed and path):
            return self._announce(load_experiment(source, overrides))
        resolve = deployed_experiment if deployed else experiment_for
        return self._announce(resolve(load_policy(path or None), source, overrides))

    def diagnose(self, level: bytes, message: str, **values: object) -> None:
        """Set the node's status on `/diagnostics`. A change is published and logged at once."""
        changed = (level, message) != (self._status.level, self._status.message)
        self._status.level = level
        self._status.message = message
        self._status.values = key_values(values | self._expects)
        if changed:
            self._publish_status()
            # rclpy allows one severity for each line of code.
            if level == OK:
                self.get_logger().info(message)
            elif level == WARN:
                self.get_logger().warning(message)
            else:
                self.get_logger().error(message)

    def refuse(self, what: str, cause: object) -> None:
        """Say that a message was refused, at most once a second for each `what`."""
        if time.monotonic() - self._refused_at.get(what, -_REPEAT) >= _REPEAT:
            self._refused_at[what] = time.monotonic()
            self.get_logger().warning(f"refused {what}: {cause}")

    def _announce(self, experiment: Experiment) -> Experiment:
        """Put what the node expects of its inputs in its status, for `sim2arm doctor`."""
        self._expects = {EXPECTS: json.dumps(Expectation.of(experiment)._asdict())}
        self._status.values = key_values(self._expects)
        return experiment

    def _sources(self) -> tuple[str, str, list[str]]:
        return (
            self.setting("policy", "", "a policy.npz; empty for the shipped one"),
            self.setting("experiment", "", "a YAML file; empty for the policy's own experiment"),
            self.setting("set", list[str](), "key=value changes to the experiment"),
        )

    def _publish_status(self) -> None:
        message = DiagnosticArray(status=[self._status])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)
