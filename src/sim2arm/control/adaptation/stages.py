"""The steps of a control period, each on one arm's state."""

from sim2arm.control.adaptation import layout
from sim2arm.control.adaptation.estimation.delay_line import remember
from sim2arm.control.adaptation.estimation.estimator import estimate
from sim2arm.control.adaptation.layout import observe
from sim2arm.control.adaptation.limit_filter import limit
from sim2arm.control.adaptation.records import Record
from sim2arm.control.adaptation.steering import steer

__all__ = ["act", "observe", "read", "send", "steer"]


def read(model: Record, limits: Record, state: Record) -> None:
    """Take in `state.reading`."""
    estimate(model, state)


def act(model: Record, limits: Record, state: Record) -> None:
    """Turn the action in `state.torque` into a torque."""
    layout.act(model, state)


def send(model: Record, limits: Record, state: Record) -> None:
    """Filter `state.torque`, and take it as sent."""
    limit(model, limits, state)
    remember(model, state)
