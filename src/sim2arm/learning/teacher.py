"""A controller that knows each simulated arm's true state and parameters, for the warm start."""

import numpy as np

from sim2arm.arm.dynamics import (
    coriolis_torque,
    gravity_torque,
    holding_torque,
    mass_matrix,
    rigid_body,
)
from sim2arm.control.observation import TARGET
from sim2arm.envs.reach import ReachBatch

T = dict(brake=0.6, speed=0.6, kv=0.6, k=0.5, lag=1.5, fr=1.0, eps=0.05)


def teacher_actions(batch: ReachBatch) -> np.ndarray:
    task, simulator = batch.task, batch.simulator
    p = simulator.parameters
    body = rigid_body(task.arm, p)
    q, v = simulator.state[:, :2].T, simulator.state[:, 2:].T
    late = p["delay"] + p["motor_lag"].max(axis=1)
    kv = T["kv"] / (T["lag"] * task.period + batch.domain.max_delay * 0.5 + 0.5 * late)
    k = T["k"] * kv
    (sin1, sin2), (cos1, cos2) = np.sin(q), np.cos(q)
    m11, m12, m22 = mass_matrix(body, sin2, cos2)

    def inertial(a: np.ndarray) -> np.ndarray:
        return np.array([m11 * a[0] + m12 * a[1], m12 * a[0] + m22 * a[1]])

    error = batch.memory[:, TARGET : TARGET + 2].T - q - v * late
    distance = np.hypot(*error) + 1e-9
    direction = error / distance
    gain = p["motor_gain"].T
    authority = gain * task.torque_scale[:, None]
    brake = T["brake"] / (abs(inertial(direction)) / authority).max(axis=0)
    root = np.sqrt(2 * brake * distance + (brake / k) ** 2)
    speed = root - brake / k
    top = T["speed"] / ((abs(direction) / task.arm.speed_limit[:, None]).max(axis=0) + 1e-9)
    slope = np.where(speed < top, brake / root, 0)
    wanted = np.minimum(speed, top) * direction
    acceleration = kv * (wanted - v) - slope * (v * direction).sum(axis=0) * direction
    torque = inertial(acceleration) + coriolis_torque(body, sin2, cos2, *v)
    torque += (
        p["damping"].T * v + p["stiffness"].T * q + gravity_torque(body, sin1, cos1, sin2, cos2)
    )
    torque += T["fr"] * p["friction"].T * np.tanh(wanted / T["eps"])
    action = (torque / gain - holding_torque(task.body, q.T).T) / task.torque_scale[:, None]
    return (action / np.maximum(1, abs(action).max(axis=0))).T
