import numpy as np
import pytest

from sim2arm.learning.studies.plan import load_study
from sim2arm.learning.studies.results import summarize
from sim2arm.learning.studies.run_file import Run
from sim2arm.learning.studies.tables import tables


def summary(tmp_path, levels):
    """Of made-up runs: each row's seeds return `levels[row]`, and one more in a second domain."""
    (tmp_path / "s.yaml").write_text("task: pendulum\ndomains: {mass: [1, 2], length: 1}")
    study, runs = load_study(tmp_path / "s.yaml"), {}
    for row in study.rows:
        for (job,), level in zip(row.jobs.values(), levels[row.name], strict=True):
            returns = np.full((2, 10), level) + np.array([[0], [1]])
            arrays = {"returns": returns, "costs": returns, "curve_steps": np.zeros(0)}
            runs[job.key] = Run(job.settings, "", 1000, 1.0, arrays)
    return summarize(study, runs, {})


def test_intervals_are_students_and_a_costs_worst_is_its_highest(tmp_path):
    results = summary(
        tmp_path, {"udr": [1, 2, 3], "bdr": [11, 12, 13], "udr/other_seeds": [2, 3, 4]}
    )
    row = results["methods"]["bdr"]
    assert row["interval"]["minimum"] == pytest.approx([12 - 2.484, 12 + 2.484], abs=1e-3)
    assert row["difference"]["mean"]["interval"] == pytest.approx([7.733, 12.267], abs=1e-3)
    assert (row["cost"]["maximum"], row["cost"]["worst_10_percent"]) == (13, 13)
    assert tables(results)[0].rows[2][:2] == ["bdr", "12.0 ± 2.48"]


@pytest.mark.parametrize(
    ("bdr", "floor", "verdict"),
    [
        ([11, 12, 13], [2, 3, 4], "better"),
        ([-9, -8, -7], [2, 3, 4], "worse"),
        ([2, 4, 6], [1, 2, 3], "within noise"),  # by its interval
        ([11, 12, 13], [-40, 0, 1], "within noise"),  # by the floor
    ],
)
def test_a_difference_counts_only_beyond_its_interval_and_the_floor(tmp_path, bdr, floor, verdict):
    results = summary(tmp_path, {"udr": [1, 2, 3], "bdr": bdr, "udr/other_seeds": floor})
    assert results["methods"]["bdr"]["difference"]["minimum"]["verdict"] == verdict
