"""A fitted model's compliant joints, in the terms that an engineer checks them by."""

import math
from dataclasses import dataclass

import numpy as np

from sim2arm.identification.fit.prediction import Model


@dataclass(frozen=True)
class CompliantJoint:
    """`frequency` is that of the link on its spring, with the motor held."""

    joint: str
    stiffness: float  # N m/rad
    frequency: float  # Hz
    damping_ratio: float  # of the rotor on the spring

    def __str__(self) -> str:
        return (
            f"Joint {self.joint!r} is compliant: about {self.stiffness:.3g} N m/rad between rotor "
            f"and link, on which the link rings at {self.frequency:.2g} Hz. The encoder does not "
            "show its twist."
        )


def link_frequency(model: Model) -> np.ndarray:
    """Each link's frequency (2,) on its spring, in Hz; infinite for a rigid joint."""
    link = model.joint_inertia - model.parameters["rotor_inertia"]
    with np.errstate(divide="ignore"):
        return 1 / (math.tau * np.sqrt(link * model.parameters["compliance"]))


def compliant_joints(model: Model) -> list[CompliantJoint]:
    """The joints that have a spring."""
    values = model.parameters
    frequency = link_frequency(model)
    return [
        CompliantJoint(
            joint=model.arm.joint_names[joint],
            stiffness=float(1 / values["compliance"][joint]),
            frequency=float(frequency[joint]),
            damping_ratio=float(values["compliance_damping"][joint]),
        )
        for joint in np.flatnonzero(values["compliance"])
    ]
