"""A gentle motion that shows an arm's inertias, friction and delay. It runs on the robot."""

import math
from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from sim2arm.arm.dynamics import hanging_pose, mass_matrix
from sim2arm.arm.parameters import loop_delay
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.identification.online import OnlineModel

DEFAULT_DURATION = 60.0  # s
MAX_DURATION = 4 * 3600.0
_LIMIT_MARGIN = 0.2  # of a joint's range, kept clear at each end: tracking is loose
_MAX_SWING = 1.3  # rad to either side
_SPEED_SHARE = 0.4  # of the speed limit
_TORQUE_SHARE = 0.4  # of task.torque_scale
_MAX_SPEED = 3.0  # rad/s
_MAX_TIP_SPEED = 1.5  # m/s
_MAX_ACCELERATION = 20.0  # rad/s^2
_SINES = 7  # in each joint's multisine
_LOWEST_FREQUENCY = 0.07  # Hz
_HIGHEST_FREQUENCY = 5.0  # Hz
_FADE_TIME = 2.0  # s, at least, in which the multisine fades in and out
_LOOP_GAIN = 0.65  # the loop's bandwidth times its delay: stable on an arm half as heavy
_MIN_LATENCY = 0.01  # s: the least that the loop is tuned for
_MAX_HISTORY = 512  # torques kept, to find the one that acted a latency ago
_USUAL_BANDWIDTH = 10.0  # 1/s: a lower bandwidth does not make the torques any more exact


class Excitation:
    """Call it once a control period. It swings both joints through `task.start`, and comes back.

    The joints follow multisines under a low-gain loop that learns how far the URDF's masses are
    off. `region` (2, 2) is each joint's lowest and highest angle, in place of `task.start`.
    `duration` (s) includes the ways there and back; afterwards it holds the first pose.
    """

    def __init__(
        self,
        experiment: Experiment,
        duration: float = DEFAULT_DURATION,
        seed: int = 0,
        region: ArrayLike | None = None,
    ) -> None:
        shortest = 2 * _FADE_TIME
        if not shortest <= duration <= MAX_DURATION:
            raise InputError(
                f"the duration must be from {shortest:g} to {MAX_DURATION:g} s, not {duration:g}"
            )
        task = experiment.setup
        arm = experiment.nominal_arm
        self.duration = duration
        self.period = task.period
        self._task = task
        self._arm = arm
        self._body = task.body
        self._to_links = np.array([[1.0, 0.0], [1.0, arm.elbow_sign]])  # from the joints' angles
        self._middle, swing = swept(experiment, region)
        if swing.min() < 0.02:
            raise InputError("task.start leaves a joint no room to move: widen it to record")
        self._speed = np.minimum(
            _SPEED_SHARE * arm.speed_limit, min(_MAX_SPEED, _MAX_TIP_SPEED / arm.reach)
        )
        straight = -arm.elbow_sign * arm.elbow_zero
        m11, m12, m22 = mass_matrix(self._body, np.sin(straight), np.cos(straight))
        # Each joint's acceleration takes a share of the torque of the motor that it loads most.
        loads = abs(np.array([[m11, m12], [m12, m22]])) / task.torque_scale[:, None]
        self._acceleration = np.minimum(_TORQUE_SHARE / loads.max(axis=0), _MAX_ACCELERATION)
        self._choose_multisine(np.random.default_rng(seed), swing)
        weight = np.hypot(self._body.gravity_x, self._body.gravity_y) / arm.nominal["length"][1]
        weight *= self._hangs(self._middle).max()
        # In rad/s: about the higher of a double pendulum's two.
        self._natural_frequency = math.sqrt(2 * weight)
        self._inertia = np.array([m11, m22])
        self._latency = _MIN_LATENCY
        self.allow_for(loop_delay(experiment.training_domain.high))
        self._inertia_ratios = np.ones(2)
        self.reset()

    def allow_for(self, delay: float) -> None:
        """Lower the loop's bandwidth, if need be, to stay stable with this `delay` in s."""
        self._latency = max(self._latency, self.period + delay)
        # A hanging link swings by itself, and a loop with much phase lag there needs a low gain.
        self._bandwidth = (
            _LOOP_GAIN / self._latency / (1 + (self._latency * self._natural_frequency) ** 2)
        )

    def scale_inertias(self, inertia_ratios: np.ndarray) -> None:
        """Start anew, from links that are `inertia_ratios` (2,) times as heavy as the URDF's."""
        self._inertia_ratios = inertia_ratios
        self.reset()

    def reset(self) -> None:
        """Start again, from the next call's time and pose."""
        self._began: float | None = None
        self.elapsed = 0.0  # s
        usual_torque = 0.3 * self._inertia * max(self._bandwidth, _USUAL_BANDWIDTH) ** 2
        self._model = OnlineModel(
            self._body, usual_torque, self._bandwidth / 2, self._inertia_ratios
        )
        self.velocity_error = np.zeros(2)  # rad/s, at the last call
        self._last_velocity = np.zeros(2)
        self._sent: deque[np.ndarray] = deque(maxlen=_MAX_HISTORY)

    @property
    def gain(self) -> np.ndarray:
        """The loop's largest torque (2,) for a velocity error, in N m s/rad."""
        return self._bandwidth * self._inertia

    @property
    def done(self) -> bool:
        """Whether the last call was at or after the end."""
        return self.elapsed >= self.duration

    def __call__(self, time: float, position: ArrayLike, velocity: ArrayLike) -> np.ndarray:
        """The torque (2,) in N m, for a time in s from any origin, and rad and rad/s (2,)."""
        q = np.asarray(position, float)
        v = np.asarray(velocity, float)
        if q.shape != (2,) or v.shape != (2,) or not math.isfinite(time + q.sum() + v.sum()):
            raise InputError(f"the reading is not two finite angles and speeds: {q}, {v}")
        if self._began is None:
            self._began = time
            self._plan(q)
        step = time - self._began - self.elapsed
        self.elapsed = time - self._began
        wanted, speed, acceleration = self.reference(self.elapsed)
        if step > 0:
            last = self._last_velocity
            acted = self._sent[-min(round(self._latency / self.period), len(self._sent))]
            self._model.learn(q, (v + last) / 2, (v - last) / step, acted, step)
        rate = self._bandwidth
        # The reading is late, so it is compared with where the path was then.
        past_position, past_velocity, _ = self.reference(self.elapsed - self._latency)
        self.velocity_error = past_velocity - v
        correction = rate * (self.velocity_error + 0.3 * rate * (past_position - q))
        m11, m12, m22 = mass_matrix(self._body, np.sin(q[1]), np.cos(q[1]))
        # Weight held up for where the arm was, and not for where it will be, makes it swing.
        pose = self._supported(wanted, q + self._latency * v)
        torque = self._model.torque(pose, speed, acceleration)
        torque += min(*self._inertia_ratios, 1.0) * np.array([[m11, m12], [m12, m22]]) @ correction
        torque = np.clip(torque, -self._arm.torque_limit, self._arm.torque_limit)
        self._last_velocity = v.copy()
        self._sent.append(torque.copy())
        return torque

    def reference(self, elapsed: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The position, velocity and acceleration (2,) to follow, `elapsed` s from the start."""
        shift = 1e-3
        times = np.array([elapsed - shift, elapsed, elapsed + shift])[:, None]
        from_end = np.minimum(times, self.duration - times)
        swings = self._amplitude * np.sin(self._frequency * times[..., None] + self._phase)
        before, now, after = (
            self._home
            + self._to_middle * _smoothstep(from_end / self._approach_time)
            + swings.sum(axis=-1) * _smoothstep((from_end - self._approach_time) / self._fade)
        )
        return now, (after - before) / (2 * shift), (after - 2 * now + before) / shift**2

    def approach(self, count: int) -> np.ndarray:
        """`count` poses (count, 2) on the way from the first call's pose to the motion's middle."""
        return self._home + np.linspace(0, 1, count)[:, None] * self._to_middle

    def _supported(self, wanted: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """The pose (2,) whose weight to hold up: the path's, for a link that hangs.

        Gravity then pulls that link back to its path, and no delay can make that spring unstable.
        """
        change = self._hangs(wanted) * (self._to_links @ (wanted - expected))
        return expected + np.linalg.solve(self._to_links, change)

    def _hangs(self, pose: np.ndarray) -> np.ndarray:
        """For each link (2,): 0 at or above the horizontal, and 1 well below it."""
        from_plumb = self._to_links @ (pose - hanging_pose(self._body, pose))
        return np.clip(3 * np.cos(from_plumb), 0.0, 1.0)

    def _choose_multisine(self, random: np.random.Generator, swing: np.ndarray) -> None:
        """Low frequencies are bounded by the range, middle ones by speed, high ones by torque."""
        fastest = min(_HIGHEST_FREQUENCY, 0.1 / self.period)
        frequencies = (
            2 * math.pi * np.geomspace(_LOWEST_FREQUENCY, fastest, 2 * _SINES).reshape(-1, 2).T
        )
        self._frequency = frequencies * random.uniform(0.95, 1.05, frequencies.shape)
        self._phase = random.uniform(0, 2 * math.pi, frequencies.shape)
        bounds = np.array([swing, self._speed, self._acceleration])[..., None]
        costs = self._frequency ** np.arange(3)[:, None, None] / bounds
        amplitude = 1 / costs.max(axis=0)
        # The sines seldom peak together; the range allows for it, and the other bounds nearly do.
        peaks = (amplitude * costs).sum(axis=-1) * np.array([1.0, 0.8, 0.8])[:, None]
        self._amplitude = amplitude / peaks.max(axis=0)[:, None]
        self._fade = max(_FADE_TIME, float((swing / self._speed).max()))

    def _plan(self, position: np.ndarray) -> None:
        """Time the way to the region's middle; a joint that turns freely takes the short one."""
        self._home = np.clip(position, self._arm.lower, self._arm.upper)
        to_middle = self._middle - self._home
        free = np.isinf(self._arm.upper)
        self._to_middle = np.where(free, (to_middle + math.pi) % (2 * math.pi) - math.pi, to_middle)
        distance = abs(self._to_middle)
        times = np.maximum(3 * distance / self._speed, np.sqrt(12 * distance / self._acceleration))
        self._approach_time = max(float(times.max()), 1.0)
        self.duration = max(self.duration, 2 * (self._approach_time + self._fade))


def swept(experiment: Experiment, region: ArrayLike | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The middle (2,) of the motion in `region` or `task.start`, and its swing to either side."""
    arm = experiment.nominal_arm
    room = _LIMIT_MARGIN * np.minimum(arm.upper - arm.lower, math.pi)
    wanted = np.transpose(experiment.task.start if region is None else np.asarray(region, float))
    low, high = np.clip(wanted, arm.lower + room, arm.upper - room)
    return (low + high) / 2, np.minimum((high - low) / 2, _MAX_SWING)


def _smoothstep(share: np.ndarray) -> np.ndarray:
    """From 0 to 1 with no jump in speed or acceleration."""
    x = np.clip(share, 0.0, 1.0)
    return x**3 * (10 + x * (6 * x - 15))
