"""`gymnasium.make_vec("sim2arm:Reach-v1")`: a batch of arms in the fast simulator."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from sim2arm.control.fields import observation_fields
from sim2arm.envs.batch import ArmBatch, DomainName, ExperimentSource
from sim2arm.envs.rendering import RENDER_MODES, Renderer
from sim2arm.errors import InputError
from sim2arm.sim.engines import Engine

MAX_ENVIRONMENTS = 1_048_576


class ArmVectorEnv(VectorEnv):
    """`ArmEnv` for `num_envs` arms. The step after an episode's last one resets that arm."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        experiment: ExperimentSource = None,
        domain: DomainName = "training",
        engine: Engine = "batched",
        roaming: bool = False,
        render_mode: str | None = None,
        version: int = 1,
        kind: str | None = None,
    ) -> None:
        if not 1 <= num_envs <= MAX_ENVIRONMENTS:
            raise InputError(f"num_envs must be from 1 to {MAX_ENVIRONMENTS:,}, not {num_envs}")
        self.batch = ArmBatch(experiment, num_envs, engine, domain, roaming, version, kind)
        self.render_mode = render_mode
        self._renderer = Renderer(self.batch, render_mode)
        self.metadata = self.metadata | {"render_fps": self.batch.task.settings.rate}
        self.num_envs = num_envs
        self.single_observation_space = self.batch.observation_space
        self.observation_fields = observation_fields(self.batch.experiment.task)
        self.single_action_space = self.batch.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended = np.arange(0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if options:
            raise InputError("the batched environment takes no reset options")
        super().reset(seed=seed)
        observations = self.batch.empty_observations()
        self._ended = np.arange(0)
        self.batch.reset(self.np_random, np.arange(self.num_envs), observations)
        return observations, self._info()

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        observations, rewards, terminated, truncated = self.batch.step(self.np_random, actions)
        ended = self._ended
        if len(ended):
            rewards[ended] = terminated[ended] = truncated[ended] = 0
            self.restart_ended(observations)
        self._ended = np.flatnonzero(terminated | truncated)
        if len(self._ended):
            self.batch.sampler.report(self._ended, self.batch.share_on_goal(self._ended))
        info = self._info() | {
            "distance": self.batch.distance.copy(),
            "limit_reached": self.batch.simulator.limit_reached.copy(),
            "goal_changed": self.batch.goal_changed.copy(),
        }
        return observations, rewards, terminated, truncated, info

    def restart_ended(self, observations: np.ndarray) -> None:
        """Reset the arms whose episodes have ended now, and put their rows in `observations`."""
        self.batch.reset(self.np_random, self._ended, observations)
        self._ended = np.arange(0)

    def render(self) -> tuple[np.ndarray, ...] | None:
        return tuple(map(self._renderer.image, range(self.num_envs))) if self.render_mode else None

    def close_extras(self, **kwargs: Any) -> None:
        self._renderer.close()
        self.batch.simulator.close()

    def _info(self) -> dict[str, Any]:
        return {"context": self.batch.context.copy()} | self.batch.goals.info()
