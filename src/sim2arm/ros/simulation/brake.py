"""The hardware's brake, on the simulator node's arms."""

import numpy as np

from sim2arm.arm.dynamics import holding_torque, inertia_at, rigid_body
from sim2arm.arm.parameters import loop_delay
from sim2arm.experiment import Experiment
from sim2arm.experiment.hardware import HardwareSettings
from sim2arm.hardware.driver import Driver, Pair, Reading
from sim2arm.hardware.safety.brake import Brake
from sim2arm.hardware.safety.limits import Response, SafetyLimits
from sim2arm.hardware.state_filter import Noise, StateFilter
from sim2arm.sim.simulator import Simulator


def simulated_limits(experiment: Experiment) -> SafetyLimits:
    """The limits of a simulated arm, which has the URDF's signs and zeros and its whole torque."""
    hardware = HardwareSettings(
        driver="simulator",
        continuous_torque=experiment.hardware.continuous_torque,
        thermal_time=experiment.hardware.thermal_time,
    )
    return SafetyLimits(experiment.model_copy(update={"hardware": hardware}))


class SimulatedBrake:
    """One stop of each of a simulator's arms, from the state that they are in now."""

    def __init__(self, limits: SafetyLimits, simulator: Simulator) -> None:
        self._limits = limits
        self._drivers = [_Joints(limits, simulator, row) for row in range(simulator.count)]
        self._brakes = []
        weight = holding_torque(
            rigid_body(limits.arm, simulator.parameters), simulator.state[:, :2]
        )
        held = weight / np.maximum(simulator.parameters["motor_gain"], 1e-3)
        for row, driver in enumerate(self._drivers):
            state_filter = StateFilter(driver, limits)
            truth = simulator.parameters[row]
            state_filter.noise = Noise(truth["position_noise"], truth["velocity_noise"])
            state_filter.load = held[row]
            state_filter.receive()
            self._brakes.append(Brake(state_filter, _true_response(limits, simulator, row)))

    def torque(self) -> np.ndarray:
        """The torques (arms, 2) in N m for the next control period: the mean of its ticks'."""
        limits = self._limits
        efforts = np.zeros((len(self._brakes), limits.ticks, 2))
        for row, (brake, driver) in enumerate(zip(self._brakes, self._drivers, strict=True)):
            driver.sample()
            for tick in range(limits.ticks):
                brake.state_filter.receive()
                brake.apply()
                efforts[row, tick] = driver.effort
                driver.sleep(limits.tick)
        return efforts.mean(axis=1)


class _Joints(Driver):
    """One simulated arm as a driver that is read once a control period, on simulated time."""

    def __init__(self, limits: SafetyLimits, simulator: Simulator, row: int) -> None:
        super().__init__(limits.experiment)
        self.effort: Pair = (0.0, 0.0)
        self._simulator = simulator
        self._row = row
        self._time = 0.0
        self.sample()

    def sample(self) -> None:
        position, velocity = self._simulator.measured[self._row].reshape(2, 2).tolist()
        self._readings = [Reading(self._time, position, velocity)]

    def read(self) -> list[Reading]:
        readings = self._readings
        self._readings = []
        return readings

    def write(self, effort: Pair, damping: Pair) -> None:
        self.effort = effort

    def now(self) -> float:
        return self._time

    def sleep(self, duration: float) -> None:
        self._time += duration


def _true_response(limits: SafetyLimits, simulator: Simulator, row: int) -> Response:
    """What preflight would measure. Holding a torque for a period adds half of one to the delay."""
    parameters = simulator.parameters[row]
    position = simulator.state[row, :2]
    body = rigid_body(limits.arm, simulator.parameters[row : row + 1])
    inertia = inertia_at(body, position)[..., 0].diagonal()
    effective = inertia / np.maximum(parameters["motor_gain"], 1e-3)
    weights = effective / inertia_at(limits.body, position).diagonal()
    return Response(loop_delay(parameters) + limits.period / 2, *weights.tolist())
