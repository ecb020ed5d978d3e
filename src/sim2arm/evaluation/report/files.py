"""An evaluation's files, and its summary for the terminal."""

import json
import math
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim2arm.control.imported import ImportedPolicy
from sim2arm.control.policy import Policy
from sim2arm.evaluation.analyses.comparison import figures
from sim2arm.evaluation.report.advice import Advice, next_environment
from sim2arm.evaluation.report.case_file import save_case
from sim2arm.evaluation.report.decision import nearest_limits, verdict_parts, worst_arm_words
from sim2arm.evaluation.report.junit import junit
from sim2arm.evaluation.report.page import report_page
from sim2arm.evaluation.statistics import episodes_by_hoeffding, episodes_by_variance
from sim2arm.evaluation.transfer import Transfer
from sim2arm.evaluation.verdict.evidence import Evidence
from sim2arm.evaluation.verdict.sections import verdict_sections
from sim2arm.experiment import Experiment, with_overrides
from sim2arm.experiment.writing import experiment_text
from sim2arm.file_names import REPORT_FILES, SUGGESTED, WORST_CASE
from sim2arm.files import write_atomically
from sim2arm.hardware.clearance.check import REPORT_VERSION, why_not_cleared
from sim2arm.plugins import import_options
from sim2arm.replacing import replacing
from sim2arm.reporting.pages import plain
from sim2arm.tasks.scoring import quadratic_reward

_PRECISION = 0.02  # of J_sim


@dataclass(frozen=True)
class Evaluation:
    """Everything that was measured. `findings` holds the analyses, by section of report.json."""

    policy: Policy
    experiment: Experiment
    via: str
    out: Path
    transfer: Transfer
    evidence: Evidence
    findings: dict[str, Any]
    advice: Advice
    clips: list[dict[str, Any]]

    @property
    def passed(self) -> bool:
        """Whether the gate holds on both distributions and the worst arm, clear of every limit."""
        return self.transfer.passed and not self.evidence.reasons

    @property
    def clears_hardware(self) -> bool:
        """Whether it passed, and at a gate that `deploy` accepts."""
        return self.passed and not why_not_cleared(self.policy, self.experiment)

    @property
    def reasons(self) -> list[str]:
        """Why the gate failed, and what caused it."""
        return self.transfer.reasons + self.evidence.reasons + self.advice.causes

    def command(self, subcommand: str, file: str) -> str:
        """A command line that takes one of the report's files."""
        return shlex.join(["sim2arm", subcommand, str(self.out / file), *import_options()])

    @property
    def retraining_command(self) -> str:
        """The command line that makes a policy for the suggested experiment."""
        if self.policy.kind != ImportedPolicy.kind:
            return self.command("train", SUGGESTED)
        options = [
            "--env",
            next_environment(self.policy),
            "--experiment",
            str(self.out / SUGGESTED),
        ]
        return shlex.join(["sim2arm", "import", "NEW_MODEL", *options, *import_options()])


def write_report(evaluation: Evaluation) -> None:
    """Replace REPORT_FILES as one set."""
    report = plain(_report(evaluation))
    with replacing(evaluation.out, REPORT_FILES) as replacement:
        out = replacement.staging
        episode = evaluation.evidence.worst_episode
        save_case(evaluation.policy, evaluation.experiment, episode, out / WORST_CASE)
        if evaluation.advice.changes:
            _write_suggested(evaluation, out)
        write_atomically(out / "report.html", report_page(evaluation, report))
        cases = junit(evaluation.transfer.verdicts, evaluation.advice.causes, evaluation.evidence)
        write_atomically(out / "junit.xml", cases)
        write_atomically(out / "report.json", json.dumps(report, indent=1, allow_nan=False))


def summary(evaluation: Evaluation) -> str:
    """What decides, as at the top of the page, in a few lines of text."""
    transfer = evaluation.transfer
    advice = evaluation.advice
    report = plain(_report(evaluation))
    lines = ["GO: passed the gate" if evaluation.passed else "NO-GO: failed the gate"]
    if evaluation.passed and not evaluation.clears_hardware:
        lines[0] += ", but this report does not clear the policy for hardware"
    details = ("", worst_arm_words(report), "; ".join(nearest_limits(report)))
    for part, detail in zip(verdict_parts(report), details, strict=True):
        lines.append(f"  {'pass' if part.passed else 'FAIL'}  {part.title}: {part.finding}")
        if detail:
            lines.append(f"        {detail}")
    motion = report["motion"]["any_goal"]
    lines.append(
        f"  The tip reaches {motion['peak_tip_speed']:.3g} m/s, and the arm sweeps "
        f"{motion['swept_area']:.3g} m^2, up to {max(motion['swept_outline']):.2f} m from its base"
    )
    for figure in evaluation.experiment.loaded_task.figures:
        if figure.is_hazard:
            largest = max(each.scores[figure.name].max() for each in transfer.outcomes.values())
            lines.append(f"  {figure.label}: at most {1000 * largest:.1f} mm")
    lines += evaluation.reasons + advice.actions
    if advice.changes:
        lines += [f"  {each}" for each in advice.overrides]
    lines += [f"Caution: {caution}" for caution in advice.cautions]
    lines.append(str(evaluation.out / "report.html"))
    if advice.changes:
        lines.append(f"Next: {evaluation.retraining_command}")
    return "\n".join(lines)


def write_experiment(experiment: Experiment, path: Path, title: str) -> None:
    """Write `experiment` as YAML, and its URDF beside it under the same name."""
    tree = experiment.model_dump(mode="json", exclude_defaults=True)
    urdf = path.with_suffix(".urdf")
    write_atomically(urdf, tree["arm"]["urdf"])
    tree["arm"]["urdf"] = urdf.name
    write_atomically(path, experiment_text(tree, title))


def _report(evaluation: Evaluation) -> dict[str, Any]:
    transfer = evaluation.transfer
    advice = evaluation.advice
    gap = evaluation.transfer.gap
    return {
        "format": "sim2arm report",
        "version": REPORT_VERSION,
        "passed": evaluation.passed,
        "clears_hardware": evaluation.clears_hardware,
        "reasons": evaluation.reasons,
        "cautions": advice.cautions,
        "suggestion": {"actions": advice.actions, "set": advice.overrides},
        "success_rate": transfer.verdicts["test"].success_rate,
        "j_sim": transfer.returns["training"].mean,
        "j_test": transfer.returns["test"].mean,
        "transfer_gap": gap.mean,
        "transfer_gap_interval": [gap.low, gap.high],
        "episodes_needed": _episodes_needed(evaluation.experiment, transfer),
        "via": evaluation.via,
        "policy": {"sha256": evaluation.policy.sha256, "kind": evaluation.policy.kind},
        **verdict_sections(evaluation.evidence),
        **evaluation.findings,
        "distributions": {
            name: _distribution(evaluation.experiment, transfer, name) for name in transfer.outcomes
        },
        "experiment": evaluation.experiment.model_dump(mode="json"),
    }


def _distribution(experiment: Experiment, transfer: Transfer, name: str) -> dict[str, Any]:
    verdict = transfer.verdicts[name]
    scores = transfer.outcomes[name].scores
    return {
        "passed": verdict.passed,
        **figures(experiment.loaded_task, scores),
        "successes": verdict.successes,
        "success_interval": verdict.success_interval,
        "limit_reached": scores["limit_reached"].sum(),
        "guard_trips": scores["tripped"].sum(),
        "diverged": scores["diverged"].sum(),
        "return_interval": [transfer.returns[name].low, transfer.returns[name].high],
        "returns": scores["return"],
    }


def _episodes_needed(experiment: Experiment, transfer: Transfer) -> dict[str, Any]:
    arm = experiment.nominal_arm
    confidence = experiment.gate.confidence
    usual = float(f"{_PRECISION * abs(transfer.returns['training'].mean):.1g}")
    precision = experiment.evaluate.precision or usual or math.inf
    # A return lies between 0 and that of the greatest distance and torque at every step.
    width = float(
        -experiment.loaded_task.steps * quadratic_reward(2 * arm.reach, *arm.torque_limit)
    )
    training, test = (transfer.outcomes[name].scores["return"] for name in ("training", "test"))
    quantities: dict[str, tuple[np.ndarray, float]] = {
        "j_test": (test, width),
        "transfer_gap": (test - training, 2 * width),
    }
    return {"precision": precision} | {
        name: {
            "by_variance": episodes_by_variance(values, precision, confidence),
            "by_hoeffding": episodes_by_hoeffding(span, precision, confidence),
        }
        for name, (values, span) in quantities.items()
    }


def _write_suggested(evaluation: Evaluation, out: Path) -> None:
    """The experiment with the suggested changes, and the very test that the policy failed."""
    old = evaluation.experiment
    overrides = evaluation.advice.overrides
    test = {"test": old.test_domain.distributions}
    suggested = with_overrides(old, overrides).model_copy(update=test)
    write_experiment(suggested, out / SUGGESTED, "\n  ".join(["Changed:", *overrides]))
