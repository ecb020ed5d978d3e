"""The estimator and the limit filter around a controller, for one arm or a batch."""

from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import find_spec
from itertools import islice
from typing import Any

import numpy as np

from sim2arm.arm.dynamics import Real
from sim2arm.control.adaptation import stages
from sim2arm.control.adaptation.estimation.delay_line import remember
from sim2arm.control.adaptation.layout import ESTIMATED, STATE_SIZE
from sim2arm.control.adaptation.records import (
    SIZE,
    STATE_DTYPE,
    AdaptiveGains,
    Record,
    plain,
)

OBSERVATION_SIZE = STATE_SIZE + len(ESTIMATED)
_LASTING = ("mean", "extra_noise", "last_error", "mean_error", "swing", "reversals")
_NUMPY = np.generic, np.ndarray
Pair = tuple[Real, Real]
Stage = Callable[[Record, Record, Record], None]


class Adapter:
    """One arm. In each period: `read`, perhaps `steer` or `observe`, and then `send` or `act`.

    `model` and `limits` are records of shape (); values are in SI units, in the joints' order.
    """

    def __init__(self, model: np.ndarray, limits: np.ndarray, gains: AdaptiveGains) -> None:
        self._model = plain(model)
        self._limits = plain(limits)
        self.state = plain(np.zeros((), STATE_DTYPE))
        self.state.gains = gains

    def read(self, reading: tuple[Real, ...], target: Pair) -> None:
        """Take in the positions and the velocities, and the joint angles to go to."""
        self._put("reading", reading)
        self._put("target", target)
        self._run(stages.read)

    def give_way(self, slack: tuple[Real, ...]) -> None:
        """Move each joint's margins out by so many rad, and the walls' by so many m."""
        self._put("slack", slack)

    def steer(self) -> Pair:
        """Adaptive computed torque's command."""
        self._run(stages.steer)
        return self._torque()

    def observe(self) -> Any:
        """The `adaptive` observation (..., OBSERVATION_SIZE), until the next call."""
        self._run(stages.observe)
        return self.state.observation[:OBSERVATION_SIZE]

    def act(self, action: Pair) -> Pair:
        """The command for an action in that layout."""
        self._put("torque", action)
        self._run(stages.act)
        return self._torque()

    def send(self, torque: Pair) -> Pair:
        """The command that the limits allow in place of `torque`. It is taken as sent."""
        self._put("torque", torque)
        self._run(stages.send)
        return self._torque()

    def remember(self, torque: Pair) -> None:
        """Take one arm's `torque` as sent, unfiltered: in place of `send`, for an onlooker."""
        self._put("torque", torque)
        remember(self._model, self.state)

    def lasting(self) -> list[Real]:
        """One arm's values that last from one period to the next. A new arm's are zeros."""
        state = self.state
        values = [state.age, state.handover]
        values += [value for name in _LASTING for value in getattr(state, name)]
        values += [value for row in range(SIZE) for value in state.covariance[row][: row + 1]]
        return values + [value for row in state.commands for value in row[: self._model.commands]]

    def resume(self, values: Iterator[Real]) -> None:
        """Go on from what `lasting` gave."""
        state = self.state
        state.age = next(values)
        state.handover = next(values)
        for name in _LASTING:
            setattr(state, name, list(islice(values, len(getattr(state, name)))))
        for row in range(SIZE):
            for column in range(row + 1):
                state.covariance[row][column] = state.covariance[column][row] = next(values)
        state.commands = [list(islice(values, self._model.commands)) for _ in range(2)]

    def snapshot(self) -> np.ndarray:
        """A copy of `state`, as STATE_DTYPE records of shape () or (count,)."""
        return np.array(tuple(vars(self.state).values()), STATE_DTYPE)

    def restore(self, snapshot: np.ndarray) -> None:
        """Go on from a `snapshot`, with the present gains."""
        gains = self.state.gains
        self.state = plain(snapshot)
        self.state.gains = gains

    def _put(self, field: str, values: tuple[Real, ...]) -> None:
        floats = [float(each) if isinstance(each, _NUMPY) else each for each in values]
        setattr(self.state, field, floats)

    def _torque(self) -> Pair:
        return tuple(self.state.torque)

    def _run(self, stage: Stage) -> None:
        stage(self._model, self._limits, self.state)


class BatchAdapter(Adapter):
    """`count` arms. Each value is an array (count,), and so may each gain be."""

    def __init__(
        self, model: np.ndarray, limits: np.ndarray, gains: AdaptiveGains, count: int
    ) -> None:
        self._model = model.reshape(1)
        self._limits = limits.reshape(1)
        self.state = np.zeros(count, STATE_DTYPE)
        self._fields = {name: self.state[name] for name in STATE_DTYPE.names or ()}
        for name, value in gains._asdict().items():
            self.state["gains"][name] = value

    def restart(self, rows: np.ndarray, reading: np.ndarray, target: np.ndarray) -> None:
        """Begin the arms `rows` anew, at readings (n, 4) and with targets (n, 2)."""
        fresh = np.zeros(len(rows), STATE_DTYPE)
        fresh["gains"] = self._fields["gains"][rows]
        fresh["reading"] = reading
        fresh["target"] = target
        for stage in (stages.read, stages.observe):
            _for_each(stage)(self._model, self._limits, fresh)
        self.state[rows] = fresh

    def observe(self) -> Any:
        self._run(stages.observe)
        return self._fields["observation"][..., :OBSERVATION_SIZE]

    def snapshot(self) -> np.ndarray:
        return self.state.copy()

    def restore(self, snapshot: np.ndarray) -> None:
        for name in self._fields.keys() - {"gains"}:
            self.state[name] = snapshot[name]

    def _put(self, field: str, values: tuple[Real, ...]) -> None:
        for column, value in enumerate(values):
            self._fields[field][:, column] = value

    def _torque(self) -> Pair:
        return tuple(self._fields["torque"].T.copy())

    def _run(self, stage: Stage) -> None:
        _for_each(stage)(self._model, self._limits, self.state)


class CompiledAdapter(BatchAdapter):
    """One arm, on the machine code of a batch. Its values are floats, as in `Adapter`."""

    def __init__(self, model: np.ndarray, limits: np.ndarray, gains: AdaptiveGains) -> None:
        super().__init__(model, limits, gains, 1)
        self._fields = {name: values[0] for name, values in self._fields.items()}

    def snapshot(self) -> np.ndarray:
        return self.state.reshape(()).copy()

    def _put(self, field: str, values: tuple[Real, ...]) -> None:
        self._fields[field][:] = values

    def _torque(self) -> Pair:
        return tuple(self._fields["torque"].tolist())


@cache
def _for_each(stage: Stage) -> Callable[[np.ndarray, np.ndarray, np.ndarray], None]:
    """A loop over the arms. It is compiled if numba is there."""
    if find_spec("numba"):
        from sim2arm.control.adaptation import compiled

        return getattr(compiled, stage.__name__)

    def interpreted(model: np.ndarray, limits: np.ndarray, states: np.ndarray) -> None:
        constants = plain(model.reshape(())), plain(limits.reshape(()))
        for arm in range(len(states)):
            state = plain(states[arm, ...])
            stage(*constants, state)
            states[arm] = tuple(vars(state).values())

    return interpreted
