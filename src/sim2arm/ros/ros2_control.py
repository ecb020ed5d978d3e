"""The `ros2_control` driver: a joint state broadcaster in, a forward command controller out."""

from contextlib import suppress

from rclpy.duration import Duration
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from sim2arm.experiment import Experiment
from sim2arm.experiment.hardware import HardwareSettings
from sim2arm.hardware.driver import Driver, Pair, Reading
from sim2arm.hardware.drivers.effort_echo import EffortEcho
from sim2arm.ros.interface.messages import JointReader, stamp_of
from sim2arm.ros.runtime.isolation import domain_id
from sim2arm.ros.runtime.spinning import take_waiting
from sim2arm.ros.runtime.transport import private_node

_STATES = QoSProfile(depth=20, reliability=ReliabilityPolicy.BEST_EFFORT)
# After a break in the link, only the newest command may be delivered.
_COMMANDS = QoSProfile(depth=1, reliability=ReliabilityPolicy.RELIABLE)
_DELIVERY = 0.3  # s for the last command to be acknowledged
_LAST_STOPS = 10  # commands of zero torque at the end
_STOP_INTERVAL = 0.005  # s between them
_ECHO_LATENCY = 0.1  # s from a command to the state that shows it, at most
_ECHO_MARGIN = 0.02  # of the torque limit


class Ros2ControlDriver(Driver):
    """It has a ROS context of its own, which nothing spins and no signal ends."""

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self._node = private_node("driver")
        topics = self.settings.ros2_control
        self._names = self.settings.names or experiment.nominal_arm.joint_names
        self._reader = JointReader(self._names)
        self._command = Float64MultiArray()
        self._states = self._node.create_subscription(
            JointState, topics.states, lambda _: None, _STATES
        )
        self._commands = self._node.create_publisher(Float64MultiArray, topics.commands, _COMMANDS)
        limits = experiment.nominal_arm.torque_limit * self.settings.torque_scale
        latency = max(_ECHO_LATENCY, self.settings.timeout or 0.0)
        self._echoes = [EffortEcho(latency, _ECHO_MARGIN * limit) for limit in limits]
        self.trouble = self._silence = f"nothing arrives on {self._states.topic_name}"

    @classmethod
    def address(cls, settings: HardwareSettings) -> str:
        return f"/{settings.ros2_control.commands.lstrip('/')} in ROS domain {domain_id()}"

    def read(self) -> list[Reading]:
        readings = []
        reader = self._reader
        for message, _ in take_waiting(self._states):
            if reader.matches(message):
                position = reader.pick(message.position)
                velocity = reader.pick(message.velocity)
                error = self._check_effort(reader.pick(message.effort))
                readings.append(Reading(stamp_of(message) * 1e-9, position, velocity, error))
                self.trouble = self._silence
            else:
                self.trouble = (
                    f"{self._states.topic_name} has the joints {message.name!r:.200}, and "
                    f"not {list(self._names)}: set hardware.names"
                )
        return readings

    def write(self, effort: Pair, damping: Pair) -> None:
        self._command.data = effort
        self._commands.publish(self._command)
        for echo, value in zip(self._echoes, effort, strict=True):
            echo.sent(value, self.now())

    def connected(self) -> bool:
        if not self._commands.get_subscription_count():
            self.trouble = f"no controller listens on {self._commands.topic_name}"
            return False
        return True

    def close(self) -> None:
        # The controller subscribes best-effort, and holds whatever it heard last.
        for _ in range(_LAST_STOPS if self._command.data else 0):
            self.write((0.0, 0.0), (0.0, 0.0))
            self.sleep(_STOP_INTERVAL)
        with suppress(NotImplementedError):  # not every middleware can tell
            self._commands.wait_for_all_acked(Duration(seconds=_DELIVERY))
        self._node.destroy_node()
        self._node.context.shutdown()

    def _check_effort(self, efforts: Pair) -> str | None:
        now = self.now()
        stuck = [
            f"{name} stays at an effort of {effort:.2g}"
            for name, effort, echo in zip(self._names, efforts, self._echoes, strict=True)
            if echo.ignored(effort, now)
        ]
        if not stuck:
            return None
        return (
            f"the commands have no effect: {' and '.join(stuck)}. Check that the controller on "
            f"{self._commands.topic_name} is active"
        )
