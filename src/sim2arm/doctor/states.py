"""Checks of one stream of joint states: that it arrives, its names, its rate and its stamps."""

import math
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from sim2arm.doctor.finding import Finding
from sim2arm.doctor.survey import Sample, Survey

JOINT_STATE = "sensor_msgs/msg/JointState"
_RATE_ROOM = 0.9
_PACE_ROOM = 2.0  # times real time
_GAP = 2.5  # periods, which is the guard's default timeout
_SKEW = 1.0  # s


class Stream(NamedTuple):
    """A topic, and what its reader needs of it."""

    topic: str
    joints: list[str]
    rate: float  # Hz
    for_driver: bool = False  # the driver needs stamps, and the policy node can do without
    real_time: bool = True


def check_states(survey: Survey, stream: Stream) -> Iterator[Finding]:
    """Stops at the first fault that hides the others."""
    topic = stream.topic
    heard = survey.samples[stream.topic]
    if not heard:
        yield _silence(survey, stream)
        return
    samples = [each for each in heard if each.position.keys() >= set(stream.joints)]
    if not samples:
        names = sorted({name for each in heard for name in each.position})
        fix = "publish both of those joints in one message, under these names"
        if stream.for_driver:
            fix = "set hardware.names to the two joints' names there, the base's joint first"
        message = f"{topic} has the joints {names!r:.200}, and not {stream.joints}"
        yield Finding("problem", "names", message, fix)
        return
    if has_several_senders(samples):
        message = f"more than one node sends these joints on {topic}: {survey.senders(topic)}"
        yield Finding(
            "problem", "state", message, "stop all but one, such as joint_state_publisher"
        )
        return
    if not _finite(samples, "position", stream.joints):
        message = f"positions on {topic} are missing or NaN, so no torque is computed"
        yield Finding("problem", "state", message, "give each joint a position, in rad")
    else:
        yield Finding("ok", "state", f"{' and '.join(stream.joints)} arrive on {topic}")
    if not _finite(samples, "velocity", stream.joints):
        message = f"{topic} has no velocities, so they are estimated, which adds delay"
        yield Finding("note", "state", message, "publish them if the motors measure them")
    if not stream.real_time:
        return
    if len(samples) < 2:
        message = f"one state came on {topic}, and the policy needs {stream.rate:g} a second"
        yield Finding("problem", "rate", message, "publish at that rate or faster")
        return
    yield from _check_stamps(samples, stream)
    yield from _check_rate(samples, stream)


def has_several_senders(samples: list[Sample]) -> bool:
    """By the senders' counts, because ROS still lists a killed node for a while."""
    counts = [each.sequence for each in samples if each.sequence is not None]
    return sum(later <= earlier for earlier, later in pairwise(counts)) > 1  # one is a restart


def _silence(survey: Survey, stream: Stream) -> Finding:
    topic = stream.topic
    publishers = survey.publishers[stream.topic]
    if kinds := {each.kind for each in publishers} - {JOINT_STATE}:
        message = f"{survey.senders(topic)} publishes {topic} as {', '.join(sorted(kinds))}"
        return Finding("problem", "state", message, f"publish {JOINT_STATE}")
    if publishers:
        fix = "check that it is running, and that its motors have power"
        if survey.name("hardware") in survey.senders(topic):
            fix = "check the motors' power and cable; the reply to `sim2arm send enable` says more"
        message = f"no state arrives on {topic}, though {survey.senders(topic)} offers it"
        return Finding("problem", "state", message, fix)
    others = " or ".join(
        name
        for name, senders in survey.publishers.items()
        if name.endswith("states") and any(each.kind == JOINT_STATE for each in senders)
    )
    if stream.for_driver:
        fix = "spawn joint_state_broadcaster; for another computer's, pass --network"
        fix = f"set hardware.ros2_control.states to {others}" if others else fix
    else:
        fix = "start the arm's node: `sim2arm up sim`, `hil` or `hardware`"
        fix += f". There are states on {others}, which it could be remapped to" if others else ""
    return Finding("problem", "state", f"no state: nothing publishes {topic}", fix)


def _finite(samples: list[Sample], field: str, joints: list[str]) -> bool:
    return all(math.isfinite(getattr(each, field)[name]) for each in samples for name in joints)


def _check_stamps(samples: list[Sample], stream: Stream) -> Iterator[Finding]:
    steps = [later.stamp - earlier.stamp for earlier, later in pairwise(samples)]
    stamps = f"the stamps on {stream.topic}"
    last = samples[-1]
    fix = "stamp each state with the time of its reading; a node with use_sim_time needs a /clock"
    pace = median(steps) / _interval(samples)
    if not any(each.stamp for each in samples):
        yield Finding("problem" if stream.for_driver else "note", "clock", f"{stamps} are 0", fix)
    elif sum(step < 0 for step in steps) > 1:
        yield Finding("problem", "clock", f"{stamps} go backward", fix)
    elif not pace:
        yield Finding("problem", "clock", f"{stamps} are frozen", fix)
    elif not 1 / _PACE_ROOM < pace < _PACE_ROOM:
        message = f"{stamps} run at {pace:.2g} times real time"
        fix = "unless a simulator sends them, check their unit"
        yield Finding("problem" if stream.for_driver else "note", "clock", message, fix)
    elif abs(last.stamp - last.sent) > _SKEW:
        message = f"{stamps} are {last.stamp - last.sent:+.3g} s from the system's clock"
        yield Finding("note", "clock", message + ", which sim2arm allows for")
    else:
        yield Finding("ok", "clock", f"{stamps} keep time")


def _check_rate(samples: list[Sample], stream: Stream) -> Iterator[Finding]:
    rate = 1 / _interval(samples)
    message = f"{stream.topic} has {rate:.3g} Hz, and the policy needs {stream.rate:g}"
    gap = max(later.sent - earlier.sent for earlier, later in pairwise(samples))
    if rate < _RATE_ROOM * stream.rate:
        fix = "raise the sender's rate (ros2_control's update_rate), or train at a lower task.rate"
        yield Finding("problem", "rate", message, fix)
    elif gap > _GAP / stream.rate:
        message += f", but with a gap of {1000 * gap:.0f} ms, which would stop a real arm"
        yield Finding("note", "rate", message, "close other programs, and use a cable, not Wi-Fi")
    else:
        yield Finding("ok", "rate", message)


def _interval(samples: list[Sample]) -> float:
    """The usual time between messages. Over several at once, so that bursts even out."""
    span = max(1, min(10, len(samples) // 8))
    times = [
        later.sent - earlier.sent for earlier, later in zip(samples, samples[span:], strict=False)
    ]
    return max(median(times) / span, 1e-9)
