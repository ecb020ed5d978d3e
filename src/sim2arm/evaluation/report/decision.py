"""What decides, in the words that the page and the terminal share, from report.json's contents."""

import math
from typing import Any, NamedTuple

import numpy as np

_AT_AN_END = 0.25  # of the searched range: a value this near to an end is worth a word
# The low and the high end of each parameter's range. The rest are "low ..." and "high ...".
_ENDS = {
    "mass": ("low link mass", "high link mass"),
    "length": ("short links", "long links"),
    "payload": ("light payload", "heavy payload"),
    "motor_gain": ("weak torque", "strong torque"),
    "delay": ("short delay", "long delay"),
    "sensor_delay": ("short sensor delay", "long sensor delay"),
    "camera_delay": ("short camera delay", "long camera delay"),
}


class Part(NamedTuple):
    """One of the three conditions of a GO."""

    title: str
    passed: bool
    finding: str


def verdict_parts(report: dict[str, Any]) -> list[Part]:
    """The two distributions, the worst arm, and the limits."""
    training = report["distributions"]["training"]
    test = report["distributions"]["test"]
    arm = report["worst_arm"]
    limits = report["limits"]
    return [
        Part(
            "Training and test",
            training["passed"] and test["passed"],
            f"{_count(training)} training and {_count(test)} test episodes succeed",
        ),
        Part("The worst arm", arm["passed"], f"{_count(arm)} episodes succeed"),
        Part(
            "Limits and guard",
            limits["passed"],
            f"of {limits['episodes']:,} episodes, {limits['limit_reached']:,} reach a limit and "
            f"{limits['guard_trips']:,} trip the guard",
        ),
    ]


def worst_arm_words(report: dict[str, Any]) -> str:
    """Where the worst arm lies in the searched ranges, such as `low link mass, long delay`."""
    whole: list[str] = []
    by_joint: dict[str, list[str]] = {joint["name"]: [] for joint in report["limits"]["joints"]}
    for name, (low, high) in report["admitted"]["searched"].items():
        values = np.broadcast_arrays(report["worst_arm"]["parameters"][name], low, high)
        traits = [_trait(name, *row) for row in np.reshape(values, (3, -1)).T]
        groups = [whole] if len(set(traits)) == 1 else list(by_joint.values())
        for group, trait in zip(groups, traits, strict=False):
            if trait:
                group.append(trait)
    clauses = [", ".join(whole)] if whole else []
    clauses += [f"at {joint!r} {', '.join(group)}" for joint, group in by_joint.items() if group]
    return "; ".join(clauses) or "no parameter at an end of its range"


def nearest_limits(report: dict[str, Any]) -> list[str]:
    """The joint that came nearest to its speed limit, and the one nearest to a stop, if any."""
    joints = report["limits"]["joints"]
    nearest = []
    if limited := [joint for joint in joints if joint["speed_limit"]]:
        joint = max(limited, key=lambda each: each["peak_speed"] / each["speed_limit"])
        nearest.append(
            f"{joint['name']!r} peaks at {joint['peak_speed']:.3g} of its "
            f"{joint['speed_limit']:g} rad/s"
        )
    if stopped := [joint for joint in joints if joint["room_to_stop"] is not None]:
        joint = min(stopped, key=lambda each: each["room_to_stop"])
        room = joint["room_to_stop"]
        how_near = f"comes within {room:.2g} rad of" if room > 0 else "reaches"
        nearest.append(f"{joint['name']!r} {how_near} its stop at {nearer_stop(joint):.3g} rad")
    return nearest


def nearer_stop(joint: dict[str, Any]) -> float:
    """The position limit in rad that one of `limits.joints` came nearer to. It must have one."""
    lowest, highest = joint["position_range"]
    lower, upper = joint["position_limits"]
    below = math.inf if lower is None else lowest - lower
    above = math.inf if upper is None else upper - highest
    return float(lower if below < above else upper)


def _count(row: dict[str, Any]) -> str:
    return f"{row['successes']:,} of {row['episodes']:,}"


def _trait(name: str, value: float, low: float, high: float) -> str:
    """Empty for a value that is fixed, or well inside its range."""
    if low == high:
        return ""
    label = name.replace("_", " ")
    level = (value - low) / (high - low)
    if _AT_AN_END < level < 1 - _AT_AN_END:
        return ""
    if value == 0:
        return f"no {label}"
    if low < 0:
        return f"{'negative' if value < 0 else 'positive'} {label}"
    return _ENDS.get(name, (f"low {label}", f"high {label}"))[int(level > 0.5)]
