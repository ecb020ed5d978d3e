"""Confidence intervals, the episodes that a precision takes, and the worst of many domains."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy.special import stdtrit


@dataclass(frozen=True)
class Estimate:
    """A mean and its confidence interval."""

    mean: float
    low: float
    high: float


def estimate(values: np.ndarray, confidence: float) -> Estimate:
    """The mean of independent values, with Student's interval."""
    mean = float(values.mean())
    count = len(values)
    spread = float(stdtrit(count - 1, (1 + confidence) / 2) * values.std(ddof=1) / np.sqrt(count))
    return Estimate(mean, mean - spread, mean + spread)


def domain_metrics(returns: np.ndarray) -> dict[str, float]:
    """The BDR paper's figures, of returns (domains..., episodes).

    They are the mean of the worst domain, of the worst tenth of all episodes, and of them all.
    The tenth is rounded to the nearest number of episodes, and is at least one.
    """
    worst_tenth = np.sort(returns, axis=None)[: max(1, round(returns.size / 10))]
    return {
        "minimum": float(returns.mean(axis=-1).min()),
        "worst_10_percent": float(worst_tenth.mean()),
        "mean": float(returns.mean()),
    }


def episodes_by_hoeffding(width: float, precision: float, confidence: float) -> float:
    """Enough for a mean within +-`precision`, of any values that lie in a range of `width`."""
    ratio = width / precision
    return float(np.ceil(ratio * ratio / 2 * math.log(2 / (1 - confidence))))


def episodes_by_variance(values: np.ndarray, precision: float, confidence: float) -> float:
    """The same for values that vary as `values` do, by the central limit theorem."""
    ratio = NormalDist().inv_cdf((1 + confidence) / 2) * float(values.std(ddof=1)) / precision
    return max(2.0, float(np.ceil(ratio * ratio)))
