"""A study's figures, as results.json holds them (docs/studies.md)."""

from typing import Any

import numpy as np
from scipy.stats import ttest_ind

from sim2arm.arm.parameters import PARAMETERS
from sim2arm.evaluation.analyses.axes import Axis
from sim2arm.evaluation.statistics import domain_metrics, estimate
from sim2arm.learning.studies.plan import NOISE_FLOOR, Row, Study
from sim2arm.learning.studies.run_file import Run
from sim2arm.learning.studies.schema import ArmRunSettings, ContextualRunSettings

FORMAT = "sim2arm study results"
FORMAT_VERSION = 1
CONFIDENCE = 0.95
FIGURES = ("minimum", "worst_10_percent", "mean")
COST_FIGURES = ("maximum", "worst_10_percent", "mean")
DISTRIBUTIONS = ("nominal", "training", "test")
# An arm's, in a row's `transfer`. The first three of each kind are those of the distributions.
RETURN_FIGURES = ("j_nominal", "j_sim", "j_test", "transfer_gap", "gap_from_nominal")
SUCCESS_FIGURES = ("nominal_success", "training_success", "test_success", "worst_domain_success")
COMPARED_FIGURES = ("j_test", "test_success")
POLICIES_FOLDER = "policies"


def policy_file(row: Row, seed: int) -> str:
    """Where the policy of an arm's run goes, within the study's folder."""
    return f"{POLICIES_FOLDER}/{row.name.replace('/', '-')}-seed{seed}.npz"


def summarize(study: Study, runs: dict[str, Run], errors: dict[str, str]) -> dict[str, Any]:
    """Every row's figures over its finished seeds. `runs` and `errors` are by their jobs' keys."""
    methods = {}
    failures = []
    for row in study.rows:
        seeds = {}
        for seed, jobs in row.jobs.items():
            if causes := [errors[job.key] for job in jobs if job.key in errors]:
                failures.append({"method": row.name, "seed": seed, "error": causes[0]})
            else:
                seeds[seed] = [runs[job.key] for job in jobs]
        if seeds:
            methods[row.name] = _summarize_row(row, seeds)
    for name, summary in methods.items():
        own_baseline = f"udr/{name.partition('/')[2]}"
        baseline = own_baseline if own_baseline in methods and own_baseline != name else "udr"
        if name != baseline and baseline in methods:
            floor = methods.get(NOISE_FLOOR) if name != NOISE_FLOOR else None
            rows = summary, methods[baseline], floor, methods.get("udr")
            summary["baseline"] = baseline
            summary["difference"] = {figure: _difference(figure, *rows) for figure in FIGURES}
            if "transfer" in summary:
                transfers: list[Any] = [each and each["transfer"] for each in rows]
                summary["transfer"]["difference"] = {
                    figure: _difference(figure, *transfers) for figure in COMPARED_FIGURES
                }
    return {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "study": study.name,
        "confidence": CONFIDENCE,
        "methods": methods,
        "published": study.published,
        "failures": failures,
    }


def _summarize_row(row: Row, seeds: dict[int, list[Run]]) -> dict[str, Any]:
    settings = row.settings
    runs = [run for runs in seeds.values() for run in runs]
    # With the seeds first, and specialists side by side as one policy's domains.
    arrays = {
        name: np.array([np.concatenate([r.arrays[name] for r in runs]) for runs in seeds.values()])
        for name in runs[0].arrays
        if "." not in name  # the policy's own
    }
    summary: dict[str, Any] = _over_seeds(arrays["returns"]) | {
        "seeds": list(seeds),
        "method": row.method,
        "beta": settings.train.bdr.beta if row.method == "bdr" else 0.0,
        "changes": row.changes,
        "episodes": settings.episodes,
        "updates": settings.train.updates,
        "environment_steps": round(np.mean([run.environment_steps for run in runs])),
        "cpu_seconds": round(max(run.cpu_seconds for run in runs), 1),
    }
    if isinstance(settings, ArmRunSettings):
        summary |= _arm_figures(settings, arrays)
        summary["policies"] = [policy_file(row, seed) for seed in seeds]
    else:
        summary |= _contextual_figures(settings, arrays)
    if "weights" in arrays:
        summary["weights_by_domain"] = arrays["weights"].mean(axis=0).round(4).tolist()
    if arrays["curve_steps"].size:
        curves = arrays["curve_returns"]  # (seeds, points, domains)
        summary["curve"] = {
            "environment_steps": arrays["curve_steps"].mean(axis=0).round().tolist(),
            "minimum": curves.min(axis=2).round(3).tolist(),
            "mean": curves.mean(axis=2).round(3).tolist(),
        }
    return summary


def _contextual_figures(
    settings: ContextualRunSettings, arrays: dict[str, np.ndarray]
) -> dict[str, Any]:
    """Costs and unseen domains. Each of `arrays` has the seeds first."""
    figures: dict[str, Any] = {
        "task": settings.task,
        "domains": {name: list(values) for name, values in settings.domains.items()},
    }
    if arrays["costs"].any():
        figures["cost"] = _over_seeds(arrays["costs"], lower_is_better=True)
    if "unseen_returns" in arrays:
        figures["unseen"] = _over_seeds(arrays["unseen_returns"]) | {
            "domains": {name: list(settings.unseen[name]) for name in settings.domains},
            "episodes": settings.unseen_episodes,
        }
        if "cost" in figures:
            figures["unseen"]["cost"] = _over_seeds(arrays["unseen_costs"], lower_is_better=True)
    return figures


def _arm_figures(settings: ArmRunSettings, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Success rates and the transfer gap. Each of `arrays` has the seeds first."""
    experiment = settings.experiment
    returns = {
        "j_nominal": arrays["nominal_returns"],
        "j_sim": arrays["training_returns"],
        "j_test": arrays["test_returns"],
    }
    by_seed = {name: values.mean(axis=1) for name, values in returns.items()}
    by_seed["transfer_gap"] = by_seed["j_test"] - by_seed["j_sim"]
    by_seed["gap_from_nominal"] = by_seed["j_test"] - by_seed["j_nominal"]
    for name in DISTRIBUTIONS:
        by_seed[f"{name}_success"] = arrays[f"{name}_successes"].mean(axis=1)
    by_seed["worst_domain_success"] = arrays["successes"].mean(axis=2).min(axis=1)
    spreads = {name: float(values.std(axis=1).mean()) for name, values in returns.items()}
    grid = [[float(f"{value:.4g}") for value in values] for values in arrays["grid"][0]]
    return {
        "task": experiment.task.kind,
        "domains": dict(zip(experiment.evaluate.grid, grid, strict=True)),
        "units": {
            name: "factor"
            if Axis(experiment.nominal_arm, name).is_factor
            else PARAMETERS[name].unit
            for name in experiment.evaluate.grid
        },
        "success_by_domain": arrays["successes"].mean(axis=(0, 2)).round(4).tolist(),
        "transfer": _estimates(by_seed)
        | {"episodes": experiment.evaluate.episodes, "spread_over_episodes": spreads},
    }


def _estimates(by_seed: dict[str, np.ndarray]) -> dict[str, Any]:
    """The mean of each figure (seeds,), its interval, and its values."""
    intervals = {name: estimate(v, CONFIDENCE) for name, v in by_seed.items() if len(v) > 1}
    return {name: float(values.mean()) for name, values in by_seed.items()} | {
        "interval": {name: [ends.low, ends.high] for name, ends in intervals.items()},
        "by_seed": {name: values.tolist() for name, values in by_seed.items()},
    }


def _over_seeds(scores: np.ndarray, lower_is_better: bool = False) -> dict[str, Any]:
    """The paper's figures of `scores` (seeds, domains, episodes), averaged over the seeds."""
    sign, names = (-1, COST_FIGURES) if lower_is_better else (1, FIGURES)
    values = sign * np.array([[*domain_metrics(sign * seed).values()] for seed in scores])
    return _estimates(dict(zip(names, values.T, strict=True))) | {
        "spread_over_domains": float(scores.mean(axis=2).std(axis=1).mean()),
        "by_domain": scores.mean(axis=(0, 2)).round(3).tolist(),
    }


def _difference(
    figure: str,
    row: dict[str, Any],
    baseline: dict[str, Any],
    floor: dict[str, Any] | None,
    floors_baseline: dict[str, Any] | None,
) -> dict[str, Any]:
    """It counts if Welch's interval leaves out 0, and it is more than udr's from itself."""
    ours = row["by_seed"][figure]
    theirs = baseline["by_seed"][figure]
    gain = row[figure] - baseline[figure]
    if min(len(ours), len(theirs)) < 2:
        return {"value": gain, "interval": None, "verdict": "too few seeds"}
    low = high = gain
    if np.ptp(ours) or np.ptp(theirs):
        low, high = map(
            float, ttest_ind(ours, theirs, equal_var=False).confidence_interval(CONFIDENCE)
        )
    noise = abs(floor[figure] - floors_baseline[figure]) if floor and floors_baseline else 0.0
    clear = low * high > 0 and abs(gain) > noise
    verdict = ("better" if gain > 0 else "worse") if clear else "within noise"
    return {"value": gain, "interval": [low, high], "verdict": verdict}
