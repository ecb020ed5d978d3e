"""The distribution of one parameter."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_serializer, model_validator

from sim2arm.settings import Positive, Range, Settings

KINDS = ("fixed", "uniform", "log_uniform", "normal", "grid", "per_joint")


class TruncatedNormal(Settings):
    """A normal distribution cut off at `low` and `high`."""

    mean: float
    std: Positive
    low: float
    high: float

    @model_validator(mode="after")
    def _check_range(self) -> TruncatedNormal:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) must be below high ({self.high:g})")
        return self

    def quantile(self, level: np.ndarray) -> np.ndarray:
        """The values below which the fractions `level` of draws fall."""
        # Only the lower tail has the digits, so a range above the mean is mirrored.
        side = -1.0 if self.low > self.mean else 1.0
        first, last = (
            math.erfc(side * (self.mean - end) / self.std / math.sqrt(2)) / 2
            for end in (self.low, self.high)
        )
        share = np.clip(first * (1 - level) + last * level, 1e-300, 1 - 1e-16)
        values = self.mean + side * self.std * np.vectorize(NormalDist().inv_cdf, "d")(share)
        inside = np.clip(values, self.low, self.high)
        return np.select([level <= 0, level >= 1], [self.low, self.high], inside)


class Distribution(Settings):
    """Exactly one of KINDS. With `factor`, a draw multiplies the nominal value."""

    fixed: float | None = None
    uniform: Range | None = None
    log_uniform: Range | None = None
    normal: TruncatedNormal | None = None
    grid: Annotated[tuple[float, ...], Field(min_length=1)] | None = None
    per_joint: tuple[Distribution, Distribution] | None = None
    factor: bool = False

    @model_validator(mode="before")
    @classmethod
    def _expand_number(cls, data: Any) -> Any:
        if isinstance(data, list | tuple):
            values = f"{list(data)!r:.60}"
            raise ValueError(
                f"{values} could be a range or a value for each joint: "
                f"write {{uniform: {values}}} or {{per_joint: {values}}}"
            )
        if isinstance(data, bool):
            raise ValueError(f"expected a number or a distribution, not {data}")
        return {"fixed": data} if isinstance(data, int | float | str) else data

    @model_validator(mode="after")
    def _check_kind(self) -> Distribution:
        given = [kind for kind in KINDS if getattr(self, kind) is not None]
        if len(given) != 1:
            found = " and ".join(given) or "none"
            raise ValueError(f"give exactly one of {', '.join(KINDS)}; found {found}")
        if self.log_uniform and self.log_uniform[0] <= 0:
            raise ValueError(f"log_uniform needs positive ends, not {list(self.log_uniform)}")
        if any(part.per_joint for part in self.per_joint or ()):
            raise ValueError("per_joint cannot hold another per_joint")
        return self

    @model_serializer(mode="wrap")
    def _omit_unused_kinds(self, serialize: Any) -> Any:
        return {k: v for k, v in serialize(self).items() if v is not None and v is not False}

    @property
    def is_fixed(self) -> bool:
        """Whether every draw is the same."""
        return all(part.fixed is not None for part in self.per_joint or (self,))

    def quantile(self, level: np.ndarray, nominal: np.ndarray) -> np.ndarray:
        """Map levels in [0, 1] of shape (count,) or (count, 2) to values in the parameter's unit.

        Uniform levels give this distribution; 0 and 1 give its ends.
        """
        if self.per_joint:
            # A factor outside per_joint covers both joints, but never counts twice.
            parts = [
                part.model_copy(update={"factor": part.factor or self.factor})
                for part in self.per_joint
            ]
            return np.stack([parts[j].quantile(level[:, j], nominal[j]) for j in (0, 1)], axis=1)
        if self.uniform:
            values = self.uniform[0] + (self.uniform[1] - self.uniform[0]) * level
        elif self.log_uniform:
            values = self.log_uniform[0] * (self.log_uniform[1] / self.log_uniform[0]) ** level
        elif self.normal:
            values = self.normal.quantile(level)
        elif self.grid:
            cells = np.minimum((level * len(self.grid)).astype(int), len(self.grid) - 1)
            values = np.sort(self.grid)[cells]
        else:
            values = np.full(level.shape, self.fixed)
        return values * nominal if self.factor else values
