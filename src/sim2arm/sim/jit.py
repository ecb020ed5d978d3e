"""The kernels of the simulators and the environments, and the plain functions that they call."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sim2arm.arm import dynamics, kinematics
from sim2arm.compiling import Function, compile_cached, share
from sim2arm.control import fields, observation
from sim2arm.tasks import reward, scoring

__all__ = ["as_records", "kernel", "share"]

_PACKAGE = Path(__file__).parents[1]


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, and keep the machine code for later processes."""
    return compile_cached(function, _sources())


def as_records(fields: NamedTuple) -> np.ndarray:
    """A named tuple's fields as an array of records, which numba takes far quicker."""
    columns = np.broadcast_arrays(*map(np.atleast_1d, fields))
    dtype = np.dtype([(name, float) for name in fields._fields])
    return np.stack(columns, axis=1, dtype=float).view(dtype).reshape(-1)


@cache
def _sources() -> list[Path]:
    sources = [Path(function.__code__.co_filename) for function in _SHARED_ELSEWHERE]
    sources.append(Path(fields.__file__))
    sources += [path for name in ("sim", "envs") for path in (_PACKAGE / name).rglob("*.py")]
    sources += (_PACKAGE / "identification/fit").glob("kernels.py")
    sources += [_PACKAGE / "hardware/safety" / name for name in ("forecast.py", "brake.py")]
    return sources


_SHARED_ELSEWHERE = (
    dynamics.second_moment,
    dynamics.mass_matrix,
    dynamics.coriolis_torque,
    dynamics.gravity_torque,
    dynamics.friction_torque,
    kinematics.planar_tip,
    observation.begin,
    observation.saturate,
    observation.smooth,
    observation.clip,
    observation.observe_tracking,
    observation.observe_lab,
    observation.act,
    observation.note_sent,
    reward.limit_cost,
    reward.shaped_reward,
    scoring.quadratic_reward,
)
for _function in _SHARED_ELSEWHERE:
    share(_function)
