"""The real gap: goals measured on an arm, against what the simulator predicts for them."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sim2arm.arm.parameters import CAMERA_PARAMETERS
from sim2arm.control.policy import Policy
from sim2arm.evaluation.analyses.comparison import figures
from sim2arm.evaluation.report.clips import clip, worst_of
from sim2arm.evaluation.report.junit import junit
from sim2arm.evaluation.report.page import error_chart, render
from sim2arm.evaluation.rollouts.episodes import draw_episodes
from sim2arm.evaluation.rollouts.rollout import trace_episodes
from sim2arm.evaluation.statistics import estimate
from sim2arm.experiment import Experiment
from sim2arm.file_names import REPORT_FILES
from sim2arm.files import write_atomically
from sim2arm.replacing import replacing
from sim2arm.reporting.pages import plain
from sim2arm.tasks.gate import judge
from sim2arm.tasks.scoring import Trace, score

FORMAT_VERSION = 1
_PREDICTIONS = 10  # arms drawn for each goal


@dataclass(frozen=True)
class Attempt:
    """One goal on the arm, from wherever the last one left it."""

    position: np.ndarray  # (steps, 2), rad after each step
    trace: Trace  # of one episode, whose record has the measured start


@dataclass(frozen=True)
class Session:
    """What ran. `tip_topic` is empty where the encoders placed the tip."""

    arm: str  # in words, such as "emulated motors"
    tip_topic: str
    attempts: list[Attempt]
    ended_by: str  # empty if every goal ran


def report_real_gap(
    policy: Policy, experiment: Experiment, session: Session, out: Path
) -> dict[str, Any]:
    """Predict the session's goals, write the report's files, and return report.json's contents."""
    task = experiment.loaded_task
    attempts = session.attempts
    measured = np.concatenate([score(task, attempt.trace) for attempt in attempts])
    count = len(attempts) * _PREDICTIONS
    episodes = draw_episodes(task, experiment.training_domain, count, experiment.evaluate.seed)
    tried = np.concatenate([attempt.trace.episodes for attempt in attempts])
    for name in task.scene_fields:
        episodes[name] = tried[name].repeat(_PREDICTIONS, axis=0)
    for name in CAMERA_PARAMETERS:  # the arm was given the true points
        episodes["parameters"][name] = 0.0
    traces = list(trace_episodes(policy, experiment, "pybullet", episodes))
    predicted = np.concatenate([score(task, trace) for trace in traces])
    expected = predicted["return"].reshape(len(attempts), -1).mean(axis=1)
    gaps = measured["return"] - expected
    gap = estimate(gaps, experiment.gate.confidence) if len(gaps) > 1 else None
    verdict = judge(task, experiment.gate, measured, few=True)
    reasons = [session.ended_by] if session.ended_by else []
    reasons += [f"On the arm, {reason}." for reason in verdict.reasons]
    verdict = replace(verdict, reasons=tuple(reasons))
    # It holds no experiment, so it can never clear a policy for hardware.
    report = {
        "format": "sim2arm hardware report",
        "version": FORMAT_VERSION,
        "passed": verdict.passed,
        "reasons": verdict.reasons,
        "arm": session.arm,
        "tip_source": session.tip_topic or "encoders",
        "tip_note": f"The tip was measured from outside, on {session.tip_topic}."
        if session.tip_topic
        else "The tip was measured by the encoders, which do not show flex, backlash, or a wrong "
        "link length or zero.",
        "successes": verdict.successes,
        "success_rate": verdict.success_rate,
        "success_interval": verdict.success_interval,
        "j_sim": expected.mean(),
        "j_real": measured["return"].mean(),
        "transfer_gap": gaps.mean(),
        "transfer_gap_interval": gap and [gap.low, gap.high],
        "measured": figures(task, measured),
        "predicted": figures(task, predicted),
        "goals": [
            {name: episode[name] for name in (*task.waypoints, "start")}
            | {"predicted_return": mean}
            | {name: scored[name] for name in ("return", "success", "hold_error")}
            for episode, scored, mean in zip(tried, measured, expected, strict=True)
        ],
        "policy": {"sha256": policy.sha256, "kind": policy.kind},
    }
    report = plain(report)
    length = task.arm.nominal["length"]
    shown = {"First goal": attempts[0], "Worst goal": attempts[worst_of(measured)]}
    clips = [clip(task, title, a.position, a.trace, length) for title, a in shown.items()]
    distances = {
        "training": np.hstack([trace.distance for trace in traces]),
        "test": np.hstack([attempt.trace.distance for attempt in attempts]),
    }
    page = render(
        "real.html", experiment, clips, report=report, errors=error_chart(task, distances)
    )
    with replacing(out, REPORT_FILES) as replacement:
        staging = replacement.staging
        write_atomically(staging / "report.html", page)
        write_atomically(staging / "junit.xml", junit({"hardware": verdict}, []))
        write_atomically(staging / "report.json", json.dumps(report, indent=1, allow_nan=False))
    return report


def real_summary(report: dict[str, Any], out: Path) -> str:
    """The result of `report_real_gap` as a few lines of text."""
    lines = [f"{'GO' if report['passed'] else 'NO-GO'} on {report['arm']}"]
    for name in ("measured", "predicted"):
        row = report[name]
        lines.append(
            f"  {name:9} {row['success_rate']:.0%} of {row['episodes']} succeeded, chatter "
            f"{max(row['chatter']):.3f} N m, J = {row['mean_return']:.3f}"
        )
    lines.append(f"  real gap J_real - J_sim = {report['transfer_gap']:.3f}")
    return "\n".join([*lines, *report["reasons"], report["tip_note"], str(out / "report.html")])
