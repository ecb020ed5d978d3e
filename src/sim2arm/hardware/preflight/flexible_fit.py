"""Linear fits to preflight's pulses, for rotors that drive their links through springs.

Below the resonance, each encoder reads its link's angle plus a twist that follows the torque. Above
it, the encoder sees only the light rotor. So the slow motion gives the inertia, and the quick
motion the delay and the evidence that a joint flexes at all.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sim2arm.hardware.preflight.pulse_fit import (
    CONTACT,
    MAX_DELAY,
    SLIP,
    STEP,
    PulseFit,
    Weighed,
    derivative,
    smooth,
)
from sim2arm.hardware.preflight.pulser import Samples
from sim2arm.hardware.state_filter import StateFilter

_WINDOW = 0.22  # s: it passes the pulses, and nothing above 9 Hz
_SHARP = 0.02  # s: the quick motion lies between this window and the next
_BLUNT = 0.07  # s
_PULSE_FREQUENCY = 20.0  # rad/s
_HEAVIEST = 2.5  # times the URDF's inertia: a fit that finds more has failed
_EXCESS = 2.2  # times the quick motion of a rigid arm
_TWIST = 0.6  # of the link's travel: such a joint rings too slowly to show as quick motion
_PLAIN_EXCESS = 6.0  # the same two, beyond anything that a rigid arm shows
_PLAIN_TWIST = 1.2
_NOISE_PASSED = 0.9  # of the noise's standard deviation, at most, between the two windows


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
        load = limits.weight(self._position) + limits.coriolis(self._position, velocity)
        effects = self._smooth(derivative(velocity) + load @ mobility)
        causes = self._smooth(np.hstack([torque, np.tanh(velocity / SLIP), velocity]))
        twisting = self._smooth(derivative(derivative(torque)))
        swinging = limits.weight_if_hanging(self._position - self.pose) @ mobility
        effects = np.stack([effects, effects + self._smooth(swinging)], axis=-1)
        slopes = []
        errors = []
        hanging_errors = []
        for joint in (0, 1):
            effect = effects[:, joint]
            design = np.column_stack([causes, twisting[:, joint], np.ones(len(effect))])
            solutions = np.linalg.lstsq(design, effect, rcond=1e-9)[0]
            left = (effect - design @ solutions).var(axis=0) / (effect[:, 0].var() + 1e-30)
            slopes.append(solutions[:, 0])
            errors.append(left[0])
            hanging_errors.append(left[1])
        self.seems_to_hang = not limits.hangs and sum(hanging_errors) < sum(errors)
        self.mobility, self._friction, self._damping, twists = np.hsplit(
            np.array(slopes), [2, 4, 6]
        )
        heaviest = _HEAVIEST * limits.inertia(self.pose).diagonal()
        inertia = np.clip(np.linalg.pinv(self.mobility).diagonal(), heaviest / 8, heaviest)
        self.twist = np.maximum(twists[:, 0], 0.0) * inertia * _PULSE_FREQUENCY**2
        self.explained = 1 - float(min(errors))
        steps = (
            state_filter.resolution / limits.period / 2
        )  # in a velocity that comes from the angles
        noise = np.hypot(_NOISE_PASSED * state_filter.noise.velocity, steps)
        quick = _quick(self._velocity).var(axis=0) - noise**2
        slowest = mobility / _HEAVIEST
        rigid = np.max(
            [(_quick(impulse) @ m.T).var(axis=0) for m in (self.mobility, slowest)], axis=0
        )
        excess = np.sqrt(np.maximum(quick, 0.0) / (rigid + 1e-30))
        self.flexes = (excess > _EXCESS) | (self.twist > _TWIST)
        self.is_plain = bool(excess.max() > _PLAIN_EXCESS or self.twist.max() > _PLAIN_TWIST)

    def is_needed(self, rigid: PulseFit) -> bool:
        """Miswiring can pass for a little flex, but then the `rigid` fit explains more."""
        return self.is_plain or (bool(self.flexes.any()) and self.explained > rigid.explained)

    def weigh(self, joint: int) -> Weighed | None:
        if self.travel[joint] <= CONTACT:
            return None
        inertia = np.linalg.pinv(self.mobility)[joint]
        friction = -inertia @ self._friction
        damping = -inertia @ self._damping
        return Weighed(inertia, friction[joint], damping[joint])

    def _find_delay(self) -> float:
        """When the rotors' accelerations, in answer to a step of torque, reach half their peak."""
        lags = round(MAX_DELAY / STEP)
        torques = np.diff(self._impulse_at(self._time), axis=0)
        answer = np.zeros(lags)
        for torque, velocity in zip(torques.T, self._velocity.T, strict=True):
            past = sliding_window_view(np.r_[np.zeros(lags - 1), torque], lags)[:, ::-1]
            design = np.column_stack([past, np.tanh(velocity[:-1] / SLIP) * torque.std()])
            overlap = design.T @ design
            overlap += (1e-6 * overlap.diagonal().mean() + 1e-30) * np.eye(lags + 1)
            step_response = np.linalg.solve(overlap, design.T @ np.diff(velocity))[:lags].cumsum()
            answer += step_response / (abs(step_response).max() + 1e-30)
        return STEP * int(np.argmax(abs(answer) > abs(answer).max() / 2))


def _quick(values: np.ndarray) -> np.ndarray:
    """The part of columns (n, k) between about 15 and 50 Hz, without the ends."""
    sharp = smooth(values, _SHARP, "valid")
    blunt = smooth(values, _BLUNT, "valid")
    lost = (len(sharp) - len(blunt)) // 2
    return sharp[lost:-lost] - blunt
