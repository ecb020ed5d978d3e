"""The rotor of a compliant joint, which drives its link through a spring, a damper and backlash."""

import numpy as np

from sim2arm.sim.jit import kernel, share

ROTOR_FRICTION = 0.5
"""The share of a compliant joint's dry friction that acts before the spring."""
TRANSMISSION_DTYPE = np.dtype(
    [
        ("stiffness", float),  # N m/rad; 0 marks a rigid joint, whose rotor is part of its link
        ("damping", float),  # N m s/rad, across the spring
        ("half_gap", float),  # rad
        ("inertia", float),  # kg m^2, of the rotor
        ("friction", float),  # N m, on the rotor
        ("motor_damping", float),  # N m s/rad that the motor's firmware applies to the rotor
        ("angle", float),  # rad, of the rotor
        ("speed", float),  # rad/s
    ]
)


def describe(transmissions: np.ndarray, parameters: np.ndarray, compliant: np.ndarray) -> None:
    """Fill in the constants of `transmissions` (count, 2), which are rigid unless `compliant`."""
    stiffness = compliant / np.where(compliant, parameters["compliance"], 1.0)
    critical = 2 * np.sqrt(stiffness * parameters["rotor_inertia"])
    transmissions["stiffness"] = stiffness
    transmissions["damping"] = parameters["compliance_damping"] * critical
    transmissions["half_gap"] = parameters["backlash"] / 2
    transmissions["friction"] = ROTOR_FRICTION * parameters["friction"]
    transmissions["inertia"] = parameters["rotor_inertia"]


@share
def transmit(rotor: np.record, torque: float, angle: float, speed: float, step: float) -> float:
    """Advance a rotor by `step` s under `torque`, and return the N m that its link gets.

    `angle` (rad) and `speed` (rad/s) are the link's.
    """
    if rotor.stiffness == 0.0:
        return torque
    lead = rotor.angle - angle
    twist = lead - min(max(lead, -rotor.half_gap), rotor.half_gap)
    passed = rotor.stiffness * twist + rotor.damping * (rotor.speed - speed)
    if rotor.half_gap > 0.0 and passed * twist <= 0.0:  # teeth only push
        passed = 0.0
    momentum = rotor.inertia * rotor.speed + step * (torque - passed)
    grip = step * rotor.friction
    momentum -= min(max(momentum, -grip), grip)
    rotor.speed = momentum / (rotor.inertia + step * rotor.motor_damping)
    rotor.angle += step * rotor.speed
    return passed


@share
def note_rotors(transmissions: np.ndarray, rotor_states: np.ndarray, arm: int) -> None:
    """Copy one arm's rotors into `rotor_states` (count, 4): two angles, then two speeds."""
    for joint in range(2):
        rotor_states[arm, joint] = transmissions[arm, joint].angle
        rotor_states[arm, 2 + joint] = transmissions[arm, joint].speed


@kernel
def transmit_all(
    transmissions: np.ndarray,
    torque: np.ndarray,
    state: np.ndarray,
    step: float,
    rotor_states: np.ndarray,
) -> None:
    """`transmit` for a batch: `torque` (count, 2) becomes what the links at `state` get."""
    for arm in range(len(torque)):
        for joint in range(2):
            angle = state[arm, joint]
            speed = state[arm, 2 + joint]
            rotor = transmissions[arm, joint]
            torque[arm, joint] = transmit(rotor, torque[arm, joint], angle, speed, step)
        note_rotors(transmissions, rotor_states, arm)
