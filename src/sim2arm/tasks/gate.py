"""The gate: whether a set of scored episodes is good enough to try the real arm."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from sim2arm.tasks.settings import GateSettings
from sim2arm.tasks.setup import Setup


@dataclass(frozen=True)
class Verdict:
    """The gate's figures on one distribution, and why it failed, if it did."""

    successes: int
    episodes: int
    success_interval: tuple[float, float]
    chatter: tuple[float, float]  # N m for each joint: RMS over all episodes
    reasons: tuple[str, ...]

    @property
    def passed(self) -> bool:
        """Whether nothing speaks against the policy."""
        return not self.reasons

    @property
    def success_rate(self) -> float:
        """The fraction of episodes that succeeded."""
        return self.successes / self.episodes


def wilson_interval(successes: int, trials: int, confidence: float) -> tuple[float, float]:
    """Wilson's two-sided score interval for a probability."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    center = successes + z * z / 2
    spread = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4)
    total = trials + z * z
    return max(0.0, (center - spread) / total), min(1.0, (center + spread) / total)


def chatter(scores: np.ndarray) -> np.ndarray:
    """Each joint's chatter (2,) in N m, as the RMS over SCORE_DTYPE records."""
    return np.sqrt((scores["chatter"] ** 2).mean(axis=0))


def allowed_chatter(setup: Setup, gate: GateSettings) -> np.ndarray:
    """The gate's limit (2,) in N m."""
    return gate.chatter * setup.arm.torque_limit


def judge(task: Setup, gate: GateSettings, scores: np.ndarray, few: bool = False) -> Verdict:
    """Apply the gate to SCORE_DTYPE records, by the lower end of the success interval.

    A `few` episodes cannot give a tight interval, so their success rate itself is judged.
    """
    successes = int(scores["success"].sum())
    episodes = len(scores)
    interval = wilson_interval(successes, episodes, gate.confidence)
    roughness = chatter(scores)
    rate = successes / episodes if few else interval[0]
    reasons = []
    if rate < gate.success_rate:
        reasons.append(
            f"{successes} of {episodes} episodes succeeded, which shows a rate of only "
            f"{rate:.1%} where the gate needs {gate.success_rate:.0%}: {_causes(scores)}"
        )
    allowed = allowed_chatter(task, gate)
    for name, value, limit in zip(task.arm.joint_names, roughness, allowed, strict=True):
        if value > limit:
            reasons.append(
                f"joint {name!r} chatters by {value:.3g} N m; the gate allows {limit:.3g}"
            )
    return Verdict(successes, episodes, interval, tuple(roughness.tolist()), tuple(reasons))


def _causes(scores: np.ndarray) -> str:
    diverged = scores["diverged"]
    limited = scores["limit_reached"] & ~diverged
    tripped = scores["tripped"] & ~limited & ~diverged
    missed = ~scores["success"] & ~limited & ~diverged & ~tripped
    held = np.isfinite(scores["settling_time"])
    counts = {
        "did not hold the goal": (missed & ~held & ~scores["unfinished"]).sum(),
        "missed the task's own condition": (missed & held).sum(),
        "did not finish in time": (missed & scores["unfinished"]).sum(),
        "reached a position or speed limit": limited.sum(),
        "tripped the guard": tripped.sum(),
        "diverged": diverged.sum(),
    }
    causes = [f"{count} {cause}" for cause, count in counts.items() if count]
    return ", ".join(causes) or "too few episodes were run"
