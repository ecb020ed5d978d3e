"""Actions, observations and rewards for a batch: compiled loops around the shared functions."""

import numpy as np

from sim2arm.arm.kinematics import planar_tip
from sim2arm.control.observation import (
    ACTION,
    TARGET,
    act,
    begin,
    clip,
    observe_lab,
    observe_tracking,
)
from sim2arm.sim.jit import kernel
from sim2arm.tasks.reward import limit_cost, shaped_reward
from sim2arm.tasks.scoring import quadratic_reward


@kernel
def observe_rows(
    body: np.ndarray,
    scale: np.ndarray,
    lab: bool,
    fresh: bool,
    rows: np.ndarray,
    measured: np.ndarray,
    memory: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `rows` of `out` from the readings; `fresh` starts their histories."""
    for arm in rows:
        q1 = measured[arm, 0]
        q2 = measured[arm, 1]
        v1 = measured[arm, 2]
        v2 = measured[arm, 3]
        if fresh:
            begin(memory[arm], v1, v2)
        if lab:
            observe_lab(body[0], scale[0], memory[arm], q1, q2, v1, v2, out[arm])
        else:
            observe_tracking(body[0], scale[0], memory[arm], q1, q2, v1, v2, out[arm])


@kernel
def act_all(
    scale: np.ndarray,
    action: np.ndarray,
    memory: np.ndarray,
    torque: np.ndarray,
    change: np.ndarray,
) -> bool:
    """Fill `torque`, and `change` with how far each action moved; False if one is not finite."""
    if not np.isfinite(action.sum()):
        return False
    for arm in range(len(action)):
        before1 = memory[arm, ACTION]
        before2 = memory[arm, ACTION + 1]
        action1 = clip(action[arm, 0], 1.0)
        action2 = clip(action[arm, 1], 1.0)
        torque[arm, 0], torque[arm, 1] = act(scale[0], memory[arm], action1, action2)
        change[arm] = np.sqrt((action1 - before1) ** 2 + (action2 - before2) ** 2)
    return True


@kernel
def reward_all(
    body: np.ndarray,
    scale: np.ndarray,
    shaping: np.ndarray,
    quadratic: bool,
    parameters: np.ndarray,
    state: np.ndarray,
    goal: np.ndarray,
    memory: np.ndarray,
    torque: np.ndarray,
    change: np.ndarray,
    distance: np.ndarray,
    reward: np.ndarray,
) -> None:
    """Fill `distance` (m) from the true tip to the true `goal`, in the plane, and `reward`."""
    shape = shaping[0]
    for arm in range(len(state)):
        q1 = state[arm, 0]
        q2 = state[arm, 1]
        v1 = state[arm, 2]
        v2 = state[arm, 3]
        length = parameters[arm].length
        x, y = planar_tip(length[0], length[1], q1, body[0].elbow_sign * q2 + scale[0].elbow_zero)
        distance[arm] = np.sqrt((x - goal[arm, 0]) ** 2 + (y - goal[arm, 1]) ** 2)
        if quadratic:
            reward[arm] = quadratic_reward(distance[arm], torque[arm, 0], torque[arm, 1])
            continue
        joint_error = np.sqrt((memory[arm, TARGET] - q1) ** 2 + (memory[arm, TARGET + 1] - q2) ** 2)
        near_limits = limit_cost(q1, v1, shape.lower1, shape.upper1, shape.speed_limit1)
        near_limits += limit_cost(q2, v2, shape.lower2, shape.upper2, shape.speed_limit2)
        reward[arm] = shaped_reward(shape, distance[arm], joint_error, change[arm], near_limits)
