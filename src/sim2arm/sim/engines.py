"""A simulator for an experiment, by the engine's name."""

from typing import Literal, get_args

from sim2arm.arm.parameters import MAX_DELAY
from sim2arm.errors import InputError, unknown_name
from sim2arm.experiment import Experiment
from sim2arm.sim.batched import BatchedSimulator
from sim2arm.sim.simulator import Simulator

Engine = Literal["batched", "pybullet"]


def make_simulator(
    experiment: Experiment, engine: Engine, count: int = 1, max_delay: float = MAX_DELAY
) -> Simulator:
    """`count` of the experiment's arms, at its control rate."""
    arguments = (
        experiment.nominal_arm,
        experiment.setup.period,
        experiment.substeps,
        count,
        max_delay,
    )
    if engine == "batched":
        return BatchedSimulator(*arguments)
    if engine == "pybullet":
        from sim2arm.sim.bullet.simulator import (
            BulletSimulator,  # training has no need to load PyBullet
        )

        return BulletSimulator(*arguments)
    raise InputError(unknown_name("engine", engine, get_args(Engine)))
