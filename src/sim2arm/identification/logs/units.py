"""The units of a log's columns. One that a header states is converted or refused."""

import math
import re
from collections.abc import Iterable

from sim2arm.errors import InputError

_ANGLES = {
    **dict.fromkeys(("rad", "radian", "radians"), 1.0),
    **dict.fromkeys(("deg", "degree", "degrees", "°", "º"), math.pi / 180),
    **dict.fromkeys(("rev", "turns"), math.tau),
    "mrad": 1e-3,
}
UNITS = {
    "time": {
        **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
        **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
        **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
        **dict.fromkeys(("ns", "nsec", "nanoseconds"), 1e-9),
    },
    "pos": _ANGLES,
    "vel": {f"{name}/s": size for name, size in _ANGLES.items()}
    | dict.fromkeys(("rpm", "rev/min"), math.pi / 30)
    | {"dps": math.pi / 180},
    "tau": {"nm": 1.0, "mnm": 1e-3, "nmm": 1e-3, "ncm": 1e-2, "knm": 1e3},
}
"""Each kind of column's factors to SI, by the unit as `plain_unit` spells it."""
_EXAMPLES = {"time": "s or ms", "pos": "rad or deg", "vel": "rad/s or rpm", "tau": "Nm or mNm"}
# Endings that are plainly a unit, although only the user knows their size.
_UNSCALED = ("count", "counts", "cnt", "tick", "ticks", "steps", "lsb", "raw")
_SHARES = ("%", "pct", "percent", "permille")
_FOREIGN = {
    "time": (*_UNSCALED, "min", "minutes", "h", "hours"),
    "pos": (*_UNSCALED, *_SHARES, "mm", "pulses"),
    "vel": (*_UNSCALED, *_SHARES, *_ANGLES, *(f"{name}/s" for name in _UNSCALED), "erpm", "rps"),
    "tau": (
        *(*_UNSCALED, *_SHARES),
        *("a", "ma", "amp", "amps", "ampere", "v", "mv", "volt", "volts", "pwm", "duty"),
        *("kgcm", "kgfcm", "gcm", "ozin", "lbin", "inlb", "lbft", "ftlb"),
    ),
}
_BRACKETS = re.compile(r"[(\[{]([^()\[\]{}]*)[)\]}]")
_INDEX = re.compile(r"\s*(j|joint)?[\s_]*\d\s*")
_QUALIFIER = re.compile(r"meas(ured)?|cmd|command(ed)?|actual|filtered|utc")


def _ending(units: Iterable[str]) -> re.Pattern[str]:
    """A unit as a name's last word, which a joint's number may follow: `q1_deg`, `angleDeg1`."""
    spelt = "|".join(re.escape(unit).replace("/", "(?:[_/]|_per_)") for unit in units)
    start = r"(?:(?<=[^A-Za-z])|(?<=[a-z]{2})(?=[A-Z])|(?=[°%]))"
    return re.compile(rf"{start}((?i:{spelt}))[_ ]?\d?$")


_ENDINGS = {kind: _ending([*UNITS[kind], *_FOREIGN[kind]]) for kind in UNITS}
_KNOWN_ENDING = re.compile(
    "[_ /]({})$".format("|".join(u.replace("/", "[_/]") for each in UNITS.values() for u in each))
)


def plain_unit(text: str) -> str:
    """`N·m`, `[deg / sec]` or `rad_per_s` as `nm`, `deg/s` or `rad/s`."""
    spelt = re.sub(r"[\s.*·⋅()\[\]-]", "", text.casefold())
    return re.sub("_per_|_", "/", spelt).replace("/sec", "/s")


def without_units(name: str, joint_names: Iterable[str]) -> str:
    """A column's name, case-folded, less its brackets and a known unit at its end."""
    text = _BRACKETS.sub(lambda found: found[0] * _names_joint(found[1], joint_names), name)
    return _KNOWN_ENDING.sub("", text.casefold().strip())


def stated_units(name: str, kind: str, joint_names: Iterable[str] = ()) -> list[str]:
    """What the `name` of a column or a topic of this `kind` says of its unit."""
    units = [
        text
        for text in _BRACKETS.findall(name)
        if not (_names_joint(text, joint_names) or _QUALIFIER.fullmatch(text.casefold()))
    ]
    if units:
        return units
    for joint_name in sorted(joint_names, key=len, reverse=True):
        name = re.sub(rf"(?<![a-z]){re.escape(joint_name)}(?![a-z])", "_", name, flags=re.I)
    if ending := _ENDINGS[kind].search(_BRACKETS.sub("", name).strip(" _/")):
        return [ending[1]]
    is_current = re.search("current|(?<![a-z])iq(?![a-z])", name, re.I)
    if kind == "tau" and is_current and not re.search("torque|tau|effort", name, re.I):
        return ["A"]
    return []


def factor_to_si(source: str, role: str, stated: Iterable[str]) -> float:
    """The factor for the column `source`, from the units that it states."""
    kind = role.rstrip("12")
    sizes = {unit: UNITS[kind].get(plain_unit(unit)) for unit in stated if unit.strip()}
    distinct = set(sizes.values()) or {1.0}
    size = distinct.pop() if len(distinct) == 1 else None
    if size:
        return size
    units = " and ".join(f"{unit!r:.40}" for unit in sizes)
    constant = ", such as the N m at the joint for one ampere" if kind == "tau" else ""
    raise InputError(
        f"{source} is in {units}, which cannot be converted: pass --unit {role}=FACTOR with the "
        f"factor to SI{constant}; or its unit, such as {_EXAMPLES[kind]}"
    )


def _names_joint(text: str, joint_names: Iterable[str]) -> bool:
    folded = text.casefold()
    return bool(_INDEX.fullmatch(folded)) or folded in map(str.casefold, joint_names)
