"""From the joints' motion to readings: backlash, delay, offset, noise and resolution."""

import numpy as np

from sim2arm.sim.jit import kernel
from sim2arm.sim.noise import next_bits, normal


@kernel
def sense(
    parameters: np.ndarray,
    motors: np.ndarray,
    samples: np.ndarray,
    streams: np.ndarray,
    path: np.ndarray,
    rows: np.ndarray,
    tick: int,
    period: float,
    measured: np.ndarray,
) -> None:
    """Fill `rows` of `measured` (count, 4) from the states `path` (substeps + 1, count, 4).

    `samples` (count, depth, 4) is a ring, of a power-of-two depth, that `tick` indexes.
    """
    substeps = len(path) - 1
    mask = samples.shape[1] - 1
    for arm in rows:
        values = parameters[arm]
        periods = int(values.sensor_delay / period)
        instant = (1.0 + periods - values.sensor_delay / period) * substeps
        before = min(int(instant), substeps - 1)
        for channel in range(4):
            early = path[before, arm, channel]
            late = path[before + 1, arm, channel]
            samples[arm, tick & mask, channel] = early + (late - early) * (instant - before)
        bits = next_bits(streams, arm)
        slot = (tick - periods) & mask
        for joint in range(2):
            samples[arm, tick & mask, joint] += motors[arm, joint].slack
            position = samples[arm, slot, joint] + values.encoder_offset[joint]
            position += values.position_noise[joint] * normal(bits, joint)
            resolution = values.encoder_resolution[joint]
            if resolution > 0.0:
                position = np.rint(position / resolution) * resolution
            noise = values.velocity_noise[joint] * normal(bits, 2 + joint)
            measured[arm, joint] = position
            measured[arm, 2 + joint] = samples[arm, slot, 2 + joint] + noise
