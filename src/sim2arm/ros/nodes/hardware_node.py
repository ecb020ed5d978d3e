"""The hardware node: an arm's driver and its guard, behind the simulator node's interface."""

import gc
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool, Trigger

from sim2arm.control.deployment import changed_beside
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.files import claim_output
from sim2arm.hardware.clearance.check import check_deployment, check_fit, check_task, read_clearance
from sim2arm.hardware.controller import ENABLING, ArmController, Mode
from sim2arm.hardware.driver import open_driver
from sim2arm.hardware.emulation.motor_choice import with_emulated_motors
from sim2arm.hardware.recorder import RECORDED_FILES
from sim2arm.hardware.safety.commands import Commands
from sim2arm.hardware.safety.limits import Fault
from sim2arm.hardware.state_filter import State
from sim2arm.ros.interface import messages
from sim2arm.ros.interface.arm_status import HARDWARE, STOPPED
from sim2arm.ros.interface.gripper import gripper_memory
from sim2arm.ros.interface.messages import Taken, key_values, new_epoch, set_time, stamp_of
from sim2arm.ros.launch.hardware_graph import NEEDS_REPORT, emulator_topics
from sim2arm.ros.runtime.isolation import claim_arm
from sim2arm.ros.runtime.main import run_node
from sim2arm.ros.runtime.node import ERROR, OK, WARN, BaseNode
from sim2arm.ros.runtime.spinning import take_waiting
from sim2arm.ros.safety.interlock import Interlock
from sim2arm.ros.safety.stop_input import StopInput

_LEVELS = {Mode.FAULT: ERROR, Mode.PREFLIGHT: WARN, Mode.SHADOW: WARN}
_EMULATOR_START = 120.0  # s: its first start compiles
ESTIMATE = "estimate"
_ESTIMATE_INTERVAL = 0.25  # s


class HardwareNode(BaseNode):
    """Its loop runs on the monotonic clock, and handles messages while it waits for a tick."""

    _enables: tuple[Any, ...] = ()
    _stop_input: StopInput | None = None

    def __init__(self) -> None:
        super().__init__("hardware")
        self._claim = claim_arm(self.get_namespace())
        self._policy, self._experiment = self.load_policy(deployed=True)
        for change in changed_beside(self._policy):
            self.get_logger().warning(change)
        report = self.setting("report", "", "the report.json that passed the policy")
        self._emulated = self.setting("emulated", False, "the motors are the emulator's")
        self._out = self.setting("out", "", "where to record; empty for a new folder in runs/")
        self._overwrite = self.setting("overwrite", False, "replace an earlier run's files")
        if not (self._emulated or (report and self.get_parameter("policy").value)):
            raise InputError(NEEDS_REPORT)
        if self._emulated:
            self._experiment = with_emulated_motors(self._experiment)
        check_fit(self._policy, self._experiment)
        self._cleared = read_clearance(self._policy, Path(report)) if report else None
        if self._cleared and not self._emulated:
            check_deployment(self._policy, self._cleared, self._experiment)
        elif self._cleared:  # the ranges also describe the emulated arm, which may be any
            check_task(self._cleared, self._experiment)
        self._controller: ArmController | None = None
        self._state = JointState(name=self._policy.joint_names)
        self._starts_at_rest_pose = self._emulated
        self._requests: list[tuple[Any, Any]] = []  # each waiting enable's service and header
        self._answering = self._policy.sha256
        self._stamp = -1
        self._stamped_at = time.monotonic()
        self._estimate_due = 0.0

    @property
    def services(self) -> Iterator[Any]:
        """The enables are hidden from the executor: a reply must wait, and the loop must not."""
        return (service for service in super().services if service not in self._enables)

    def run(self) -> int:
        if self._emulated and not self._await_emulator(self._experiment):
            return 0
        arm_controller = self._connect()
        assert self._stop_input
        gc.freeze()  # a collection then has little to look through
        while not self.signals:
            self.spin_once(max(arm_controller.due - time.monotonic(), 0.0))
            if time.monotonic() >= arm_controller.due:
                self._stop_input.poll()
                self._take_commands()
                if state := arm_controller.tick():
                    self._publish(arm_controller, state)
                self._check_clock(arm_controller)
                self._interlock.pass_gripper()
                self._serve_enable(arm_controller)
        return 0

    def close(self) -> None:
        if self._controller:
            self._controller.close()
            self._reply(self._controller)
        if self._stop_input:
            self._stop_input.close()

    def _connect(self) -> ArmController:
        driver = open_driver(self._experiment)
        if not driver.claim:
            raise InputError(
                "this hardware.driver drives no arm in real time: use `sim2arm up hil`"
            )
        name = "hil" if self._emulated else "hardware"
        folder = Path(self._out).expanduser() if self._out else None
        self._folder = claim_output(folder, name, RECORDED_FILES, self._overwrite)
        cleared = self._cleared or self._policy.experiment
        self._interlock = Interlock(self, HARDWARE, self._experiment, self._gripper_memory())
        arm_controller = ArmController(
            self._experiment, driver, self._folder, cleared, self._on_change
        )
        self._controller = arm_controller
        self._commands = Commands(arm_controller.limits)
        self._states = self.create_publisher(JointState, messages.JOINT_STATES, messages.PUBLISH)
        self._estimates = self.create_publisher(DiagnosticStatus, ESTIMATE, messages.PUBLISH)
        self._command_topic = self.listen(JointState, messages.TORQUE_COMMAND, self._on_commands)
        self._stop_input = StopInput(
            self, self._claim, lambda cause: arm_controller.trip(Fault(cause)), relayed=True
        )
        self.listen(DiagnosticArray, "/diagnostics", self._on_diagnostics)
        self._enables = (
            self.create_service(SetBool, "enable", lambda _, response: response),
            self.create_service(Trigger, messages.AUTO_ENABLE, lambda _, response: response),
        )
        self.create_service(Trigger, messages.HOME, self._on_home)
        self._on_change(arm_controller.mode, arm_controller.message)
        self.get_logger().info(
            f"recording to {self._folder}. `sim2arm send enable`, or the service "
            f"{self.resolve_service_name('enable')}, starts the arm"
        )
        return arm_controller

    def _gripper_memory(self) -> Path:
        """An emulated gripper lasts as long as the port that `hil` has named for that run."""
        port = Path(self._experiment.hardware.cubemars.channel)
        if self._emulated and port.is_absolute():
            return port.with_name(f"{port.name}.gripper-closed")
        return gripper_memory(self.get_namespace() + "/emulated" * self._emulated)

    def _await_emulator(self, experiment: Experiment) -> bool:
        """Also make sure that `emulated` never lets an untested policy reach a real arm."""
        settings = experiment.hardware
        private = emulator_topics(self.get_namespace()) + "/"
        if settings.driver == "ros2_control":
            emulated = settings.ros2_control.commands.startswith(private)
        elif emulated := settings.driver == "cubemars" and settings.cubemars.interface == "slcan":
            port = Path(settings.cubemars.channel)
            self.spin_until(lambda: port.exists() or self.signals, _EMULATOR_START)
            emulated = port.resolve().is_relative_to("/dev/pts")
        if not (emulated or self.signals):
            raise InputError("only the cubemars and ros2_control drivers of `hil` are emulated")
        return not self.signals

    def _check_clock(self, arm_controller: ArmController) -> None:
        """The guard does not use the ROS clock, but the states' stamps do."""
        now = time.monotonic()
        stamp = self.get_clock().now().nanoseconds
        if stamp != self._stamp:
            self._stamp = stamp
            self._stamped_at = now
        elif now - self._stamped_at > 0.8 * arm_controller.limits.timeout:
            arm_controller.trip(Fault("the ROS clock stands still: /clock is frozen"))
        # The last command may be a period older than the last stamp, and time out first.
        arm_controller.clock_has_paused = (
            now - self._stamped_at > 0.3 * arm_controller.limits.timeout
        )

    def _publish(self, arm_controller: ArmController, state: State) -> None:
        now = time.monotonic()
        stamp = self.get_clock().now().nanoseconds
        message = self._state
        if stamp == stamp_of(message):
            return
        set_time(message.header.stamp, stamp)
        message.position = state.position.tolist()
        message.velocity = state.velocity.tolist()
        message.effort = arm_controller.state_filter.applied().tolist()
        self._commands.ask(stamp, now)
        self._states.publish(message)

    def _take_commands(self) -> None:
        """A command that is waiting must count before the tick finds it missing."""
        for command, info in take_waiting(self._command_topic):
            self._on_commands([(command, info["source_timestamp"])])

    def _on_commands(self, taken: Taken) -> None:
        arm_controller = self._controller
        torque = None
        assert arm_controller
        for command, _ in taken:
            try:
                answer = self._commands.accept(
                    stamp_of(command), command.name, command.effort, time.monotonic()
                )
            except Fault as fault:
                if arm_controller.mode in (Mode.ARMED, Mode.RUNNING):
                    return arm_controller.trip(fault)
                self.refuse("a torque command", fault)
            else:
                torque = torque if answer is None else answer
        if torque is not None:
            arm_controller.command(torque)
            self._publish_estimate(arm_controller)

    def _publish_estimate(self, arm_controller: ArmController) -> None:
        """Call it just after a command, when the next one is farthest off."""
        now = time.monotonic()
        if (
            now < self._estimate_due
            or arm_controller.mode is not Mode.RUNNING
            or not arm_controller.drift
        ):
            return
        quantities = arm_controller.drift.estimate()
        if not quantities:
            return
        self._estimate_due = now + _ESTIMATE_INTERVAL
        values = {}
        for quantity in quantities:
            values[quantity.key] = quantity.value
            values[f"{quantity.key}_std"] = quantity.deviation
            if quantity.admitted:
                values[f"{quantity.key}_min"] = quantity.admitted[0]
                values[f"{quantity.key}_max"] = quantity.admitted[1]
        outside = "; ".join(str(quantity) for quantity in quantities if quantity.is_outside)
        status = DiagnosticStatus(
            level=WARN if outside else OK,
            name="outside" if outside else "admitted",
            message=outside,
            values=key_values(values),
        )
        self._estimates.publish(status)

    def _on_home(self, _: Any, response: Any) -> Any:
        assert self._controller
        try:
            self._controller.home()
        except Fault as fault:
            response.message = str(fault)
        else:
            response.success = True
            response.message = "homed: the next enable repeats preflight"
        return response

    def _on_diagnostics(self, taken: Taken) -> None:
        policy_node = f"{self.get_namespace().rstrip('/')}/policy"
        for status in (s for message, _ in taken for s in message.status if s.name == policy_node):
            self._answering = next((v.value for v in status.values if v.key == "policy"), "")
            if self._controller and (cause := self._objection()):
                self._controller.trip(Fault(cause))

    def _objection(self) -> str | None:
        if self._stop_input and (cause := self._stop_input.objection):
            return cause
        if self._answering not in ("", self._policy.sha256):
            return "the policy node runs another policy than the one that this node was given"
        return None

    def _serve_enable(self, arm_controller: ArmController) -> None:
        """Take the requests through rclpy's private API. The public way to defer a reply is a
        coroutine, which the executor would poll between ticks for as long as the checks last."""
        for service in self._enables:
            with service.handle:
                request, header = service.handle.service_take_request(service.srv_type.Request)
            if header is not None:
                self._on_enable(arm_controller, service, request, header)
        if arm_controller.mode not in ENABLING:
            self._reply(arm_controller)

    def _on_enable(
        self, arm_controller: ArmController, service: Any, request: Any, header: Any
    ) -> None:
        is_automatic = service.srv_type is Trigger
        if not (is_automatic or request.data):
            arm_controller.disable()
            _respond(service, header, True, "disabled")
        elif cause := self._objection():
            _respond(service, header, False, cause)
        elif is_automatic and arm_controller.stop_cause:
            stop = arm_controller.stop_cause
            cause = f"{STOPPED} ({stop}), and only `sim2arm send enable` undoes that"
            _respond(service, header, False, cause)
        else:
            self._requests.append((service, header))
            arm_controller.enable(home=self._starts_at_rest_pose)

    def _reply(self, arm_controller: ArmController) -> None:
        while self._requests:
            service, header = self._requests.pop()
            _respond(
                service,
                header,
                arm_controller.mode in (Mode.RUNNING, Mode.SHADOW),
                arm_controller.message,
            )

    def _on_change(self, mode: Mode, message: str) -> None:
        if mode is Mode.PREFLIGHT:
            self._starts_at_rest_pose = False
        if mode in (Mode.ARMED, Mode.SHADOW):
            self._state.header.frame_id = new_epoch()
            self._commands.ignore_until(time.monotonic())
        self._interlock.announce(mode, message, self._state.header.frame_id)
        self.diagnose(_LEVELS.get(mode, OK), message, mode=mode.value, enabled=mode is Mode.RUNNING)


def _respond(service: Any, header: Any, success: bool, message: str) -> None:
    service.send_response(service.srv_type.Response(success=success, message=message), header)


if __name__ == "__main__":
    run_node("hardware_node", HardwareNode)
