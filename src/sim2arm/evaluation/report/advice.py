"""From the figures to words: why the gate failed, what to change, and what to be wary of."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sim2arm.arm.parameters import PARAMETERS
from sim2arm.control.imported import ImportedPolicy
from sim2arm.control.policy import Policy
from sim2arm.evaluation.analyses.axes import Axis, quantity, trained_domain
from sim2arm.evaluation.analyses.causes import HIDDEN, blame
from sim2arm.evaluation.analyses.coverage import ROUNDING
from sim2arm.evaluation.analyses.sweeps import OTHERS
from sim2arm.evaluation.rollouts.trials import allowed_chatter, holds, went_wrong
from sim2arm.evaluation.transfer import Transfer
from sim2arm.evaluation.verdict.evidence import Evidence
from sim2arm.evaluation.verdict.guard_replay import Trip
from sim2arm.evaluation.verdict.margins import breach_words, breached
from sim2arm.experiment import Experiment
from sim2arm.file_names import SUGGESTED
from sim2arm.hardware.clearance.check import why_not_cleared
from sim2arm.hardware.safety.limits import SafetyLimits
from sim2arm.tasks.gate import chatter
from sim2arm.tasks.registry import DEFAULT_TASK

_BLAME = 0.2  # of the failures, from which a parameter counts as a cause
_MARGIN = 0.1  # of its width, by which a cause's suggested range passes the test's
_LEAST_UPDATES = 10_000
_NOT_LOOKED = (
    "The cause was not looked for among the parameters that training can make up for, so this "
    "advice is a guess. Add `causes` to evaluate.analyses to find it."
)


@dataclass
class Advice:
    """Sentences, and `changes`: settings to retrain with, by dotted key."""

    causes: list[str] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    changes: dict[str, Any] = field(default_factory=dict)

    @property
    def overrides(self) -> list[str]:
        """`changes` as arguments of `--set`."""
        return [f"{k}={json.dumps(v).replace(chr(34), '')}" for k, v in self.changes.items()]


def advise(
    policy: Policy,
    experiment: Experiment,
    transfer: Transfer,
    evidence: Evidence,
    findings: dict[str, Any],
) -> Advice:
    """`findings` holds the sections of the report that the analyses made."""
    advice = Advice(cautions=_cautions(policy, experiment, evidence, findings))
    if transfer.passed and not evidence.reasons:
        return advice
    if not all(holds(experiment, each.scores) for each in transfer.outcomes.values()):
        _advise_on_distributions(advice, policy, experiment, transfer, findings)
    elif not holds(experiment, evidence.worst_arm.scores) or evidence.limit_reasons:
        _advise_on_single_arms(advice, policy, experiment, evidence)
    else:
        advice.actions.append(
            "The success rate is high enough, but too few episodes were run to show it. "
            "Evaluate again with a greater evaluate.episodes."
        )
    advice.actions += _hardware_remedies(policy, experiment, evidence)
    if policy.kind == ImportedPolicy.kind:
        _advise_on_import(advice, policy)
    return advice


def _advise_on_import(advice: Advice, policy: Policy) -> None:
    """Another library trains this policy, and reads none of sim2arm's `train` settings."""
    if not advice.changes:
        return
    advice.changes = {k: v for k, v in advice.changes.items() if not k.startswith("train.")}
    if not policy.needs_estimate:
        advice.changes["task.observation"] = "adaptive"
        advice.actions.append(
            "Let the policy observe the estimate of its arm. Without that, policies tend to ring "
            "on the arms with the least mass and the longest delay."
        )
    experiment = f" and experiment={SUGGESTED}" if advice.changes else ""
    advice.actions.append(
        f"It was imported, so train it again in your own library, on {next_environment(policy)} "
        f"with roaming=True{experiment}, and import the new model."
    )


def next_environment(policy: Policy) -> str:
    """An imported policy's environment, in the version with the estimate and the limit filter."""
    return str(policy.notes.get("environment", "Task-v1")).replace("-v0", "-v1")


def _advise_on_single_arms(
    advice: Advice, policy: Policy, experiment: Experiment, evidence: Evidence
) -> None:
    margins = evidence.runs.margins
    is_heat = (margins["guard"]["trip"] == Trip.HEAT) & ~margins["limit_reached"]
    if holds(experiment, evidence.worst_arm.scores) and is_heat.sum() == evidence.runs.breaches:
        return
    if not holds(experiment, evidence.worst_arm.scores):
        failed = evidence.worst_arm.episodes[went_wrong(experiment, evidence.worst_arm.scores)]
        shares = _blame_failures(advice, policy, experiment, failed, "on the worst arm")
        if _is_calibration(shares):
            return
    advice.actions.append(
        "The policy passes on average, but not on every arm that preflight would admit, with every "
        "goal that the policy node would accept. Narrower ranges admit fewer arms."
    )
    if (margins["speed"] >= experiment.nominal_arm.speed_limit).any():
        share = 0.75 * (policy.limits["speed"] / experiment.nominal_arm.speed_limit).max()
        advice.actions.append(
            f"Or train further from the speed limits: task.speed_share={share:.2f}."
        )
    _suggest_wider_ranges(advice, policy, experiment, [])
    if "causes" not in experiment.evaluate.analyses:
        advice.actions.append(_NOT_LOOKED)


def _blame_failures(
    advice: Advice, policy: Policy, experiment: Experiment, failed: np.ndarray, where: str
) -> dict[str, float]:
    """Name the causes of the `failed` episodes, and return their shares.

    The HIDDEN ones are looked for even with no analyses, or the advice would be to retrain in vain.
    """
    suspects = PARAMETERS if "causes" in experiment.evaluate.analyses else HIDDEN
    found = blame(policy, experiment, failed, suspects)
    shares = {name: min(share, 1.0) for name, share in found.items() if share >= _BLAME}
    for name, share in shares.items():
        axis = Axis(experiment.nominal_arm, name)
        values = failed["parameters"][name] / axis.scale
        advice.causes.append(
            f"The {name} causes about {share:.0%} of what goes wrong {where}, where it is "
            f"{axis.text(values.min(), values.max())}."
        )
    advice.actions += dict.fromkeys(HIDDEN[name] for name in shares if name in HIDDEN)
    return shares


def _is_calibration(shares: dict[str, float]) -> bool:
    """Whether HIDDEN parameters cause most of the failures, and no other was blamed."""
    return set(shares) <= set(HIDDEN) and sum(shares.values()) > 0.5


def _hardware_remedies(policy: Policy, experiment: Experiment, evidence: Evidence) -> list[str]:
    remedies = []
    if (evidence.runs.margins["guard"]["trip"] == Trip.HEAT).any():
        remedies.append(
            "The motors overheat. Check hardware.continuous_torque against their rating, or train "
            "with a lower task.torque_scale or task.holding_share."
        )
    changed = [
        f"hardware.{key}"
        for key in ("torque_fraction", "workspace")
        if getattr(experiment.hardware, key) != getattr(policy.experiment.hardware, key)
    ]
    if changed:
        remedies.append(f"The policy was not trained with this {' or '.join(changed)}.")
    return remedies


def _advise_on_distributions(
    advice: Advice,
    policy: Policy,
    experiment: Experiment,
    transfer: Transfer,
    findings: dict[str, Any],
) -> None:
    outcomes = transfer.outcomes.values()
    if "failure_causes" not in findings:
        failed = np.concatenate([o.episodes[went_wrong(experiment, o.scores)] for o in outcomes])
        shares = _blame_failures(advice, policy, experiment, failed, "in training and test")
        if not _is_calibration(shares):
            _advise_retraining(advice, policy, experiment, transfer, [])
            advice.actions.append(_NOT_LOOKED)
        return
    # What goes wrong whatever the parameters, such as a policy's own chatter, counts in the total.
    total = max(went_wrong(experiment, each.scores).mean() for each in outcomes)
    causes = findings["failure_causes"]
    blamed = [cause for cause in causes if cause["failures"] >= _BLAME * total > 0]
    advice.causes = [_cause(policy, experiment, findings, cause, total) for cause in blamed]
    names = [cause["parameter"] for cause in blamed]
    advice.actions += dict.fromkeys(HIDDEN[name] for name in names if name in HIDDEN)
    if not (names and set(names) <= set(HIDDEN)):
        _advise_retraining(advice, policy, experiment, transfer, names)


def _advise_retraining(
    advice: Advice, policy: Policy, experiment: Experiment, transfer: Transfer, blamed: list[str]
) -> None:
    training = transfer.outcomes["training"].scores
    has_met_it = trained_domain(policy).distributions == experiment.randomization
    _advise_on_time(advice, transfer)
    kind = experiment.task.kind
    own_kind = policy.experiment.task.kind
    if kind not in (own_kind, DEFAULT_TASK):
        has_met_it = False
        advice.changes["task.kind"] = kind
        advice.actions.append(f"The policy was made for `{own_kind}`: retrain it on this task.")
    if has_met_it and not holds(experiment, training):  # wider ranges would only make it harder
        how = "chatters" if (chatter(training) > allowed_chatter(experiment)).any() else "fails"
        finding = f"The policy {how} on the very ranges that it was made for."
        _suggest_training_longer(advice, policy, experiment, finding)
    else:
        _suggest_wider_ranges(advice, policy, experiment, blamed)


def _advise_on_time(advice: Advice, transfer: Transfer) -> None:
    scores = np.concatenate([each.scores for each in transfer.outcomes.values()])
    if 2 * scores["unfinished"].sum() > (~scores["success"]).sum():
        advice.actions.append(
            "Most failures ran out of time. If the error in the animation is still falling at the "
            "end, train again with more task.steps."
        )


def _cause(
    policy: Policy, experiment: Experiment, findings: dict[str, Any], cause: Any, total: float
) -> str:
    axis = Axis(experiment.nominal_arm, name := cause["parameter"])
    words = (
        f"The {name} causes about {min(cause['failures'] / total, 1):.0%} of what goes wrong: "
        f"the test has {axis.text(*axis.span(experiment.test_domain))}, and training had "
        f"{axis.text(*axis.span(trained_domain(policy)))}."
    )
    sweep = findings.get("sweeps", {}).get("parameters", {}).get(name)
    if not (sweep and sweep["holds"]):
        return words
    return f"{words} With the others {OTHERS[findings['sweeps']['others']]}, it {sweep['margin']}."


def _suggest_wider_ranges(
    advice: Advice, policy: Policy, experiment: Experiment, blamed: list[str]
) -> None:
    if experiment.train.method == "none":
        advice.changes["train.method"] = "bdr"
    if policy.experiment.train.method == "none":
        advice.actions.append("The policy was trained without randomization: switch it on.")
    widened = {
        name: wider
        for name in PARAMETERS
        if (wider := _widened(policy, experiment, name, name in blamed))
    }
    advice.changes |= {f"randomization.{name}": wider for name, wider in widened.items()}
    if widened:
        advice.actions.append("Retrain on ranges that cover the test.")
    lag = experiment.test_domain.high["delay"] + experiment.test_domain.high["sensor_delay"]
    history = min(int(np.ceil(lag * experiment.task.rate)) + 1, 64)
    if history > experiment.task.history:
        advice.changes["task.history"] = history
        advice.actions.append(
            "The delay outlasts the policy's memory of its own torques, so lengthen that too. "
            "Shortening the arm's delay helps more than any training."
        )
    if not advice.changes:
        finding = "Wider training ranges would not help."
        _suggest_training_longer(advice, policy, experiment, finding)


def _suggest_training_longer(
    advice: Advice, policy: Policy, experiment: Experiment, finding: str
) -> None:
    remedy = "Retune the gains"
    if policy.kind in ("network", ImportedPolicy.kind):
        remedy = "Train for longer"
        advice.changes["train.updates"] = max(2 * experiment.train.updates, _LEAST_UPDATES)
    advice.actions.append(
        f"{finding} {remedy}, or narrow the ranges to what `sim2arm identify` measures on the arm."
    )


def _widened(policy: Policy, experiment: Experiment, name: str, is_blamed: bool) -> Any:
    """A distribution over all that training and the test draw; None if the policy has met it."""
    trained = trained_domain(policy)
    axis = Axis(experiment.nominal_arm, name)
    domains = experiment.training_domain, experiment.test_domain
    low = np.minimum(*(domain.low[name] for domain in domains))
    high = np.maximum(*(domain.high[name] for domain in domains))
    below = low < trained.low[name]
    above = high > trained.high[name]
    if name in HIDDEN or not (below | above).any():
        return None
    margin = _MARGIN * (high - low) * is_blamed
    parameter = PARAMETERS[name]
    floor = low / 2 if parameter.positive or name == "motor_gain" else parameter.minimum
    low = np.maximum(low - margin * below, floor)
    high = np.minimum(high + margin * above, parameter.maximum)
    ends = np.sort(np.array([low, high]).reshape(2, -1) / axis.scale, axis=0).T
    parts = [{"uniform": [float(f"{end:.4g}") for end in joint]} for joint in ends]
    widened = parts[0] if parts[0] == parts[-1] else {"per_joint": parts}
    return widened | ({"factor": True} if axis.is_factor else {})


def _cautions(
    policy: Policy, experiment: Experiment, evidence: Evidence, findings: dict[str, Any]
) -> list[str]:
    cautions = []
    if experiment.loaded_task.has_gripper and not experiment.test_domain.high["payload"]:
        cautions.append("The object weighed nothing: give its mass as randomization.payload.")
    if objection := why_not_cleared(policy, experiment):
        cautions.append(f"This report cannot clear the policy for hardware: {objection}.")
    if not evidence.limit_reasons:
        cautions += _fast_breaches(experiment, evidence)
    coverage = findings.get("coverage")
    if coverage and coverage["source"] != "test":
        if outside := uncovered(experiment, coverage):
            cautions.append(f"Training did not cover the real arm's {'; '.join(outside)}.")
        if not coverage["holds"]:
            cautions.append(
                "On the real arm's figures the policy does not hold the gate in simulation: "
                f"{coverage['success_rate']:.0%} of its episodes succeed."
            )
    return cautions


def _fast_breaches(experiment: Experiment, evidence: Evidence) -> list[str]:
    """Each limit that the search met in the fast simulator, by its joint."""
    limits = SafetyLimits(experiment)
    margins = evidence.limit_trial.finalists.margins
    counts = Counter(breach_words(limits, margin) for margin in margins[breached(margins)])
    return [
        f"In {count} of the search's episodes in the fast simulator, though not in PyBullet, "
        f"{words}."
        for words, count in counts.most_common()
    ]


def uncovered(experiment: Experiment, coverage: dict[str, Any]) -> list[str]:
    """Each of the real arm's values outside training, with its joint and the end that it passes."""
    joints = [f" of joint {name!r}" for name in experiment.nominal_arm.joint_names]
    outside = []
    for row in coverage["parameters"]:
        if row["covered"]:
            continue
        name = row["parameter"]
        unit = PARAMETERS[name].unit
        real = np.ravel(row["real"])
        ends = np.ravel(np.clip(row["real"], *row["trained"]))
        for place, value, end in zip(joints if len(real) > 1 else [""], real, ends, strict=True):
            if not np.isclose(value, end, ROUNDING, 0):
                outside.append(
                    f"{name}{place}, which is {quantity([value], unit)} where the range ends at "
                    f"{quantity([end], unit)}"
                )
    return outside
