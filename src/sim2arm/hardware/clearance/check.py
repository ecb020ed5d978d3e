"""Whether a policy may drive an arm: its report, and the ranges on which that passed it."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sim2arm.control.policy import Policy
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.files import read_limited
from sim2arm.hardware.clearance.admission import AdmittedArms
from sim2arm.hardware.clearance.easing import (
    Difference,
    below_minimum,
    eased,
    other_hardware,
    widened,
)
from sim2arm.hardware.preflight.result import ZERO_TOLERANCE, PreflightResult
from sim2arm.settings import validate
from sim2arm.tasks.registry import DEFAULT_TASK, SHIPPED

MAX_REPORT_BYTES = 16_000_000  # twice a report of the most episodes that `evaluate` runs
REPORT_VERSION = 2  # an older report has not looked for the worst arm or for the limits
_LEAST_RATE_SHARE = 0.9  # of the control rate, that the state's rate must reach


def read_clearance(policy: Policy, report: Path) -> Experiment:
    """The experiment on which `report` passed this very policy file, or an InputError."""
    path = report.expanduser()
    path = path / "report.json" if path.is_dir() else path
    content = read_limited(path, "report", MAX_REPORT_BYTES)
    try:
        tree = json.loads(content)
        passed = tree["passed"]
        sha256 = tree["policy"]["sha256"]
        experiment = tree["experiment"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not a report.json of `sim2arm evaluate`") from error
    if "hardware" in str(tree.get("format")):
        raise InputError(f"{path} reports a few goals on one arm: give the report of the gate")
    version = tree.get("version")
    if version != REPORT_VERSION:
        raise InputError(
            f"the report {path} has format version {version!r:.20}, and only version "
            f"{REPORT_VERSION} shows the worst arm and the limits: evaluate the policy again"
        )
    if sha256 != policy.sha256:
        raise InputError(f"the report {path} is of another policy file: evaluate this one")
    if passed is not True:
        raise InputError(f"the report {path} did not pass the policy, so it may not drive an arm")
    judged = validate(Experiment, experiment, f"the experiment in {path}")
    if objection := why_not_cleared(policy, judged):
        raise InputError(f"the report {path} does not clear the policy for hardware: {objection}")
    return judged


def why_not_cleared(policy: Policy, judged: Experiment) -> str:
    """Why a GO in the experiment `judged` would not let `policy` drive an arm; else empty."""
    if listed := _listed(eased(judged, policy.experiment)):
        return (
            f"the test was easier than the one that it was trained for, in {listed}. Evaluate it "
            f"without that change, or train with it"
        )
    if listed := _listed(below_minimum(judged)):
        return (
            f"the gate was easier than the least that a real arm needs, in {listed}. Evaluate it "
            f"with --set and those values"
        )
    if judged.evaluate.seed != policy.experiment.evaluate.seed:
        return (
            f"the episodes were not those that it was trained to be judged on, in evaluate.seed, "
            f"and one of many seeds may pass by luck. Evaluate it with "
            f"evaluate.seed={policy.experiment.evaluate.seed}"
        )
    return ""


def check_deployment(policy: Policy, cleared: Experiment, experiment: Experiment) -> None:
    """Refuse to drive an arm in an `experiment` that allows more than the report has seen."""
    check_fit(policy, experiment)
    check_task(cleared, experiment)
    _check_limit_filter(policy, cleared, experiment)
    if listed := _listed([*widened(experiment, cleared), *other_hardware(experiment, cleared)]):
        raise InputError(
            f"the settings go beyond those on which the report passed the policy, in {listed}. "
            f"Deploy it with the report's values, or evaluate it with these"
        )


def _check_limit_filter(policy: Policy, cleared: Experiment, experiment: Experiment) -> None:
    """With a gripper the filter allows less speed, so such a report has not seen it without."""
    has_gripper = policy.setup.has_gripper or experiment.setup.has_gripper
    if policy.model is not None and cleared.setup.has_gripper and not has_gripper:
        raise InputError(
            f"the report passed the policy with a gripper, where its limit filter allows less "
            f"speed than without: evaluate it with task.kind={experiment.task.kind}"
        )


def _listed(differences: Iterable[Difference]) -> str:
    return "; ".join(map(str, differences))


def check_fit(policy: Policy, experiment: Experiment) -> None:
    """Refuse an arm whose limits the policy would exceed in normal running."""
    trained = policy.arm
    arm = experiment.nominal_arm
    if (trained.torque_limit > arm.torque_limit).any():
        raise InputError(
            f"the policy uses up to {trained.torque_limit.tolist()} N m, and this arm's limits are "
            f"{arm.torque_limit.tolist()}: train with them, or set hardware.torque_fraction"
        )
    if abs(trained.gravity - arm.gravity).max() > 0.1:
        raise InputError(
            f"the policy holds the arm up against arm.gravity {trained.gravity.tolist()}, and this "
            f"experiment's is {arm.gravity.tolist()}"
        )


def check_task(cleared: Experiment, experiment: Experiment) -> None:
    """Refuse a task that the report has not seen. That of a shipped task has seen plain goals."""
    kind = experiment.task.kind
    if kind != cleared.task.kind and not (kind == DEFAULT_TASK and cleared.task.kind in SHIPPED):
        raise InputError(
            f"the report passed the policy for `{cleared.task.kind}` only: evaluate it with "
            f"--set task.kind={kind}"
        )


def outside_ranges(preflight_result: PreflightResult, experiment: Experiment) -> list[str]:
    """Each figure that is outside what a verdict in this experiment covers."""
    arm = experiment.nominal_arm
    problems = []
    domains = experiment.training_domain, experiment.test_domain
    if preflight_result.rate < _LEAST_RATE_SHARE * experiment.task.rate:
        problems.append(
            f"the state's rate is {preflight_result.rate:.0f} Hz, and the policy needs "
            f"{experiment.task.rate:g}"
        )
    admitted = AdmittedArms(experiment)
    problems += admitted.objections(
        preflight_result.position, preflight_result.inertia, preflight_result.delay
    )
    is_rigid = ~np.any(
        [domain.high["compliance"] + domain.high["backlash"] for domain in domains], axis=0
    )
    for joint in np.flatnonzero(preflight_result.flexes & is_rigid):
        problems.append(
            f"{arm.joint_names[joint]} flexes or has backlash, and the ranges have neither "
            "(`identify` fits compliance; set randomization.backlash yourself)"
        )
    offsets = [abs(end["encoder_offset"]) for each in domains for end in (each.low, each.high)]
    for joint in np.flatnonzero(
        preflight_result.zero_error > np.max(offsets, axis=0) + ZERO_TOLERANCE
    ):
        error = preflight_result.zero_error[joint]
        problems.append(f"{arm.joint_names[joint]} hangs at least {error:.2f} rad off its zero")
    return problems
