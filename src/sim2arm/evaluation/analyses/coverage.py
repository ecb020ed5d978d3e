"""Whether training covers a real arm, and an estimate of the Lipschitz bound on its return.

If |J(a) - J(b)| <= L |a - b| for all arms a and b, then |J(real) - J_sim| <= L E|a - real| over the
training distribution. L is unknown, so the steepest slope among sampled arms stands in for it.
"""

from typing import Any

import numpy as np

from sim2arm.arm.parameters import PARAMETER_COUNT, PARAMETERS, flatten
from sim2arm.control.policy import Policy
from sim2arm.evaluation.analyses.axes import trained_domain
from sim2arm.evaluation.rollouts.trials import holds, run_trials, sample
from sim2arm.experiment import Experiment
from sim2arm.randomization.domain import Domain

_ARMS = 48
_EPISODES = 50
ROUNDING = 1e-6  # relative
_SOURCES = {
    "identified": "The real arm is the middle of the identified ranges.",
    "given": "The real arm is as evaluate.real gives it.",
    "test": "No real arm was described, so these figures say nothing of one. They are of the "
    "middle of the test distribution, which lies outside training on purpose.",
}


def real_arm(
    policy: Policy, experiment: Experiment, identified: Experiment | None
) -> tuple[str, np.ndarray]:
    """Where the real arm's figures come from, and its parameters (1,) on the policy's own arm."""
    given = experiment.evaluate.real
    own = policy.experiment
    if identified is None and experiment.arm != own.arm:
        identified = experiment
    if identified:
        source = "identified"
        arm = identified.nominal_arm
        known = identified.randomization
    elif given:
        source = "given"
        arm = own.nominal_arm
        known = own.nominal_domain.distributions
    else:
        source = "test"
        arm = own.nominal_arm
        known = experiment.test_domain.distributions
    domain = Domain(arm, known | given, "evaluate.real")
    parameters = domain.quantile(np.full((1, PARAMETER_COUNT), 0.5))
    # `inertia` is stated at its URDF's mass.
    parameters["inertia"] *= own.nominal_arm.nominal["mass"] / arm.nominal["mass"]
    return source, parameters


def check_coverage(
    policy: Policy, judged: Experiment, source: str, real: np.ndarray
) -> dict[str, Any]:
    """Compare the result of `real_arm` with what the policy was trained on."""
    # The limit filter keeps to the `judged` workspace, so goals outside that would all fail.
    experiment = policy.experiment.model_copy(update={"hardware": judged.hardware})
    domain = trained_domain(policy)
    rows = []
    for name in PARAMETERS:
        value = real[name][0]
        low = domain.low[name]
        high = domain.high[name]
        inside = np.allclose(value, np.clip(value, low, high), ROUNDING, 0)
        if not inside or (low < high).any():
            rows.append(
                {"parameter": name, "real": value, "trained": [low, high], "covered": inside}
            )
    arms = np.concatenate([real, domain.sample(np.random.default_rng(0), _ARMS)])
    episodes = np.repeat(sample(experiment, domain, _EPISODES)[None], len(arms), axis=0)
    episodes["parameters"] = arms[:, None]
    scores = run_trials(policy, experiment, episodes)
    returns = scores["return"].mean(axis=1)
    slope, distance = lipschitz(flatten(arms), returns)
    return {
        "source": source,
        "description": _SOURCES[source],
        "covered": all(row["covered"] for row in rows),
        "parameters": rows,
        "holds": holds(experiment, scores[0]),
        "success_rate": scores[0]["success"].mean(),
        "simulated_gap": returns[0] - returns[1:].mean(),
        "lipschitz_estimate": slope,
        "mean_distance": distance,
        "bound_estimate": slope * distance,
    }


def lipschitz(points: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """The steepest slope between any two points, and the others' mean distance from the first.

    Each coordinate is in units of its own span, so that kilograms and seconds weigh alike.
    """
    span = np.ptp(points, axis=0)
    scaled = points[:, span > 0] / span[span > 0]
    distances = np.linalg.norm(scaled[:, None] - scaled, axis=-1)
    slopes = abs(values[:, None] - values)[distances > 0] / distances[distances > 0]
    return float(slopes.max(initial=0.0)), float(distances[0, 1:].mean())
