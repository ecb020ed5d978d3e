"""Gaussian noise with a stream for each arm: an episode is the same in any batch or engine."""

from statistics import NormalDist

import numpy as np

from sim2arm.sim.jit import share

# Looking up a quantile is ten times quicker than a logarithm and a cosine. The tails end at 3.7 sd.
_BITS = 12
_QUANTILES = np.array([NormalDist().inv_cdf((k + 0.5) / 2**_BITS) for k in range(2**_BITS)])


@share
def next_bits(streams: np.ndarray, arm: int) -> np.uint64:
    """Advance an arm's SplitMix64 stream, and return its 64 random bits."""
    streams[arm] += np.uint64(0x9E3779B97F4A7C15)
    bits = streams[arm]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@share
def normal(bits: np.uint64, index: int) -> float:
    """One of the five independent standard normal values that 64 bits hold."""
    return _QUANTILES[(bits >> np.uint64(_BITS * index)) & np.uint64(2**_BITS - 1)]
