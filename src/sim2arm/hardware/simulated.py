"""The `simulator` driver: the emulator's arm in this process, on a clock that does not wait."""

from sim2arm.experiment import Experiment
from sim2arm.experiment.hardware import HardwareSettings
from sim2arm.hardware.driver import Driver, Pair, Reading
from sim2arm.hardware.envelope import Envelope
from sim2arm.hardware.plant import make_plant
from sim2arm.sim.batched import BatchedSimulator


class SimulatedDriver(Driver):
    """For rehearsing `preflight` and `record`. It has no address, so no watchdog is started."""

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self.plant = make_plant(experiment, BatchedSimulator, Envelope(experiment).tick)
        self._read_at = -1.0

    @classmethod
    def address(cls, settings: HardwareSettings) -> None:
        return None

    def read(self) -> list[Reading]:
        if self.plant.time - self._read_at < 0.999 / (self.settings.emulator.rate or 1e6):
            return []
        self._read_at = self.plant.time
        reading = self.plant.reading(self.plant.time)
        if reading and "no_velocity" in self.plant.faults:
            reading = reading._replace(velocity=None)
        return [reading] if reading else []

    def write(self, effort: Pair, damping: Pair) -> None:
        self.plant.command(effort, damping if self.damps else (0.0, 0.0))

    def now(self) -> float:
        return self.plant.time

    def sleep(self, duration: float) -> None:
        self.plant.advance(self.plant.time + duration)
