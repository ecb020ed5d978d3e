"""Measured against predicted motion, as an image to embed in a page."""

import base64
import io

import numpy as np
from matplotlib.figure import Figure

from sim2arm.identification.fit.prediction import WINDOW, Model, Windows
from sim2arm.identification.identify import Prediction

_SHOWN = 10.0  # s
_SAMPLES = 26  # a window
_MEASURED = "#9aa4b1"
_PREDICTED = "#1f5fbf"


def motion_plot(prediction: Prediction) -> str:
    """A data URL: both joints' angles and errors, in the log's liveliest stretch of _SHOWN s."""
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

    figure = Figure(figsize=(10, 3.9), layout="constrained")
    axes = figure.subplots(2, 2, sharex=True, height_ratios=(2.2, 1))
    for joint, name in enumerate(model.arm.joint_names):
        top, bottom = axes[:, joint]
        shown = _apart(time), _apart(measured[..., joint]), _apart(predicted[..., joint])
        top.plot(shown[0], shown[1], color=_MEASURED, linewidth=3.5, label="measured")
        top.plot(shown[0], shown[2], color=_PREDICTED, linewidth=1.1, label="predicted")
        top.set_title(name, loc="left", fontsize=11, parse_math=False)
        bottom.plot(shown[0], shown[2] - shown[1], color=_PREDICTED, linewidth=1.1)
        bottom.set_xlabel("time (s)")
        for each in (top, bottom):
            each.grid(color="#e6e9ed")
            each.spines[["top", "right"]].set_visible(False)
    axes[0, 0].set_ylabel("angle (rad)")
    axes[1, 0].set_ylabel("error (rad)")
    axes[0, 1].legend(ncols=2, frameon=False, loc="lower right", bbox_to_anchor=(1, 0.97))
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _near(measured: np.ndarray, windows: Windows, model: Model, rows: np.ndarray) -> np.ndarray:
    """The predictions, less any that ran so far off that they would flatten the plot."""
    predicted = windows.predict(model, windows.starts, rows)
    return np.where(abs(predicted - measured) < 2 * np.pi, predicted, np.nan)


def _apart(values: np.ndarray) -> np.ndarray:
    """One line (windows, samples), broken between the windows."""
    return np.pad(values, ((0, 0), (0, 1)), constant_values=np.nan).ravel()
