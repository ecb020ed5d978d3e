"""The commands that are on their way to the motors, and which of them acted when."""

from typing import NamedTuple

from sim2arm.arm.dynamics import (
    Real,
)
from sim2arm.control.adaptation.records import (
    DELAY,
    Record,
)
from sim2arm.control.adaptation.scalars import (
    between,
    maximum,
)

_SWING = 0.22  # of the torque scale: a little less than the guard takes for shaking
_REVERSAL_TIME = 0.4  # s for which a reversal counts
_PERSISTENCE = 3.0  # periods for which the line misses alike, so that its error counts more
_DEVIATIONS = tuple(step / 2**0.5 for step in (-2, -1, 0, 1, 2))  # of mean 0 and variance 1


class Acting(NamedTuple):
    """The commands that acted in the past period: their mean, their slope by the delay, and the
    covariance of what that line misses."""

    command1: Real
    command2: Real
    slope1: Real
    slope2: Real
    variance1: Real
    variance2: Real
    covariance: Real


def remember(model: Record, state: Record) -> None:
    """Take `state.torque` as the command that was sent."""
    for joint in range(2):
        commands = state.commands[joint]
        _count_reversal(model, state, joint, state.torque[joint] - commands[0])
        for age in range(model.commands - 1, 0, -1):
            commands[age] = commands[age - 1]
        commands[0] = state.torque[joint]


def _count_reversal(model: Record, state: Record, joint: int, change: Real) -> None:
    """`swing` is the command's place in a band that it drags along. Each crossing is a reversal."""
    band = _SWING * model.torque_scale[joint]
    before = state.swing[joint]
    state.swing[joint] = between(before + 2.0 * change / band, -1.0, 1.0)
    crossed = 0.5 * abs(state.swing[joint] - before)
    kept = maximum(1.0 - model.period / _REVERSAL_TIME, 0.0)
    state.reversals[joint] = kept * state.reversals[joint] + crossed * crossed


def ringing(state: Record, usual: float) -> Real:
    """From 0 to 1, as the commands' recent reversals grow from `usual` to twice as many."""
    reversals = maximum(state.reversals[0], state.reversals[1])
    return between(reversals / usual - 1.0, 0.0, 1.0)


def linearized_command(model: Record, state: Record) -> Acting:
    """The command is a kinked function of the delay, so a line is fitted over the likely delays."""
    spread = abs(state.covariance[DELAY][DELAY]) ** 0.5 + 0.01 * model.period
    mean1 = mean2 = slope1 = slope2 = square1 = square2 = product = 0.0
    for deviation in _DEVIATIONS:
        command1, command2 = _acting(model, state, state.mean[DELAY] + deviation * spread)
        share = 1.0 / len(_DEVIATIONS)
        mean1 += share * command1
        mean2 += share * command2
        slope1 += share * command1 * deviation
        slope2 += share * command2 * deviation
        square1 += share * command1 * command1
        square2 += share * command2 * command2
        product += share * command1 * command2
    return Acting(
        mean1,
        mean2,
        slope1 / spread,
        slope2 / spread,
        _PERSISTENCE * (square1 - mean1 * mean1 - slope1 * slope1),
        _PERSISTENCE * (square2 - mean2 * mean2 - slope2 * slope2),
        _PERSISTENCE * (product - mean1 * mean2 - slope1 * slope2),
    )


def _acting(model: Record, state: Record, delay: Real) -> tuple[Real, Real]:
    """The mean commands that the past period's motion shows, if the loop has this delay."""
    command1 = 0.0
    command2 = 0.0
    commands1 = state.commands[0]
    commands2 = state.commands[1]
    periods = between(delay / model.period, 0.0, model.commands - 1.0)
    for age in range(model.commands):
        share = maximum(1.0 - abs(age - periods), 0.0)
        command1 += share * commands1[age]
        command2 += share * commands2[age]
    return command1, command2
