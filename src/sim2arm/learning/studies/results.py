"""A study's figures, as results.json holds them (docs/studies.md)."""

from typing import Any

import numpy as np
from scipy.stats import ttest_ind

from sim2arm.evaluation.statistics import domain_metrics, estimate
from sim2arm.learning.studies.plan import NOISE_FLOOR, Row, Study
from sim2arm.learning.studies.run_file import Run

FORMAT = "sim2arm study results"
FORMAT_VERSION = 1
CONFIDENCE = 0.95
FIGURES = ("minimum", "worst_10_percent", "mean")
COST_FIGURES = ("maximum", "worst_10_percent", "mean")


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
            summary["baseline"] = baseline
            summary["difference"] = {
                figure: _difference(figure, summary, methods[baseline], floor, methods.get("udr"))
                for figure in FIGURES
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
    def stacked(name: str) -> np.ndarray:
        """With the seeds first, and specialists side by side as one policy's domains."""
        return np.array([np.concatenate([r.arrays[name] for r in runs]) for runs in seeds.values()])

    settings = row.settings
    runs = [run for runs in seeds.values() for run in runs]
    present = runs[0].arrays
    summary: dict[str, Any] = _over_seeds(stacked("returns")) | {
        "seeds": list(seeds),
        "method": row.method,
        "beta": settings.train.bdr.beta if row.method == "bdr" else 0.0,
        "changes": row.changes,
        "task": settings.task,
        "domains": {name: list(values) for name, values in settings.domains.items()},
        "episodes": settings.episodes,
        "updates": settings.train.updates,
        "environment_steps": round(np.mean([run.environment_steps for run in runs])),
        "cpu_seconds": round(max(run.cpu_seconds for run in runs), 1),
    }
    if stacked("costs").any():
        summary["cost"] = _over_seeds(stacked("costs"), lower_is_better=True)
    if "unseen_returns" in present:
        summary["unseen"] = _over_seeds(stacked("unseen_returns")) | {
            "domains": {name: list(settings.unseen[name]) for name in settings.domains},
            "episodes": settings.unseen_episodes,
        }
        if "cost" in summary:
            summary["unseen"]["cost"] = _over_seeds(stacked("unseen_costs"), lower_is_better=True)
    if "weights" in present:
        summary["weights_by_domain"] = stacked("weights").mean(axis=0).round(4).tolist()
    if present["curve_steps"].size:
        curves = stacked("curve_returns")  # (seeds, points, domains)
        summary["curve"] = {
            "environment_steps": stacked("curve_steps").mean(axis=0).round().tolist(),
            "minimum": curves.min(axis=2).round(3).tolist(),
            "mean": curves.mean(axis=2).round(3).tolist(),
        }
    return summary


def _over_seeds(scores: np.ndarray, lower_is_better: bool = False) -> dict[str, Any]:
    """The paper's figures of `scores` (seeds, domains, episodes), averaged over the seeds."""
    sign, names = (-1, COST_FIGURES) if lower_is_better else (1, FIGURES)
    values = sign * np.array([[*domain_metrics(sign * seed).values()] for seed in scores])
    by_name = dict(zip(names, values.T, strict=True))
    intervals = {name: estimate(v, CONFIDENCE) for name, v in by_name.items() if len(v) > 1}
    return {name: float(v.mean()) for name, v in by_name.items()} | {
        "interval": {name: [ends.low, ends.high] for name, ends in intervals.items()},
        "by_seed": {name: v.tolist() for name, v in by_name.items()},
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
