"""Measured against predicted motion."""

import numpy as np

from sim2arm.identification.fit.prediction import WINDOW, Model, Windows
from sim2arm.identification.identify import Prediction
from sim2arm.reporting.charts import Chart, span

_SHOWN = 10.0  # s
_SAMPLES = 26  # a window
_WIDTH = 500  # px


def motion_charts(prediction: Prediction) -> list[tuple[str, Chart, Chart]]:
    """Each joint's name, angle and error, in the log's liveliest stretch of _SHOWN s."""
    log = prediction.log
    model = prediction.model
    windows = Windows.of([log]).cut(WINDOW)
    count = min(round(_SHOWN / WINDOW), len(windows.spans))
    speed = abs(windows.starts[:, 2:]).sum(axis=1)
    first = int(np.convolve(speed, np.ones(count), "valid").argmax())
    windows = windows.having(windows.spans[first : first + count])
    rows = windows.sample_rows(_SAMPLES)
    time = log.time[rows]
    measured = log.position[rows]
    predicted = _near(measured, windows, model, rows)

    shown = time.min(), time.max()
    charts = []
    for joint, name in enumerate(model.arm.joint_names):
        seen = measured[..., joint]
        foreseen = predicted[..., joint]
        angle = Chart(shown, span([seen, foreseen]), "", _WIDTH, 210, y_label="angle (rad)")
        error = Chart(shown, span(foreseen - seen), "time (s)", _WIDTH, 140, y_label="error (rad)")
        for window, is_near in enumerate(np.isfinite(foreseen)):
            near = window, is_near
            angle.line("measured", time[window], seen[window])
            angle.line("training", time[near], foreseen[near])
            error.line("training", time[near], foreseen[near] - seen[near])
        charts.append((name, angle, error))
    return charts


def _near(measured: np.ndarray, windows: Windows, model: Model, rows: np.ndarray) -> np.ndarray:
    """The predictions, less any that ran so far off that they would flatten the plot."""
    predicted = windows.predict(model, windows.starts, rows)
    return np.where(abs(predicted - measured) < 2 * np.pi, predicted, np.nan)
