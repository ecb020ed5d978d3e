"""Balanced Domain Randomization (Appl. Sci. 2024, 14(21), 9710): weigh rare contexts more.

No gradient flows through the weights, so they are plain numpy, and reports can compute them too.
"""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    Field,
    PrivateAttr,
    TypeAdapter,
    ValidationError,
    model_serializer,
    model_validator,
)

from sim2arm.errors import InputError
from sim2arm.settings import AnyCase, Fraction, Settings

_RIDGE = 1e-4  # of the mean variance, so that a singular covariance has an inverse
_HEATING = 1.25
_EPISODE_SLOTS = 65_536  # each holds the running mean of one episode's vectors
_EPISODE_RATE = 0.1  # of that mean


class BdrSettings(Settings):
    """The paper's beta and alpha. A `min_effective_share` of 0 gives its bare softmax."""

    beta: Fraction = 0.5
    """How much of a sample's weight comes from its rarity; 0 is plain TD3."""
    alpha: Annotated[float, Field(gt=0, le=1)] = 0.05
    """The rate at which the contexts' mean and covariance follow each batch."""
    min_effective_share: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """The softmax is heated until this share of the batch counts."""
    loss: Annotated[Literal["actor", "critic", "both"], AnyCase] = "actor"
    """Which loss is weighted."""
    rarity: Annotated[Literal["step", "episode"], AnyCase] = "step"
    """Whether a sample's rarity is that of its own z, or of the mean z of its episode."""
    _removed: dict[str, Any] = PrivateAttr(default_factory=dict)

    @model_validator(mode="wrap")
    @classmethod
    def _migrate(cls, data: Any, build: Any) -> "BdrSettings":
        """Set aside what only earlier releases could train with, so that their files still open."""
        if not isinstance(data, dict):
            return build(data)
        data = dict(data)
        removed: dict[str, Any] = {}
        if "balance_draws" in data and _as_bool(data.pop("balance_draws"), "balance_draws"):
            removed["balance_draws"] = True
        if str(data.get("rarity")).lower() == "estimate":
            removed["rarity"] = data.pop("rarity").lower()
        settings = build(data)
        settings._removed = removed
        return settings

    @model_serializer(mode="wrap")
    def _keep_removed(self, serialize: Any) -> Any:
        """A report or a copy still says how its policy was trained."""
        return serialize(self) | self._removed

    def check_trainable(self) -> None:
        """Raise an InputError if these ask for a form of BDR that has been removed."""
        if self._removed:
            asked = [
                f"train.bdr.{key}={str(value).lower()}" for key, value in self._removed.items()
            ]
            raise InputError(
                f"BDR no longer trains with {' or '.join(asked)}. A policy that was trained so "
                f"still runs; to train, start a new run without that setting"
            )


def _as_bool(value: Any, key: str) -> bool:
    """As a field would read it: YAML leaves `no` and `off` as text."""
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise ValueError(f"{key} is true or false, not {value!r:.80}") from None


class Balancer:
    """Turns a batch's context vectors z into loss weights whose mean is 1."""

    def __init__(self, settings: BdrSettings, size: int) -> None:
        self.settings = settings
        self.mean = np.zeros(size)
        self.covariance = np.zeros((size, size))
        self.effective_share = 1.0  # of the last softmax: 1 if even, 1 / batch at worst
        self._batches = np.zeros((), int)
        self._identity = np.eye(size)
        slots = _EPISODE_SLOTS if settings.rarity == "episode" else 0
        self._episodes = np.full(slots, -1)
        self._episode_means = np.zeros((slots, size))

    def weights(self, context: np.ndarray, episode: np.ndarray | None = None) -> np.ndarray:
        """Take in vectors (batch, size) and their episodes' numbers; return weights (batch,)."""
        context = context.astype(float)
        beta = self.settings.beta
        if self.settings.rarity == "episode" and episode is not None:
            context = self._episode_mean(context, episode.astype(int))
        self._track(context)
        share = self._softmax(self.rarity(context))  # eq. 3
        # Eq. 4. The shares sum to 1, so they are scaled by the batch to weigh as much as 1 - beta.
        return beta * len(share) * share + (1 - beta)

    def rarity(self, context: np.ndarray) -> np.ndarray:
        """Eqs. 1 and 2: the Mahalanobis distance from the mean context."""
        ridge = _RIDGE * self.covariance.trace() / len(self.mean) + 1e-12
        precision = np.linalg.inv(self.covariance + ridge * self._identity)
        offset = context - self.mean
        return np.sqrt(abs(np.einsum("ij,ij->i", offset @ precision, offset)))

    def state(self) -> dict[str, np.ndarray]:
        """The live arrays that a checkpoint saves and restores."""
        return {"mean": self.mean, "covariance": self.covariance, "batches": self._batches}

    def _episode_mean(self, context: np.ndarray, episode: np.ndarray) -> np.ndarray:
        slot = episode % _EPISODE_SLOTS
        rate = np.where(self._episodes[slot] == episode, _EPISODE_RATE, 1.0)[:, None]
        means = self._episode_means[slot] + rate * (context - self._episode_means[slot])
        self._episodes[slot] = episode
        self._episode_means[slot] = means
        return means

    def _track(self, context: np.ndarray) -> None:
        alpha = self.settings.alpha if self._batches else 1.0
        self._batches += 1
        mean = context.mean(axis=0)
        centered = context - mean
        covariance = centered.T @ centered / (len(context) - 1)
        self.mean += alpha * (mean - self.mean)  # eq. 5
        self.covariance += alpha * (covariance - self.covariance)  # eq. 6

    def _softmax(self, rarity: np.ndarray) -> np.ndarray:
        """At the lowest temperature from 1 up that leaves enough of the batch in effect.

        At 1, as in the paper, a few outliers can take all the weight.
        """
        exponent = rarity - rarity.max()
        while True:
            share = np.exp(exponent)
            share /= share.sum()
            self.effective_share = float(1 / (len(share) * (share @ share)))
            if not self.effective_share < self.settings.min_effective_share:
                return share
            exponent /= _HEATING
