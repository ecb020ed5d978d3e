"""The simulator node: PyBullet behind the hardware node's interface, in real time or lockstep."""

import time
from typing import Any

import numpy as np
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import SetBool, Trigger

from sim2arm.errors import InputError
from sim2arm.hardware.controller import Mode
from sim2arm.ros.interface import messages
from sim2arm.ros.interface.arm_status import LOCKSTEP, SIMULATOR
from sim2arm.ros.interface.gripper import GRIPPER_JOINT
from sim2arm.ros.interface.messages import (
    JointReader,
    Taken,
    joint_names,
    new_epoch,
    set_time,
    stamp_of,
)
from sim2arm.ros.interface.trace import trace_message
from sim2arm.ros.runtime.isolation import claim_arm
from sim2arm.ros.runtime.main import run_node
from sim2arm.ros.runtime.node import ERROR, OK, BaseNode
from sim2arm.ros.runtime.parameters import like
from sim2arm.ros.safety.interlock import Interlock
from sim2arm.ros.safety.stop_input import StopInput
from sim2arm.ros.simulation.arms import SimulatedArms
from sim2arm.ros.simulation.brake import SimulatedBrake, simulated_limits
from sim2arm.ros.simulation.camera import SimulatedCamera
from sim2arm.tasks.episode import Recording, finite_or_zero

_COMMAND_LIFE = 3  # periods without a command, after which the arm is braked
# The gap at which that becomes a fault. A simulator shares its computer with viewers and training,
# and a shorter stall is not worth an `enable`.
_LONGEST_GAP = 0.25  # s
_NO_COMMAND = "no fresh command: the policy is dead or stalled"
_RESEND = 0.02  # s without an answer, in lockstep
_MAX_TRACE_ROWS = 200_000  # steps times arms
_TOO_LONG = f"steps times arms is over the limit of {_MAX_TRACE_ROWS:,}"


class SimulatorNode(BaseNode):
    """After a start or a reset, the arm is held still until the first command.

    Whenever it has no command to obey, the hardware's brake stops it.
    """

    def __init__(self) -> None:
        super().__init__("simulator")
        self._claim = claim_arm(self.get_namespace())
        experiment = self.load_experiment()
        self._joints = experiment.nominal_arm.joint_names
        self._period = experiment.loaded_task.period
        self._task = experiment.loaded_task
        self._limit = experiment.nominal_arm.torque_limit
        self._torque_fraction = experiment.hardware.torque_fraction
        self._lockstep = self.setting("lockstep", False, "step when the policy answers")
        self._steps = self.setting(
            "steps", 0, "in lockstep, an episode's length, which `run` starts; 0 for none", False
        )
        self._pause = self.setting("pause", 0, "in such an episode, the step to wait at", False)
        self._paced = self.setting("paced", False, "in lockstep, run no faster than real time")
        self.setting("fingerprint", messages.fingerprint(experiment), "of the arm and its rate")
        self._arms = SimulatedArms(experiment)
        self._declare_dynamics()
        if self._is_too_long():
            raise InputError(_TOO_LONG)
        self._time = time.time_ns()
        self._stepped_at = 0.0
        self._limits = simulated_limits(experiment)
        timeout = experiment.hardware.timeout or 0.0
        self._longest_gap = max(_LONGEST_GAP, timeout, _COMMAND_LIFE * self._period)
        self._interlock = Interlock(self, LOCKSTEP if self._lockstep else SIMULATOR, experiment)
        self._state = JointState()
        self._clock_message = Clock()
        self._states = self.create_publisher(JointState, messages.JOINT_STATES, messages.PUBLISH)
        self._clocks = self.create_publisher(Clock, "/clock", messages.PUBLISH)
        self._traces = self.create_publisher(Float64MultiArray, messages.TRACE, messages.PUBLISH)
        self.listen(JointState, messages.TORQUE_COMMAND, self._on_commands)
        self._camera = SimulatedCamera(self, self._task, self._arms)
        self._stop_input = StopInput(self, self._claim, self._trip, relayed=not self._lockstep)
        self.create_service(Trigger, "reset", self._on_reset)
        self.create_service(Trigger, "run", self._on_run)
        self.create_service(SetBool, "enable", self._on_enable)
        self._change(Mode.RUNNING)
        self._begin()
        if self._lockstep:
            self.every(_RESEND, self._resend)
        else:
            self.every(self._period, self._tick)

    def close(self) -> None:
        self._stop_input.close()
        self._arms.simulator.close()

    def _declare_dynamics(self) -> None:
        values = self._arms.values()
        for name, value in values.items():
            descriptor = ParameterDescriptor(
                description=self._arms.meanings[name], dynamic_typing=True
            )
            self.declare_parameter(name, value, descriptor)
        given = values.keys() & self._parameter_overrides.keys()
        self._arms.set({name: self.get_parameter(name).value for name in given})
        self._arms.restart()
        self._arms.step(np.zeros((self._arms.simulator.count, 2)))  # compiles, before time counts
        self._arms.restart()
        self._showing = False
        self.add_on_set_parameters_callback(self._on_parameters)

    def _on_parameters(self, parameters: list[Any]) -> Any:
        changes = {} if self._showing else {each.name: each.value for each in parameters}
        try:
            steps = like("steps", changes.get("steps", self._steps), 0)
            pause = like("pause", changes.get("pause", self._pause), 0)
            self._arms.set(
                {name: changes[name] for name in changes.keys() & self._arms.meanings.keys()}
            )
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._steps = steps
        self._pause = pause
        return SetParametersResult(successful=True)

    def _begin(self) -> None:
        """Start an episode from the arms as they are."""
        count = self._arms.simulator.count
        self._state.name = joint_names(self._joints, count)
        self._reader = JointReader(self._state.name)
        self._gripper_reader = JointReader(joint_names([GRIPPER_JOINT], count))
        self._torque = np.zeros((count, 2))
        self._is_held = True
        self._brake: SimulatedBrake | None = None
        self._command_age: int | None = None  # in periods; None until this epoch's first command
        self._length = max(self._steps, 0) if self._lockstep else 0
        self._recording = Recording(self._arms.world, self._length)
        self._running = not self._length
        self._advance()

    def _is_too_long(self) -> bool:
        return bool(self._steps * self.get_parameter("arms").value > _MAX_TRACE_ROWS)

    def _on_reset(self, _: Any, response: Any) -> Any:
        if self._is_too_long():
            response.message = _TOO_LONG
            return response
        self._arms.reset()
        self._showing = True
        values = self._arms.values()
        self.set_parameters_atomically([Parameter(name, value=values[name]) for name in values])
        self._showing = False
        if not self._needs_enable():
            self._start_epoch(announce_stop=not self._lockstep)
        else:
            self._state.header.frame_id = new_epoch()
        self._begin()
        response.success = True
        response.message = self._state.header.frame_id
        return response

    def _on_run(self, _: Any, response: Any) -> Any:
        """Safe to repeat: it starts the episode, or tells its progress, or resends its trace."""
        if not self._length:
            response.message = "run needs lockstep, and a reset after `steps` was set"
            return response
        if self._recording.steps == self._length:
            self._publish_trace()
        elif not self._running and not self._is_paused():
            self._running = True
            self._publish_state()
        response.success = True
        response.message = str(self._recording.steps)
        return response

    def _is_paused(self) -> bool:
        return 0 < self._pause == self._recording.steps

    def _on_enable(self, request: Any, response: Any) -> Any:
        if request.data and (objection := self._stop_input.objection):
            response.message = objection
            return response
        if request.data:
            self._start_epoch(announce_stop=True)
        elif not self._needs_enable():
            self._change(Mode.DISABLED, "disabled on request")
        response.success = True
        response.message = "enabled" if request.data else "disabled"
        return response

    def _needs_enable(self) -> bool:
        """A stop or a disable outlasts a reset. A gap in the old arm's commands does not."""
        status = self._interlock.status
        return not status.is_running and status.cause != _NO_COMMAND

    def _start_epoch(self, announce_stop: bool) -> None:
        """Run, with nothing left of what was asked before. The hardware passes STARTING too."""
        if announce_stop:
            self._change(Mode.STARTING, "it was reset or enabled")
        self._state.header.frame_id = new_epoch()
        self._change(Mode.RUNNING)

    def _trip(self, cause: str) -> None:
        """Latch the first cause until `enable`. A disabled arm has nothing to latch."""
        if not self._needs_enable():
            self._change(Mode.FAULT, cause)

    def _change(self, mode: Mode, cause: str = "") -> None:
        is_running = mode is Mode.RUNNING
        cause = cause or f"running in {'lockstep' if self._lockstep else 'real time'}"
        self._command_age = None
        self._camera.clear(stopped=not is_running)
        self._interlock.announce(mode, cause, self._state.header.frame_id)
        self._show_status()

    def _show_status(self) -> None:
        status = self._interlock.status
        level = ERROR if status.mode == Mode.FAULT else OK
        self.diagnose(level, status.cause, mode=status.mode, enabled=status.is_running)

    def _braking_torque(self) -> np.ndarray:
        self._brake = self._brake or SimulatedBrake(self._limits, self._arms.simulator)
        return self._brake.torque()

    def _on_commands(self, taken: Taken) -> None:
        for command, _ in taken:
            if self._lockstep and (not self._running or stamp_of(command) != self._time):
                continue
            epoch = command.header.frame_id
            if epoch != self._state.header.frame_id and messages.epoch_time(epoch):
                continue
            try:
                if self._length and self._reader.matches(command):
                    effort = self._reader.pick(command.effort)  # NaN fails the episode
                else:
                    effort = self._reader.read(command, "effort")
            except InputError as error:
                self.refuse("a torque command", error)
                continue
            if self._interlock.status.is_running:
                self._torque = np.reshape(effort, (-1, 2))
                self._command_age = 0
                self._is_held = False
                self._brake = None
            if self._lockstep:
                self._step_in_lockstep(command)

    def _step_in_lockstep(self, command: Any) -> None:
        simulator = self._arms.simulator
        grippers = self._gripper_reader
        if not self._interlock.status.is_running:
            self._torque = self._braking_torque()
        elif self._task.has_gripper and grippers.matches(command):
            simulator.grip(np.greater(grippers.pick(command.effort), 0.5))
        if self._length and self._torque_fraction < 1:  # an episode is judged as it is deployed
            limit = self._torque_fraction * self._limit
            self._torque = self._torque.clip(-limit, limit)
        self._arms.step(finite_or_zero(self._torque))
        if self._length:
            self._recording.add(self._torque)
            self._running = self._recording.steps < self._length and not self._is_paused()
            if self._recording.steps == self._length:
                self._publish_trace()
        if self._paced:
            time.sleep(max(0.0, self._stepped_at + self._period - time.monotonic()))
            self._stepped_at = time.monotonic()
        self._advance()

    def _resend(self) -> None:
        self._stop_input.poll()
        self._interlock.pass_gripper()
        if self._running and time.monotonic() - self._published_at >= _RESEND:
            self._publish_state()

    def _tick(self) -> None:
        self._stop_input.poll()
        if not np.isfinite(self._arms.simulator.state).all():
            self.diagnose(ERROR, "the physics diverged: set milder parameters, and call reset")
            return
        if self._command_age is not None:
            self._command_age += 1
            if self._command_age * self._period > self._longest_gap:
                self._trip(_NO_COMMAND)
        self._show_status()
        self._interlock.pass_gripper()
        if not self._is_held:
            if self._command_age is None or self._command_age > _COMMAND_LIFE:
                self._torque = self._braking_torque()
            if self._task.has_gripper:
                self._arms.simulator.grip(self._interlock.status.gripper_closed)
            self._arms.step(self._torque)
        # After a stall the stamps jump, so that they stay near the system's clock.
        period = round(self._period * 1e9)
        self._time += max(0, (time.time_ns() - self._time) // period - 1) * period
        self._advance()

    def _advance(self) -> None:
        """Move the clock on by a period, and publish the state."""
        self._time += round(self._period * 1e9)
        self._camera.tick()
        state = self._state
        measured = finite_or_zero(self._arms.simulator.measured)
        set_time(state.header.stamp, self._time)
        state.position = measured[:, :2].ravel().tolist()
        state.velocity = measured[:, 2:].ravel().tolist()
        state.effort = self._torque.clip(-self._limit, self._limit).ravel().tolist()
        if self._running:
            self._publish_state()
            self._clock_message.clock = state.header.stamp
            self._clocks.publish(self._clock_message)

    def _publish_state(self) -> None:
        self._states.publish(self._state)
        self._published_at = time.monotonic()

    def _publish_trace(self) -> None:
        self._traces.publish(
            trace_message(self._task, self._recording, self._state.header.frame_id)
        )


if __name__ == "__main__":
    run_node("simulator_node", SimulatorNode)
