"""The paper's tasks against the originals: steps a second, and a trained walker in dm_control.

python benchmarks/paper_tasks.py [RUN.npz of the walker study]
"""

import os
import sys

import numpy as np
from measuring import print_table, seconds_a_call

os.environ.setdefault("MUJOCO_GL", "disable")

import gymnasium
import mujoco
from dm_control import suite

from sim2arm.envs.contextual.pendulum import Pendulum
from sim2arm.envs.contextual.walker import Walker
from sim2arm.learning.studies.run_file import load_run
from sim2arm.randomization.grid import Grid

RANDOM = np.random.default_rng(0)


def our_rate(kind, parameters, count):
    systems = kind(count)
    systems.parameters[:] = parameters
    systems.start(RANDOM, np.arange(count))

    def step():
        systems.step(RANDOM, RANDOM.uniform(-1, 1, (count, systems.action_size)))
        systems.observe()

    return count / seconds_a_call(step, max(30, 2000 // count))


def peer_rates():
    pendulums = gymnasium.make_vec("Pendulum-v1", 100)
    pendulums.reset()
    walker = suite.load("walker", "walk")
    model = walker.physics.model.ptr
    data = walker.physics.data.ptr

    def bare_step():
        data.ctrl[:] = RANDOM.uniform(-1, 1, 6)
        mujoco.mj_step(model, data, 10)

    calls = {
        "Gymnasium, 100": (100, lambda: pendulums.step(RANDOM.uniform(-2, 2, (100, 1)))),
        "dm_control": (1, lambda: walker.step(RANDOM.uniform(-1, 1, 6))),
        "MuJoCo's bare step": (1, bare_step),
    }
    return {name: n / seconds_a_call(call, 2000 // n) for name, (n, call) in calls.items()}


def speeds():
    peers = peer_rates()
    tasks = (
        (Pendulum, (1, 1), ["Gymnasium, 100"]),
        (Walker, (9.81, 1), ["dm_control", "MuJoCo's bare step"]),
    )
    for kind, parameters, names in tasks:
        rates = {name: peers[name] for name in names}
        fastest = max(rates.values())
        rates |= {f"sim2arm, {n:,}": our_rate(kind, parameters, n) for n in (1, 100, 2500)}
        for name, rate in rates.items():
            yield kind.__name__, name, f"{rate:,.0f}", f"{rate / fastest:.1f}"


class DmWalkers(Walker):
    """The same task, simulated, observed and paid by dm_control."""

    def start(self, random, rows):
        super().start(random, rows)
        self.envs = [suite.load("walker", "walk") for _ in rows]
        for env, state, (gravity, friction) in zip(
            self.envs, self.states, self.parameters, strict=True
        ):
            env.physics.model.opt.gravity[2] = -gravity
            env.physics.model.geom_friction[:, 0] *= friction
            env.reset()
            with env.physics.reset_context():
                env.physics.data.qpos[:] = state[0]

    def step(self, random, actions):
        return np.array([e.step(a).reward for e, a in zip(self.envs, actions, strict=True)]), 0.0

    def observe(self):
        return np.array(
            [np.hstack([*e.task.get_observation(e.physics).values()]) for e in self.envs]
        )


def returns_in_both(run, repeats=4):
    domains = Grid(run.settings.domains).domains.repeat(repeats, axis=0)
    for kind in (Walker, DmWalkers):
        episodes = run.episodes(len(domains))
        random = np.random.default_rng(0)
        episodes.systems = kind(len(domains))
        returns = episodes.play(random, domains, run.act)[0]
        error = returns.reshape(-1, repeats).std(axis=1, ddof=1) / np.sqrt(len(returns))
        yield kind.__name__, f"{returns.mean():.1f} ± {2 * np.sqrt((error**2).mean()):.1f}"


if __name__ == "__main__":
    print_table(
        "Random actions, one core", ["Task", "Engine", "Steps/s", "Fastest peer = 1"], speeds()
    )
    for path in sys.argv[1:]:
        print_table(path, ["Engine", "Mean return"], returns_in_both(load_run(path)))
