"""The `simulator` driver: the emulator's arm in this process, on a clock that does not wait."""

import math

from sim2arm.experiment import Experiment
from sim2arm.experiment.hardware import HardwareSettings
from sim2arm.hardware.driver import Driver, Pair, Reading
from sim2arm.hardware.emulation.plant import make_plant
from sim2arm.hardware.safety.limits import SafetyLimits
from sim2arm.sim.batched import BatchedSimulator


class SimulatedDriver(Driver):
    """For rehearsing `preflight` and `record`. It has no address, so no watchdog is started.

    Like CAN motors, it answers each request with one reading. With `hardware.emulator.rate`, it
    streams them instead, like a state topic.
    """

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self.plant = make_plant(experiment, BatchedSimulator, SafetyLimits(experiment).tick)
        self._rate = self.settings.emulator.rate
        self._measured_at = -math.inf
        self._readings: list[Reading] = []

    @classmethod
    def address(cls, settings: HardwareSettings) -> None:
        return None

    def read(self) -> list[Reading]:
        if self._rate and self.plant.time - self._measured_at >= 0.999 / self._rate:
            self._measure()
        readings = self._readings
        self._readings = []
        return readings

    def write(self, effort: Pair, damping: Pair) -> None:
        self.plant.command(effort, damping if self.damps else (0.0, 0.0))
        self.poll()

    def poll(self) -> None:
        if not self._rate and self.plant.time > self._measured_at:
            self._measure()

    def now(self) -> float:
        return self.plant.time

    def sleep(self, duration: float) -> None:
        self.plant.advance(self.plant.time + duration)

    def _measure(self) -> None:
        self._measured_at = self.plant.time
        if reading := self.plant.reading(self.plant.time):
            silent = "no_velocity" in self.plant.faults
            self._readings.append(reading._replace(velocity=None) if silent else reading)
