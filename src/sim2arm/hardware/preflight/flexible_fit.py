"""Linear fits to preflight's pulses, for rotors that drive their links through springs.

Below the resonance, each encoder reads its link's angle plus a twist that follows the torque. Above
it, the encoder sees only the light rotor. So the low frequencies give the inertia, and the high
ones the delay and the evidence that a joint flexes at all.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sim2arm.hardware.preflight.pulse_fit import (
    CONTACT_ANGLE,
    MAX_DELAY,
    SLIP_SPEED,
    STEP,
    JointDynamics,
    PulseFit,
    derivative,
    smooth,
)
from sim2arm.hardware.preflight.pulser import Samples
from sim2arm.hardware.state_filter import StateFilter

_WINDOW = 0.22  # s: it passes the pulses, and nothing above 9 Hz
_SHORT_WINDOW = 0.02  # s: with the next, it makes a band-pass of about 15 to 50 Hz
_LONG_WINDOW = 0.07  # s
_PULSE_FREQUENCY = 20.0  # rad/s: about the fundamental of a burst
_MAX_INERTIA_RATIO = 2.5  # times the URDF's inertia: a fit that finds more has failed
_FLEX_VIBRATION = 2.2  # times a rigid arm's band-passed velocity, above which a joint flexes
_FLEX_TWIST = 0.6  # of the link's travel, for a joint whose resonance is below that band
_CERTAIN_VIBRATION = 6.0  # as _FLEX_VIBRATION, but beyond anything that a rigid arm shows
_CERTAIN_TWIST = 1.2  # as _FLEX_TWIST, and likewise
_NOISE_PASSED = 0.9  # of the noise's standard deviation, at most, passes the band-pass


class FlexibleFit(PulseFit):
    """It takes the wiring and the gravity to be about right; if not, it explains little."""

    def __init__(self, state_filter: StateFilter, samples: Samples, sent: np.ndarray) -> None:
        super().__init__(samples, sent, _WINDOW)
        limits = state_filter.limits
        self.delay = self._find_delay()
        impulse = self._impulse_at(self._time - self.delay)
        torque = smooth(derivative(impulse), 0.03, "same")
        # From the angles, because a fast resonance aliases in the velocity.
        velocity = smooth(derivative(self._position), 0.03, "same")
        mobility = limits.mobility(self.pose, 0.0)
        # The weight's acceleration is the same at any mass. Fitted, it would explain any swing.
        load = limits.gravity_torque(self._position) + limits.coriolis(self._position, velocity)
        accelerations = self._smooth(derivative(velocity) + load @ mobility)
        regressors = self._smooth(np.hstack([torque, np.tanh(velocity / SLIP_SPEED), velocity]))
        twisting = self._smooth(derivative(derivative(torque)))
        swinging = limits.gravity_torque_if_hanging(self._position - self.pose) @ mobility
        accelerations = np.stack([accelerations, accelerations + self._smooth(swinging)], axis=-1)
        slopes = []
        errors = []
        hanging_errors = []
        for joint in (0, 1):
            acceleration = accelerations[:, joint]
            design = np.column_stack([regressors, twisting[:, joint], np.ones(len(acceleration))])
            solutions = np.linalg.lstsq(design, acceleration, rcond=1e-9)[0]
            residual = (acceleration - design @ solutions).var(axis=0) / (
                acceleration[:, 0].var() + 1e-30
            )
            slopes.append(solutions[:, 0])
            errors.append(residual[0])
            hanging_errors.append(residual[1])
        self.seems_to_hang = not limits.hangs and sum(hanging_errors) < sum(errors)
        # Two columns of each regressor, one a joint; then the twist and the constant.
        self.mobility, self._friction, self._damping, twists = np.hsplit(
            np.array(slopes), [2, 4, 6]
        )
        heaviest = _MAX_INERTIA_RATIO * limits.inertia(self.pose).diagonal()
        inertia = np.clip(np.linalg.pinv(self.mobility).diagonal(), heaviest / 8, heaviest)
        self.twist = np.maximum(twists[:, 0], 0.0) * inertia * _PULSE_FREQUENCY**2
        self.explained = 1 - float(min(errors))
        # In a velocity that comes from the angles.
        quantization = state_filter.resolution / limits.period / 2
        noise = np.hypot(_NOISE_PASSED * state_filter.noise.velocity, quantization)
        vibration = _band_passed(self._velocity).var(axis=0) - noise**2
        slowest = mobility / _MAX_INERTIA_RATIO
        rigid = np.max(
            [(_band_passed(impulse) @ m.T).var(axis=0) for m in (self.mobility, slowest)], axis=0
        )
        excess = np.sqrt(np.maximum(vibration, 0.0) / (rigid + 1e-30))
        self.flexes = (excess > _FLEX_VIBRATION) | (self.twist > _FLEX_TWIST)
        self.is_plain = bool(excess.max() > _CERTAIN_VIBRATION or self.twist.max() > _CERTAIN_TWIST)

    def is_needed(self, rigid: PulseFit) -> bool:
        """Miswiring can pass for a little flex, but then the `rigid` fit explains more."""
        return self.is_plain or (bool(self.flexes.any()) and self.explained > rigid.explained)

    def joint_dynamics(self, joint: int) -> JointDynamics | None:
        if self.travel[joint] <= CONTACT_ANGLE:
            return None
        inertia = np.linalg.pinv(self.mobility)[joint]
        friction = -inertia @ self._friction
        damping = -inertia @ self._damping
        return JointDynamics(inertia, friction[joint], damping[joint])

    def _find_delay(self) -> float:
        """When the rotors' accelerations, in answer to a step of torque, reach half their peak."""
        lags = round(MAX_DELAY / STEP)
        torques = np.diff(self._impulse_at(self._time), axis=0)
        answer = np.zeros(lags)
        for torque, velocity in zip(torques.T, self._velocity.T, strict=True):
            past = sliding_window_view(np.r_[np.zeros(lags - 1), torque], lags)[:, ::-1]
            design = np.column_stack([past, np.tanh(velocity[:-1] / SLIP_SPEED) * torque.std()])
            overlap = design.T @ design
            overlap += (1e-6 * overlap.diagonal().mean() + 1e-30) * np.eye(lags + 1)
            step_response = np.linalg.solve(overlap, design.T @ np.diff(velocity))[:lags].cumsum()
            answer += step_response / (abs(step_response).max() + 1e-30)
        return STEP * int(np.argmax(abs(answer) > abs(answer).max() / 2))


def _band_passed(values: np.ndarray) -> np.ndarray:
    """The part of columns (n, k) between about 15 and 50 Hz, without the ends."""
    short = smooth(values, _SHORT_WINDOW, "valid")
    long = smooth(values, _LONG_WINDOW, "valid")
    lost = (len(short) - len(long)) // 2
    return short[lost:-lost] - long
