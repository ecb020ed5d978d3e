"""Which of a table's columns hold the time, angles, speeds and torques, and in which units."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sim2arm.errors import InputError, unknown_name
from sim2arm.experiment.hardware import HardwareSettings
from sim2arm.identification.logs.units import UNITS, factor_to_si, plain_unit, without_units

ROLES = ("time", "pos1", "pos2", "vel1", "vel2", "tau1", "tau2")
TIME = 0  # the roles' columns in a table
POSITIONS = slice(1, 3)
VELOCITIES = slice(3, 5)
TORQUES = slice(5, 7)
# The usual names, best first. A torque that was measured has no delay left to find.
_NAMES = {
    "time": "time t timestamp stamp elapsed elapsedtime",
    "pos": "pos position q angle theta posmeas posmeasured positionmeasured",
    "vel": "vel velocity dq qd qdot speed omega velmeas velmeasured velocitymeasured",
    "tau": "tau torque u taumeas taumeasured torquemeasured effort taucon taucmd torquecommand",
}
_LONGEST_NAME = 200
_MEASURED = re.compile("meas|effort|current", re.IGNORECASE)


@dataclass(frozen=True)
class LogFormat:
    """What a log's header does not say: column names and factors to SI by role, and bag topics."""

    columns: dict[str, str] = field(default_factory=dict)
    factors: dict[str, float] = field(default_factory=dict)
    topics: tuple[str, ...] = ()
    wiring: HardwareSettings | None = None  # what logs that state no offset were made with
    from_driver: bool = False  # their angles are the driver's, and `wiring` is yet to be applied
    flipped: frozenset[str] = frozenset()  # roles whose sign is turned, whatever their unit

    def factor(self, source: str, role: str, stated: Iterable[str]) -> float:
        """The factor to SI for the column `source`, which has `stated` these units."""
        size = self.factors.get(role) or factor_to_si(source, role, stated)
        return -size if role in self.flipped else size


def parse_format(
    columns: Iterable[str] = (), units: Iterable[str] = (), topics: Iterable[str] = ()
) -> LogFormat:
    """Read the values of `--column ROLE=NAME`, `--unit ROLE=UNIT` and `--topic`."""
    names = dict(_assignment("--column", text, ROLES) for text in columns)
    factors: dict[str, float] = {}
    flipped: set[str] = set()
    for text in units:
        target, unit = _assignment("--unit", text, (*ROLES, "pos", "vel", "tau"))
        known = UNITS[target.rstrip("12")]
        try:
            factor = known.get(plain_unit(unit)) or float(unit)
        except ValueError:
            factor = 0.0
        if not factor or not math.isfinite(factor):
            raise InputError(f"--unit {text}: give one of {', '.join(known)}, or a factor to SI")
        roles = [role for role in ROLES if role.startswith(target)]
        if factor == -1:  # how a reversed joint is advised, so it says nothing of the unit
            flipped.update(roles)
        else:
            factors |= dict.fromkeys(roles, factor)
    return LogFormat(names, factors, tuple(topics), flipped=frozenset(flipped))


@dataclass(frozen=True)
class Column:
    """A table's column, and the factor that turns its values into SI."""

    index: int
    name: str
    factor: float = 1.0

    @property
    def is_measured(self) -> bool:
        """Whether its name says that a torque was measured, not commanded."""
        return bool(_MEASURED.search(self.name))


def find_columns(
    header: Sequence[str], joint_names: Sequence[str], form: LogFormat
) -> dict[str, list[Column]]:
    """The best candidates for each role that has any, as yet without their units."""
    names = [name.strip().lstrip("#% ") for name in header]
    parts = [_split(name, joint_names) for name in names]
    from_zero = any(number == "0" and word in _NAMES["pos"].split() for word, number in parts)
    found = {}
    for role in ROLES:
        kind = role.rstrip("12")
        if role in form.columns:
            wanted = form.columns[role].casefold()
            indices = [k for k, name in enumerate(names) if name.casefold() == wanted]
        else:
            joint = role[len(kind) :]
            numbers = (f"named{joint}", str(int(joint) - from_zero)) if joint else ("",)
            by_name = (
                [k for k, part in enumerate(parts) if part[0] == word and part[1] in numbers]
                for word in _NAMES[kind].split()
            )
            indices = next(filter(None, by_name), [])
        if indices:
            found[role] = [Column(k, names[k]) for k in indices]
    return found


def _assignment(option: str, text: str, roles: Sequence[str]) -> tuple[str, str]:
    role, _, value = (part.strip() for part in text.partition("="))
    if not value:
        raise InputError(f"{option} {text}: write it as ROLE=VALUE; the roles: {', '.join(roles)}")
    if role.lower() not in roles:
        raise InputError(f"{option} {text}: {unknown_name('role', role, roles)}")
    return role.lower(), value


def _split(name: str, joint_names: Sequence[str]) -> tuple[str, str]:
    """A name such as `Elbow position [deg]` or `vel_2_rpm`, as its word and its joint."""
    text = without_units(name[-_LONGEST_NAME:], joint_names)
    joint = ""
    for number, joint_name in sorted(enumerate(joint_names, 1), key=lambda pair: -len(pair[1])):
        text, count = re.subn(rf"(?<![a-z]){re.escape(joint_name.lower())}(?![a-z\d])", "", text)
        joint = f"named{number}" if count else joint
    text = re.sub(r"^/.*joint_states|joint|(?<![a-z])j(?=\d)", "", text)
    return re.sub("[^a-z]", "", text), joint or re.sub(r"\D", "", text)
