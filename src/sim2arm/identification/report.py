"""What an identification writes: fit.json, fit.html, and the fitted arm and experiment."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from sim2arm.experiment.writing import experiment_text
from sim2arm.file_names import EXPERIMENT_FILE, FIT_PAGE, FIT_REPORT, URDF_FILE
from sim2arm.files import write_atomically
from sim2arm.identification.fit.flex.compliance import compliant_joints
from sim2arm.identification.fit.prediction import WINDOW
from sim2arm.identification.fit.uncertainty import confounded
from sim2arm.identification.fit.unknowns import Unknown
from sim2arm.identification.fit.zeros import zero_notes
from sim2arm.identification.identify import Identification, Prediction
from sim2arm.identification.plots import motion_charts
from sim2arm.identification.ranges import range_ends
from sim2arm.reporting.pages import render_page

FORMAT_VERSION = 1
_MAX_PLOTS = 8
_TITLE = """Made by `sim2arm identify`; fit.html shows the evidence. Keys: docs/configuration.md.
The fitted arm includes whatever it carried in the logs, and `payload` comes on top of that."""


def write_identification(result: Identification, out: Path) -> None:
    """Write the fit's report and page to `out` and, if it passed, its arm and experiment."""
    report = describe(result)
    shown = (result.validation or result.fitted)[:_MAX_PLOTS]
    values = report | {
        "window": WINDOW,
        "zero_notes": _zero_notes(result),
        "plots": [(each, motion_charts(each)) for each in shown],
    }
    page = render_page("sim2arm.identification", "fit.html", values)
    if result.tree:
        tree = result.tree | {"arm": result.tree["arm"] | {"urdf": URDF_FILE}}
        write_atomically(out / URDF_FILE, result.tree["arm"]["urdf"] + "\n")
        write_atomically(out / EXPERIMENT_FILE, experiment_text(tree, _TITLE))
    write_atomically(out / FIT_PAGE, page)
    write_atomically(out / FIT_REPORT, json.dumps(report, indent=1, allow_nan=False))


def describe(result: Identification) -> dict[str, Any]:
    """The content of fit.json."""
    names = result.fit.model.arm.joint_names
    experiment = result.experiment
    corners = range_ends(experiment) if experiment else None

    def label(unknown: Unknown) -> dict[str, str | None]:
        return {
            "name": unknown.name,
            "joint": None if unknown.joint is None else names[unknown.joint],
        }

    return {
        "format": "sim2arm fit",
        "version": FORMAT_VERSION,
        "passed": not result.problems,
        "reasons": result.problems,
        "warnings": result.warnings,
        "validation": [_entry(each) for each in result.validation],
        "validated_on": "log ends" if result.held_back else "other logs",
        "fit": [_entry(each) for each in result.fitted],
        "quantities": [
            {
                "name": each.name,
                "joint": None if each.joint is None else names[each.joint],
                "unit": each.unit,
                "urdf": each.before,
                "value": each.value,
                "standard_error": each.deviation,
                "identifiable": bool(each.determined),
                "range": corners and [float(end(each.of(corners))) for end in (np.min, np.max)],
            }
            for each in result.found.values()
        ],
        "confounded": [
            label(unknown) | {"with": [label(other) for other in others]}
            for unknown, others in confounded(result.fit)
        ],
        "zeros": [
            {
                "joint": zero.joint,
                "error": zero.error,
                "standard_error": zero.deviation,
                "offset_before": zero.offset_before,
                "offset": zero.offset if result.tree else None,
            }
            for zero in result.zeros
        ],
        "compliance": [asdict(joint) for joint in compliant_joints(result.fit.model)],
        "randomization": result.tree and result.tree["randomization"],
    }


def summary(result: Identification) -> str:
    """The verdict and the prediction errors, as a few lines of text."""
    lines = ["The fit FAILED its checks" if result.problems else "The fit passed its checks"]
    lines += [f"  {text}" for text in result.problems + result.warnings + _zero_notes(result)]
    lines.append(f"Prediction error over {WINDOW:g} s, in rad (with the URDF as it was):")
    kept_out = "held back" if result.held_back else "validation"
    for role, predictions in (("fitted", result.fitted), (kept_out, result.validation)):
        lines += [
            f"  {role:10} {each.rms:.4f} ({each.rms_before:.4f})  {each.log.name}"
            for each in predictions
        ]
    return "\n".join(lines)


def _zero_notes(result: Identification) -> list[str]:
    return [] if result.problems else zero_notes(result.zeros, result.fit.model.arm)


def _entry(prediction: Prediction) -> dict[str, Any]:
    log = prediction.log
    return {
        "file": log.name,
        "prediction_rms": prediction.rms,
        "urdf_prediction_rms": prediction.rms_before,
        "rows": len(log.time),
        "duration": float(log.time[-1] - log.time[0]),
        "torque": "measured" if log.measured_torque else "commanded",
    }
