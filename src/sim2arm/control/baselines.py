"""Classical controllers. They run wherever a learned policy does."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from sim2arm.arm.dynamics import Real, coriolis_torque, gravity_torque, mass_matrix
from sim2arm.control.adaptation.records import AdaptiveGains
from sim2arm.control.observation import clip
from sim2arm.control.policy import Policy
from sim2arm.experiment import Experiment

# In the state's `memory`.
_VELOCITY = slice(0, 2)  # rad/s, low-passed
_INTEGRAL = slice(2, 4)  # N m


class Gains(NamedTuple):
    """A joint's acceleration is damping * (clip(approach * error, top_speed) - velocity).

    So kd = damping and kp = damping * approach, with a cap that keeps long moves under the speed
    limit. Both controllers use the same gains; PD ignores the last three.
    """

    approach1: Real  # 1/s
    approach2: Real
    damping1: Real  # 1/s
    damping2: Real
    top_speed1: Real  # rad/s
    top_speed2: Real
    filter_time: Real  # s: of the low-pass filter on the velocity
    integral1: Real  # 1/s: ki / kp
    integral2: Real
    integral_error: Real  # rad: the error is clipped to this before it is integrated


class Baseline(Policy):
    """A controller that is given by its gains, each of which may be an array for a batch."""

    gains_type: ClassVar[Any]

    def __init__(self, experiment: Experiment, gains: Any) -> None:
        super().__init__(experiment)
        self.gains = gains

    def contents(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"gains": {name: float(value) for name, value in self.gains._asdict().items()}}, {}

    @classmethod
    def from_contents(
        cls, experiment: Experiment, settings: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> "Baseline":
        gains = {name: float(value) for name, value in settings["gains"].items()}
        return cls(experiment, cls.gains_type(**gains))


class _FixedModel(Baseline):
    """What the controllers on the nominal model share."""

    gains_type = Gains

    def __init__(self, experiment: Experiment, gains: Gains) -> None:
        super().__init__(experiment, gains)
        self._smoothing = self.period / (self.period + gains.filter_time)

    def _begin(self, q1: Real, q2: Real, v1: Real, v2: Real) -> list[Real]:
        return [v1, v2]

    def _acceleration(self, q1: Real, q2: Real, v1: Real, v2: Real) -> tuple[Real, Real]:
        gains = self.gains
        memory = self._state.memory
        target1, target2 = self._state.target
        old1, old2 = memory[_VELOCITY]
        v1 = old1 + self._smoothing * (v1 - old1)
        v2 = old2 + self._smoothing * (v2 - old2)
        memory[_VELOCITY] = v1, v2
        wanted1 = clip(gains.approach1 * (target1 - q1), gains.top_speed1)
        wanted2 = clip(gains.approach2 * (target2 - q2), gains.top_speed2)
        return gains.damping1 * (wanted1 - v1), gains.damping2 * (wanted2 - v2)


class PdController(_FixedModel):
    """Each joint on its own, with fixed gains, plus gravity compensation."""

    kind = "pd"

    def _torque(self, q1: Real, q2: Real, v1: Real, v2: Real) -> tuple[Real, Real]:
        body = self.setup.body
        limit = self.torque_limit
        wanted1, wanted2 = self._acceleration(q1, q2, v1, v2)
        gravity1, gravity2 = gravity_torque(body, np.sin(q1), np.cos(q1), np.sin(q2), np.cos(q2))
        return (
            clip((body.inertia1 + body.inertia2) * wanted1 + gravity1, limit[0]),
            clip((body.inertia2 + body.rotor2) * wanted2 + gravity2, limit[1]),
        )


class ComputedTorque(_FixedModel):
    """Inverse dynamics of the wanted acceleration, with integral action against what they miss."""

    kind = "computed_torque"

    def _begin(self, q1: Real, q2: Real, v1: Real, v2: Real) -> list[Real]:
        return [v1, v2, 0.0, 0.0]

    def _torque(self, q1: Real, q2: Real, v1: Real, v2: Real) -> tuple[Real, Real]:
        body = self.setup.body
        gains = self.gains
        (limit1, limit2) = self.torque_limit
        wanted1, wanted2 = self._acceleration(q1, q2, v1, v2)
        memory = self._state.memory
        target1, target2 = self._state.target
        v1, v2 = memory[_VELOCITY]
        sin2 = np.sin(q2)
        cos2 = np.cos(q2)
        m11, m12, m22 = mass_matrix(body, sin2, cos2)
        coriolis1, coriolis2 = coriolis_torque(body, sin2, cos2, v1, v2)
        gravity1, gravity2 = gravity_torque(body, np.sin(q1), np.cos(q1), sin2, cos2)
        damping1, damping2 = self.arm.nominal["damping"]
        integral1, integral2 = memory[_INTEGRAL]
        base1 = coriolis1 + gravity1 + damping1 * v1 + integral1
        base2 = coriolis2 + gravity2 + damping2 * v2 + integral2
        drive1 = m11 * wanted1 + m12 * wanted2
        drive2 = m12 * wanted1 + m22 * wanted2
        # Clipping one motor alone would bend the acceleration and whip the other joint.
        excess = np.maximum(_excess(drive1, base1, limit1), _excess(drive2, base2, limit2))
        torque1 = base1 + drive1 / excess
        torque2 = base2 + drive2 / excess

        # Against wind-up, the error is clipped, and nothing is added while a motor is saturated.
        step = self.period * (excess <= 1.0)
        error1 = clip(target1 - q1, gains.integral_error)
        error2 = clip(target2 - q2, gains.integral_error)
        push1 = step * gains.integral1 * gains.damping1 * gains.approach1 * error1
        push2 = step * gains.integral2 * gains.damping2 * gains.approach2 * error2
        memory[_INTEGRAL] = (
            clip(integral1 + m11 * push1 + m12 * push2, limit1),
            clip(integral2 + m12 * push1 + m22 * push2, limit2),
        )
        return clip(torque1, limit1), clip(torque2, limit2)


def _excess(drive: Real, base: Real, limit: float) -> Real:
    """How many times `drive` is the torque that a motor has left beside `base`; at least 1."""
    return np.maximum(1.0, abs(drive) / np.maximum(limit - np.sign(drive) * base, 0.05 * limit))


class AdaptiveComputedTorque(Baseline):
    """Inverse dynamics of the estimated arm, on its state after the estimated delay."""

    kind = "adaptive"
    gains_type = AdaptiveGains
    needs_estimate = True

    def __init__(self, experiment: Experiment, gains: AdaptiveGains) -> None:
        super().__init__(experiment, gains)
        self.adaptive_gains = gains

    def _torque(self, q1: Real, q2: Real, v1: Real, v2: Real) -> tuple[Real, Real]:
        assert self._adapter
        return self._adapter.steer()


BASELINES: dict[str, type[Baseline]] = {
    kind.kind: kind for kind in (PdController, ComputedTorque, AdaptiveComputedTorque)
}
