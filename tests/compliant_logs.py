"""Logs of simulated arms whose joints may be compliant."""

import numpy as np

from sim2arm.identification.excitation import Excitation
from sim2arm.identification.logs.log import Table, tidy
from sim2arm.sim.batched import BatchedSimulator

ROW_TIME = 0.005  # s


def swing(experiment, arm, duration):
    """A log of the encoders at 200 Hz. The loop closes on the links, so that it cannot ring."""
    simulator = BatchedSimulator(experiment.nominal_arm, ROW_TIME, 40)
    measured = simulator.reset(arm.reshape(1), [np.mean(experiment.task.start, axis=1)], 0)
    excite, rows = Excitation(experiment, duration), []
    excite.allow_for(0.06)
    while not excite.done:
        time = len(rows) * ROW_TIME
        if len(rows) % round(experiment.loaded_task.period / ROW_TIME) == 0:
            torque = excite(time, simulator.state[0, :2], simulator.state[0, 2:])
        rows.append([time, *measured[0], *torque])
        measured = simulator.step(torque[None])
    return np.array(rows)


def as_log(experiment, rows):
    return tidy("log", Table(rows, np.arange(len(rows)), False), experiment.nominal_arm)
