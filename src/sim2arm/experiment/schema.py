"""The sections of an experiment, and the objects that follow from them."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from pydantic import Field, model_validator

from sim2arm.arm.compliance import fastest_flex
from sim2arm.arm.dynamics import least_inertia, rigid_body
from sim2arm.arm.model import Arm, ArmSettings, build_arm
from sim2arm.errors import InputError, unknown_name
from sim2arm.experiment.evaluation import EvaluateSettings
from sim2arm.experiment.hardware import HardwareSettings
from sim2arm.experiment.training import TrainSettings
from sim2arm.randomization.distribution import Distribution
from sim2arm.randomization.domain import Domain
from sim2arm.settings import Settings
from sim2arm.tasks.registry import SHIPPED
from sim2arm.tasks.registry.settings import TaskSettings
from sim2arm.tasks.settings import GateSettings
from sim2arm.tasks.setup import Setup
from sim2arm.tasks.task import Task, make_task

DomainName = Literal["training", "test", "nominal"]
_DEFAULT_SUBSTEPS = 5
MAX_SUBSTEPS = 1000


def stable_substeps(arm: Arm, low: np.ndarray, high: np.ndarray, rate: float) -> int:
    """Physics steps a period that keep damping and springs stable, between parameter records."""
    inertia = float(np.min(least_inertia(rigid_body(arm, low))))
    if inertia <= 0:
        raise InputError("a link can be drawn with no inertia about its joint")
    damping = high["damping"].max()
    stiffness = high["stiffness"].max()
    # Half the step at which explicit integration becomes unstable.
    fastest = damping / inertia + math.sqrt(stiffness / inertia) + fastest_flex(arm, low, high)
    return math.ceil(fastest / rate)


class Experiment(Settings):
    """Everything that defines a run. It refers to no file, so a policy can carry it whole."""

    arm: ArmSettings
    task: TaskSettings = Field(default_factory=TaskSettings)
    randomization: dict[str, Distribution] = Field(default_factory=dict)
    test: dict[str, Distribution] = Field(default_factory=dict)
    gate: GateSettings = Field(default_factory=GateSettings)
    train: TrainSettings = Field(default_factory=TrainSettings)
    evaluate: EvaluateSettings = Field(default_factory=EvaluateSettings)
    hardware: HardwareSettings = Field(default_factory=HardwareSettings)

    @model_validator(mode="after")
    def _check_whole(self) -> Experiment:
        _ = self.setup, self.substeps  # each raises an InputError for sections that do not fit
        return self

    def portable(self) -> Experiment:
        """This experiment without the device paths of one machine, for files that travel."""
        return self.model_copy(update={"hardware": self.hardware.portable()})

    @cached_property
    def nominal_arm(self) -> Arm:
        """The planar model of the URDF."""
        return build_arm(self.arm)

    @cached_property
    def setup(self) -> Setup:
        """The nominal arm under the `task` settings. This never runs a user's code."""
        if self.task.kind in SHIPPED:
            return self.loaded_task
        return Setup(self.nominal_arm, self.task)

    @cached_property
    def loaded_task(self) -> Task:
        """The task, on the nominal arm. A user's own is imported now."""
        return make_task(self.nominal_arm, self.task)

    @cached_property
    def training_domain(self) -> Domain:
        """The distribution that policies train on."""
        return Domain(self.nominal_arm, self.randomization)

    @cached_property
    def test_domain(self) -> Domain:
        """The training distribution with the `test` section's replacements."""
        return Domain(self.nominal_arm, self.randomization | self.test, "test")

    @cached_property
    def nominal_domain(self) -> Domain:
        """No randomization: the URDF's arm, with only what training fixes, such as sensor noise."""
        fixed = {name: value for name, value in self.randomization.items() if value.is_fixed}
        return Domain(self.nominal_arm, fixed)

    def domain(self, name: str) -> Domain:
        """The distribution with this DomainName."""
        if name not in get_args(DomainName):
            raise InputError(unknown_name("distribution", name, get_args(DomainName)))
        return getattr(self, f"{name}_domain")

    @cached_property
    def substeps(self) -> int:
        """Physics steps in a control period: enough to keep damping and springs stable."""
        needed = max(
            stable_substeps(self.nominal_arm, domain.low, domain.high, self.task.rate)
            for domain in (self.training_domain, self.test_domain)
        )
        allowed = self.task.substeps or MAX_SUBSTEPS
        if needed > allowed:
            raise InputError(
                f"the joints' damping, stiffness or compliance is so quick beside the inertia that "
                f"it needs {needed} physics steps a period, and task.substeps allows {allowed}"
            )
        return self.task.substeps or max(_DEFAULT_SUBSTEPS, needed)
