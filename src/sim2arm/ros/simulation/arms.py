"""The simulator node's arms: drawn anew at each reset, but for the values that were set."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sim2arm.arm.parameters import PARAMETERS
from sim2arm.errors import InputError
from sim2arm.evaluation.rollouts.episodes import draw_episodes
from sim2arm.experiment import Experiment
from sim2arm.ros.interface.messages import MAX_ARMS
from sim2arm.ros.runtime.parameters import like
from sim2arm.sim.bullet.simulator import BulletSimulator
from sim2arm.sim.simulator import Simulator
from sim2arm.tasks.episode import World

MEANINGS = {
    "distribution": "what a reset draws from: training, test or nominal. Setting it frees the rest",
    "arms": "how many arms run side by side from the next reset. Setting it frees the rest",
    "start": "the joint angles that a reset starts from (rad)",
    "seed": "of the sensors' and the process's noise, from the next reset",
    **{
        name: f"{parameter.meaning} ({parameter.unit or 'a factor'})"
        for name, parameter in PARAMETERS.items()
    },
}
"""The simulator node's parameters that can change while it runs."""
_OWN_DRAW = "one of the task's own draws, from the next reset"


class SimulatedArms:
    """Starts as one nominal arm in the middle of the task's start range."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._distribution = "training"
        self._count = 1
        self._resets = 0
        self._pinned: dict[str, np.ndarray] = {}
        self._swapped = False
        self._episodes = draw_episodes(experiment.loaded_task, experiment.nominal_domain, 1, 0)
        self._episodes["start"] = np.mean(experiment.task.start, axis=1)
        self.meanings = MEANINGS | dict.fromkeys(experiment.loaded_task.draws, _OWN_DRAW)
        self.world = self._build()

    @property
    def simulator(self) -> Simulator:
        """The present one: a new number of arms takes another."""
        return self.world.simulator

    @property
    def parameters(self) -> np.ndarray:
        """The arms' parameter records, with the latest values that were set."""
        return self._episodes["parameters"]

    def values(self) -> dict[str, Any]:
        """The present value of everything in `meanings`; one arm after another in each list."""
        values: dict[str, Any] = {"distribution": self._distribution, "arms": self._count}
        for name in ("start", "seed", *PARAMETERS, *self.world.task.draws):
            numbers = self._field(name).ravel().tolist()
            values[name] = numbers[0] if len(numbers) == 1 else numbers
        return values

    def set(self, changes: Mapping[str, Any]) -> None:
        """Apply all of `changes` or, with an InputError, none. Dynamics change in mid-motion."""
        distribution = like("distribution", changes.get("distribution", self._distribution), "")
        self._experiment.domain(distribution.lower())
        count = like("arms", changes.get("arms", self._count), 0)
        if not 1 <= count <= MAX_ARMS:
            raise InputError(f"arms must be from 1 to {MAX_ARMS}, not {count}")
        freeing = changes.keys() & {"distribution", "arms"}
        pinned = {
            name: self._check(name, changes[name], count) for name in changes.keys() - freeing
        }
        kept = pinned if freeing else self._pinned | pinned
        self._check_together(kept, distribution.lower(), count)
        self._distribution = distribution.lower()
        self._count = count
        self._pinned = kept
        if pinned and count == len(self._episodes):
            self._pin()
            self._swapped = True

    def reset(self) -> None:
        """Draw new arms and starts. With a gripper, they start with no payload."""
        self._resets += 1
        seed = self._experiment.evaluate.seed + self._resets
        domain = self._experiment.domain(self._distribution)
        self._episodes = draw_episodes(self._experiment.loaded_task, domain, self._count, seed)
        self.restart()

    def restart(self) -> None:
        """Put the arms at rest at their starts."""
        if self._count != len(self._episodes):
            self._episodes = np.repeat(self._episodes[:1], self._count)
        self._pin()
        if self._count != self.simulator.count:
            self.simulator.close()
            self.world = self._build()
        self._swapped = False
        self.world.reset(np.arange(self._count), self._episodes)

    def step(self, torque: np.ndarray) -> None:
        """Run one control period under `torque` (arms, 2)."""
        if self._swapped:
            self._swapped = False
            self.simulator.set_parameters(self.parameters)
        self.world.step(torque)

    def _build(self) -> World:
        experiment = self._experiment
        arm = experiment.nominal_arm
        period = experiment.loaded_task.period
        simulator = BulletSimulator(arm, period, experiment.substeps, self._count)
        return World(experiment.loaded_task, simulator)

    def _field(self, name: str) -> np.ndarray:
        return self.parameters[name] if name in PARAMETERS else self._episodes[name]

    def _pin(self) -> None:
        for name, values in self._pinned.items():
            self._field(name)[:] = values

    def _check_together(self, pinned: dict[str, np.ndarray], distribution: str, count: int) -> None:
        """A spring needs a rotor and a short step, on the present arms and on any that is drawn."""
        drawn = self._experiment.domain(distribution).low
        for arms in (np.resize(self.parameters, count), np.repeat(drawn, count)):
            for name in pinned.keys() & PARAMETERS.keys():
                arms[name] = pinned[name]
            self.simulator.check(arms)

    def _check(self, name: str, value: Any, count: int) -> np.ndarray:
        """`value` as one number, one arm's numbers, or each arm's."""
        shape = self._field(name).shape[1:]
        values = np.asarray(value)
        width = int(np.prod(shape))
        if values.dtype.kind not in "iuf" or values.size not in (1, width, count * width):
            wanted = "a number, or one for each joint" if shape else "a number"
            raise InputError(f"{name} must be {wanted}, not {value!r:.80}")
        values = values.reshape(-1, *shape) if values.size > 1 else values.reshape(())
        arm = self._experiment.nominal_arm
        if name in PARAMETERS:
            PARAMETERS[name].check(values)
        elif name == "start" and not ((arm.lower < values) & (values < arm.upper)).all():
            raise InputError(f"start must lie between {arm.lower} and {arm.upper} rad, not {value}")
        elif name == "seed" and not ((values >= 0) & (values < 2**63) & (values % 1 == 0)).all():
            raise InputError(f"seed must be a whole number that is not negative, not {value}")
        return values
