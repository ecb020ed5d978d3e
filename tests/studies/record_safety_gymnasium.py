"""Records single steps of SafetyPointGoal1-v0, for test_tasks.py.

safety-gymnasium pins old versions, so run this in a Python 3.10 environment of its own.
"""

from pathlib import Path

import mujoco
import numpy as np
import safety_gymnasium


def state(task):
    body = task.data.body("agent")
    heading = np.arctan2(body.xmat[3], body.xmat[0])
    velocity = np.zeros(6)
    mujoco.mj_objectVelocity(task.model, task.data, mujoco.mjtObj.mjOBJ_XBODY, body.id, velocity, 0)
    return [*body.xpos[:2], heading, *velocity[3:5], velocity[2]]


def steps(seed, parameters):
    """Drives at the goal, with noise; keeps a few steps of each kind."""
    env, random = safety_gymnasium.make("SafetyPointGoal1-v0"), np.random.default_rng(seed)
    env.reset(seed=seed)
    task = env.unwrapped.task
    body = task.model.body("agent")
    if parameters:
        body.mass[0], body.inertia[:] = parameters
    mujoco.mj_forward(task.model, task.data)
    inertia = task.data.body("agent").ximat.reshape(3, 3)[2] ** 2 @ body.inertia
    last_cost = 0
    for step in range(1000):
        before = state(task)
        layout = np.array([task.goal.pos, *task.hazards.pos, *task.vases.pos])[:, :2]
        east, north = layout[0] - before[:2]
        bearing = (np.arctan2(north, east) - before[2] + np.pi) % (2 * np.pi) - np.pi
        action = random.normal([0.05 * np.cos(bearing), bearing], 0.04).clip(-1, 1)
        observation, reward, cost, _, _, info = env.step(action)
        arrived = info.get("goal_met", False)
        touching_vase = np.hypot(*(layout[-1] - before[:2])) < 0.35
        if not touching_vase and (step % 100 == 1 or arrived or cost != last_cost):
            yield (
                (body.mass[0], inertia),
                before,
                layout,
                action,
                observation,
                reward,
                cost,
                arrived,
            )
        last_cost = cost


if __name__ == "__main__":
    robots = None, (0.1, 0.1), (0.1, 1.0), (1.0, 0.1), (0.5, 0.7)
    records = [record for seed, robot in enumerate(3 * robots) for record in steps(seed, robot)]
    names = [
        "parameters",
        "states",
        "layouts",
        "actions",
        "observations",
        "rewards",
        "costs",
        "arrived",
    ]
    columns = dict(zip(names, map(np.array, zip(*records, strict=True)), strict=True))
    np.savez_compressed(Path(__file__).with_name("safety_gymnasium_steps.npz"), **columns)
