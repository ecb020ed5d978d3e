"""`gymnasium.make("sim2arm:Reach-v1")`: one arm in PyBullet."""

from typing import Any

import gymnasium
import numpy as np

from sim2arm.control.fields import observation_fields
from sim2arm.envs.batch import ArmBatch, DomainName, ExperimentSource
from sim2arm.envs.rendering import RENDER_MODES, Renderer
from sim2arm.errors import InputError, unknown_name
from sim2arm.sim.engines import Engine

_ROW = np.arange(1)


class ArmEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """The experiment's task. Actions are in [-1, 1]; docs/python.md describes the rest."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": 50}  # noqa: RUF012

    def __init__(
        self,
        experiment: ExperimentSource = None,
        domain: DomainName = "training",
        engine: Engine = "pybullet",
        roaming: bool = False,
        render_mode: str | None = None,
        version: int = 1,
        kind: str | None = None,
    ) -> None:
        self.batch = ArmBatch(experiment, 1, engine, domain, roaming, version, kind)
        self.render_mode = render_mode
        self._renderer = Renderer(self.batch, render_mode)
        self.metadata = self.metadata | {"render_fps": self.batch.task.settings.rate}
        self.observation_space = self.batch.observation_space
        self.observation_fields = observation_fields(self.batch.experiment.task)
        self.action_space = self.batch.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode. `options` may fix its `position` (rad), and its waypoints (m)."""
        super().reset(seed=seed)
        fixed = {name: np.array(value, float, ndmin=2) for name, value in (options or {}).items()}
        waypoints = self.batch.task.waypoints[: self.batch.loop.points.shape[1]]
        sizes = {"position": 2} | dict.fromkeys(waypoints, 3)
        for name, value in fixed.items():
            if name not in sizes:
                raise InputError(unknown_name("option", name, sizes))
            if value.shape != (1, sizes[name]):
                raise InputError(f"the {name} needs {sizes[name]} numbers, not {value.size}")
        for name in fixed.keys() - {"position"}:
            self.batch.task.ik.check_goal(fixed[name])
        observations = self.batch.empty_observations()
        self.batch.reset(self.np_random, _ROW, observations, **fixed)
        return observations[0], self._info()

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        batch = self.batch
        observations, reward, terminated, truncated = batch.step(
            self.np_random, np.asarray(action)[None]
        )
        info = self._info() | {
            "distance": float(batch.distance[0]),
            "torque": batch.torque[0].copy(),
            "limit_reached": bool(batch.simulator.limit_reached[0]),
        }
        return observations[0], float(reward[0]), bool(terminated[0]), bool(truncated[0]), info

    def render(self) -> np.ndarray | None:
        return self._renderer.image(0) if self.render_mode else None

    def close(self) -> None:
        self._renderer.close()
        self.batch.simulator.close()

    def _info(self) -> dict[str, Any]:
        measured = self.batch.simulator.measured[0].copy()
        return {
            "position": measured[:2],
            "velocity": measured[2:],
            "goal": self.batch.loop.true_goal[0].copy(),
        } | {name: values[0].item() for name, values in self.batch.goals.info().items()}
