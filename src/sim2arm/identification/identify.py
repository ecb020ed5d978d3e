"""An identification from logs to a new experiment, and the evidence for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sim2arm.arm.model import Arm, ArmSettings, build_arm
from sim2arm.arm.urdf_writing import urdf_with
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.identification import verdict
from sim2arm.identification.fit.fitting import Fit, check_log, fit_logs
from sim2arm.identification.fit.prediction import Model, prediction_rms
from sim2arm.identification.fit.uncertainty import quantities
from sim2arm.identification.fit.zeros import Zero, in_frame, settle_zeros, zero_problems
from sim2arm.identification.logs.log import Log
from sim2arm.identification.ranges import SUPERSEDED, fitted_ranges
from sim2arm.initialization.defaults import FULL_SUBSTEPS, choose_task, with_substeps
from sim2arm.initialization.shift import shifted
from sim2arm.settings import validate

_HELD_BACK = 0.25  # of each log, where no other logs are given to validate on


@dataclass(frozen=True)
class Prediction:
    """A model's error on a log, in rad, and that of the URDF as it was."""

    log: Log
    model: Model
    rms: float
    rms_before: float


@dataclass(frozen=True)
class Identification:
    """`tree` is the new experiment as its file will have it, and None unless the fit passed."""

    fit: Fit
    found: verdict.Found
    zeros: list[Zero]
    fitted: list[Prediction]
    validation: list[Prediction]
    held_back: bool  # the validation is on each log's end, by a fit that had not seen it
    problems: list[str]
    warnings: list[str]
    tree: dict[str, Any] | None

    @property
    def experiment(self) -> Experiment | None:
        """The fitted arm, its ranges, and the rest of the given experiment."""
        return validate(Experiment, self.tree, "the fitted experiment") if self.tree else None


def identify(
    experiment: Experiment,
    logs: list[Log],
    validation: list[Log] | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Identification:
    """Fit the experiment's arm to `logs`. The `validation` logs are only ever predicted."""
    arm = experiment.nominal_arm
    validation = validation or []
    for log in validation:
        if any(np.array_equal(log.position, other.position) for other in logs):
            raise InputError(f"{log.name} is also a log to fit, so it cannot validate the fit")
    offset = np.array(experiment.hardware.offset)
    logs, validation = ([in_frame(log, offset) for log in part] for part in (logs, validation))
    for log in logs + validation:
        check_log(arm, log)
    on_progress(0.1)
    fit, zeros = settle_zeros(fit_logs(arm, logs), logs, offset)
    on_progress(0.5)
    checks = [_predict(arm, fit.model, log) for log in validation]
    checks = checks or _hold_back(arm, logs, offset, bool(fit.solver.unknowns.springs))
    on_progress(0.9)
    found = quantities(fit)
    problems = verdict.problems(fit, found, logs + validation) or zero_problems(zeros)
    notes = [f"{log.name}: {note}." for log in logs + validation for note in log.notes]
    notes += verdict.flex_notes(fit)
    return Identification(
        fit=fit,
        found=found,
        zeros=zeros,
        fitted=[_predict(arm, fit.model, log) for log in logs],
        validation=checks,
        held_back=not validation,
        problems=problems,
        warnings=notes + ([] if problems else verdict.warnings(fit, found, experiment)),
        tree=None if problems else _fitted_tree(experiment, fit, found, logs, zeros),
    )


def _predict(arm: Arm, model: Model, log: Log) -> Prediction:
    before = prediction_rms(Model(arm, arm.nominal), log)
    return Prediction(log, model, prediction_rms(model, log), before)


def _hold_back(arm: Arm, logs: list[Log], offset: np.ndarray, may_flex: bool) -> list[Prediction]:
    cuts = [round((1 - _HELD_BACK) * len(log.time)) for log in logs]
    parts = [_part(log, 0, cut) for log, cut in zip(logs, cuts, strict=True)]
    try:
        fit, _ = settle_zeros(fit_logs(arm, parts, may_flex), parts, offset)
    except InputError:  # the rest is too short to fit
        return []
    ends = (_part(log, cut, len(log.time)) for log, cut in zip(logs, cuts, strict=True))
    return [_predict(arm, fit.model, end) for end in ends]


def _part(log: Log, first: int, end: int) -> Log:
    rows = {
        name: getattr(log, name)[first:end] for name in ("time", "position", "velocity", "torque")
    }
    return replace(log, **rows, breaks=np.unique(np.clip(log.breaks, first, end)) - first)


def _fitted_tree(
    experiment: Experiment, fit: Fit, found: verdict.Found, logs: list[Log], zeros: list[Zero]
) -> dict[str, Any]:
    model = fit.model
    given = experiment.model_dump(mode="json", exclude_unset=True)
    arm = given["arm"] | {"urdf": urdf_with(model.arm, model.parameters)}
    fitted_arm = build_arm(validate(ArmSettings, arm, "the fitted arm"))
    ranges = fitted_ranges(experiment, fit, found, logs)
    tree = {"arm": arm, "task": _task(experiment, fitted_arm), "randomization": _tidied(ranges)}
    # Fewer steps than the default were chosen for the URDF's damping, and the fit's may need more.
    economical = tree["task"].get("substeps", FULL_SUBSTEPS) < FULL_SUBSTEPS
    if economical or fit.solver.unknowns.springs:
        tree["task"].pop("substeps", None)
    stale = {*SUPERSEDED, *(name for name, _ in found)}
    kept = {name: value for name, value in given.get("test", {}).items() if name not in stale}
    tree["test"] = _tidied(kept) | shifted(validate(Experiment, tree, "the fitted experiment"))
    tree |= {name: section for name, section in given.items() if name not in tree}
    if any(zero.offset != zero.offset_before for zero in zeros):
        tree["hardware"] = tree.get("hardware", {}) | {"offset": [zero.offset for zero in zeros]}
    return with_substeps(tree) if economical else tree


def _task(experiment: Experiment, fitted: Arm) -> dict[str, Any]:
    """The task as given. What `init` derived from the URDF's masses is derived again."""
    task = experiment.task.model_dump(mode="json", exclude_unset=True)
    try:
        then, now = (
            choose_task(arm, experiment.task.rate) for arm in (experiment.nominal_arm, fitted)
        )
    except InputError:  # an arm for which `init` has no choice to offer
        return task
    # The places stay: the user has cleared them, and the logs were taken there.
    for key in ("steps", "torque_scale", "speed_share"):
        if task.get(key) == then.get(key):
            task[key] = now.get(key)
    if task.get("speed_share") is None:
        task.pop("speed_share", None)
    return task


def _tidied(distributions: dict[str, Any]) -> dict[str, Any]:
    """Fixed values as bare numbers."""
    return {
        name: value["fixed"] if isinstance(value, dict) and list(value) == ["fixed"] else value
        for name, value in distributions.items()
    }
