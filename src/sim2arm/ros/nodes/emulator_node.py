"""The emulator node: PyBullet in real time, behind CAN bytes on a pty or ros2_control's topics."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from rcl_interfaces.msg import SetParametersResult
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from sim2arm.errors import InputError
from sim2arm.hardware.drivers.cubemars.emulator import EmulatedBus
from sim2arm.hardware.emulation.faults import strikes
from sim2arm.hardware.emulation.motor_choice import with_emulated_motors
from sim2arm.hardware.emulation.plant import make_plant
from sim2arm.ros.interface import messages
from sim2arm.ros.interface.gripper import follow_gripper
from sim2arm.ros.interface.messages import Taken, set_time
from sim2arm.ros.runtime.main import run_node
from sim2arm.ros.runtime.node import OK, WARN, BaseNode
from sim2arm.sim.bullet.simulator import BulletSimulator

_STEP = 0.002  # s: the physics' time step
_ROS_POLL_INTERVAL = 0.01  # s between spins while the pseudo-terminal is served
_LEAST_RATE = 200.0  # Hz of state, by default
_PARKED_SILENCE = 0.5  # s without a command, after which the arm counts as parked
_PARK_TIMEOUT = 15.0  # s that a stopped emulator waits for that, so that the node can park
_COMMANDS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)  # as the controller's
_LOG_COLUMNS = "clock,torque1,torque2,damping1,damping2,pos1,pos2,vel1,vel2"


class EmulatorNode(BaseNode):
    """`ros2 param set /sim2arm/emulator faults cut_link,blocked` breaks it; `none` mends it."""

    def __init__(self) -> None:
        super().__init__("emulator")
        experiment = with_emulated_motors(self.load_experiment(deployed=True))
        settings = experiment.hardware
        self._settings = settings
        self._names = list(settings.names or experiment.nominal_arm.joint_names)
        self._interval = 1 / (settings.emulator.rate or max(_LEAST_RATE, experiment.task.rate))
        motors = settings.cubemars.motors() if settings.driver == "cubemars" else []
        geared = any(motor.zero_step for motor in motors)
        step = min(_STEP, self._interval)
        plant = make_plant(experiment, BulletSimulator, step, geared)
        self._plant = plant
        plant.advance(plant.simulator.period)  # compiles, before time counts
        faults = self.setting("faults", ",".join(plant.faults), "to inject, or none", False)
        self._inject(faults)
        self.add_on_set_parameters_callback(self._on_parameters)
        log = self.setting("log", "", "a new CSV file for each command that the motors get")
        self._log = Path(log).open("x", buffering=1) if log else None  # noqa: SIM115
        if self._log:
            print(_LOG_COLUMNS, file=self._log)
        plant.on_command = self._on_motor_command
        self._bus: EmulatedBus | None = None
        self._effort = [0.0, 0.0]  # the controller's, which the state repeats
        if settings.driver == "cubemars":
            self._bus = EmulatedBus(plant, settings.cubemars)
        elif settings.driver == "ros2_control":
            topics = settings.ros2_control
            state = JointState()
            qos = messages.SUBSCRIBE if "best_effort" in plant.faults else messages.PUBLISH
            self._states = self.create_publisher(JointState, topics.states, qos)
            self._state = state
            self.listen(Float64MultiArray, topics.commands, self._on_commands, _COMMANDS)
        else:
            raise InputError(f"the emulator has no motors for hardware.driver={settings.driver}")
        if experiment.setup.has_gripper:
            follow_gripper(self, self._grip)
        self._due = time.monotonic()
        self._commanded_at = self._due
        self._origin = self._due - plant.time

    def run(self) -> int:
        settings = self._settings
        where = settings.cubemars.channel if self._bus else settings.ros2_control.states
        print(f"Emulating {' and '.join(self._names)} on {where}", flush=True)
        while not self.signals:
            self._serve()
        # Real motors outlive a Ctrl-C, and the hardware node is still parking these.
        end = time.monotonic() + _PARK_TIMEOUT
        while time.monotonic() < min(end, self._commanded_at + _PARKED_SILENCE):
            self._serve()
        return 0

    def close(self) -> None:
        for resource in (self._bus, self._log, self._plant.simulator):
            if resource:
                resource.close()

    def _serve(self) -> None:
        wait = max(self._due - time.monotonic(), 0.0)
        if self._bus is None:
            self.spin_once(wait)
        elif self._bus.adapter.wait(wait):
            self._catch_up()
            self._bus.serve()
        now = time.monotonic()
        if now >= self._due:
            self._due = max(self._due + (_ROS_POLL_INTERVAL if self._bus else self._interval), now)
            self._catch_up()
            if self._bus:
                self.spin_once(0.0)
                self._bus.serve()
            else:
                self._publish()

    def _catch_up(self) -> None:
        self._plant.advance(time.monotonic() - self._origin)

    def _publish(self) -> None:
        plant = self._plant
        message = self._state
        reading = plant.reading(plant.time)
        if reading is None or reading.velocity is None:
            return
        effort = [0.0, 0.0] if "no_effort" in plant.faults else self._effort
        names = list(self._names)
        position = list(reading.position)
        velocity = list(reading.velocity)
        if "shuffled" in plant.faults:  # in any order, with a third joint and no efforts
            order = np.random.default_rng(round(1e6 * plant.time)).permutation(3)
            names = [[*names, "gripper"][k] for k in order]
            position = [[*position, math.nan][k] for k in order]
            velocity = [[*velocity, math.nan][k] for k in order]
            effort = [math.nan] * 3
        message.name = names
        message.position = position
        message.velocity = [] if "no_velocity" in plant.faults else velocity
        message.effort = effort
        set_time(message.header.stamp, round(1e9 * reading.stamp))
        self._states.publish(message)

    def _on_commands(self, taken: Taken) -> None:
        self._catch_up()
        faults = self._plant.faults
        for message, _ in taken:
            if faults & {"deactivated", "cut_link"} or strikes(faults, "lost_command"):
                continue
            if len(message.data) == 2 and math.isfinite(sum(message.data)):
                self._effort = list(message.data)
                self._plant.command(self._effort)

    def _grip(self, closed: bool) -> None:
        self._catch_up()
        self._plant.simulator.grip(closed)

    def _on_motor_command(self, acting: np.ndarray) -> None:
        self._commanded_at = time.monotonic()
        if self._log:
            values = (*acting.ravel(), *self._plant.simulator.state[0])
            print(
                f"{self._commanded_at:.6f}", *(f"{v:.6g}" for v in values), sep=",", file=self._log
            )

    def _inject(self, text: str) -> None:
        faults = sorted(set(text.replace(",", " ").split()) - {"none"})
        self._plant.set_faults(faults)
        message = f"emulated faults: {', '.join(faults)}" if faults else "emulating a healthy arm"
        self.diagnose(WARN if faults else OK, message, since=time.monotonic())

    def _on_parameters(self, parameters: list[Any]) -> Any:
        try:
            for parameter in parameters:
                if parameter.name == "faults":
                    self._catch_up()
                    self._inject(str(parameter.value))
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


if __name__ == "__main__":
    run_node("emulator_node", EmulatorNode)
