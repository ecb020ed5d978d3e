"""report.json and report.html."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from sim2arm.control.policy import Policy
from sim2arm.evaluation.transfer import Transfer
from sim2arm.experiment import Experiment
from sim2arm.files import write_atomically

FORMAT_VERSION = 1
REPORT_FILES = ("report.json", "report.html")


def write_report(
    policy: Policy, experiment: Experiment, transfer: Transfer, via: str, out: Path
) -> None:
    """Write REPORT_FILES to `out`."""
    gap = transfer.gap
    report = {
        "format": "sim2arm report",
        "version": FORMAT_VERSION,
        "passed": transfer.passed,
        "reasons": transfer.reasons,
        "success_rate": transfer.verdicts["test"].success_rate,
        "j_sim": transfer.returns["training"].mean,
        "j_test": transfer.returns["test"].mean,
        "transfer_gap": gap.mean,
        "transfer_gap_interval": [gap.low, gap.high],
        "via": via,
        "policy": {"sha256": policy.sha256, "kind": policy.kind},
        "distributions": {name: _distribution(transfer, name) for name in transfer.outcomes},
        "experiment": experiment.model_dump(mode="json"),
    }
    write_atomically(out / "report.html", "")
    write_atomically(out / "report.json", json.dumps(report, indent=1, allow_nan=False))


def summary(transfer: Transfer) -> str:
    """The verdict and the main figures, as a few lines of text."""
    lines = [f"{'PASSED' if transfer.passed else 'FAILED'} the gate", *transfer.reasons]
    for (name, verdict), label in zip(transfer.verdicts.items(), ("J_sim", "J_test"), strict=True):
        lines.append(
            f"{name:8} {verdict.successes}/{verdict.episodes} succeeded, chatter "
            f"{max(verdict.chatter):.3f} N m, {label} = {transfer.returns[name].mean:.3f}"
        )
    gap = transfer.gap
    lines.append(f"transfer gap J_test - J_sim = {gap.mean:.3f} [{gap.low:.3f}, {gap.high:.3f}]")
    return "\n".join(lines)


def _distribution(transfer: Transfer, name: str) -> dict[str, Any]:
    verdict, scores, mean = (
        transfer.verdicts[name],
        transfer.outcomes[name].scores,
        transfer.returns[name],
    )
    settling_time = float(np.median(scores["settling_time"]))
    return {
        "passed": verdict.passed,
        "episodes": verdict.episodes,
        "successes": verdict.successes,
        "success_rate": verdict.success_rate,
        "success_interval": verdict.success_interval,
        "chatter": verdict.chatter,
        "mean_return": mean.mean,
        "return_interval": [mean.low, mean.high],
        "median_final_error": float(np.median(scores["final_error"])),
        "median_settling_time": settling_time if np.isfinite(settling_time) else None,
        "returns": scores["return"].tolist(),
    }
