"""Checks of a running graph, from a survey of it."""

from collections.abc import Iterator

from sim2arm.doctor.finding import Finding, Level
from sim2arm.doctor.states import Stream, check_states, has_several_senders
from sim2arm.doctor.survey import Expectation, Survey

_NODES = ("simulator", "hardware", "policy")
_CLOCK = "/clock"
_LEVELS: dict[int, Level] = {0: "ok", 1: "note"}


def is_empty(survey: Survey) -> bool:
    """Whether the namespace has neither one of our nodes nor joint states."""
    present = any(survey.name(node) in survey.nodes for node in _NODES)
    return not (present or survey.publishers[survey.name("joint_states")])


def driver_of(survey: Survey, given: Expectation | None) -> Expectation | None:
    """What the ros2_control driver needs, if that is the hardware node's or the `given` one."""
    expected = survey.expects("hardware") or given
    return expected if expected and expected.driver_states else None


def check_graph(
    survey: Survey, given: Expectation | None = None, required: bool = False
) -> Iterator[Finding]:
    """`given` stands in for nodes that do not run. With `required`, finding none is a problem."""
    driver = driver_of(survey, given)
    if driver:
        yield from _check_driver(survey, driver)
    if is_empty(survey):
        yield _nothing_runs(survey, required and not driver)
    else:
        yield from _check_nodes(survey)
        yield from _check_loop(survey, given)
    if driver or not is_empty(survey):
        yield from _check_qos(survey, driver)
        yield from _check_clock(survey)


def _nothing_runs(survey: Survey, required: bool) -> Finding:
    places = {name.rpartition("/")[0] or "/" for name, s in survey.statuses.items() if s.expects}
    fix = "start `sim2arm up`. If it runs, give this terminal the same ROS_DOMAIN_ID"
    if places:
        fix = f"pass --namespace {' or '.join(sorted(places))}, where one runs"
    message = f"no sim2arm node runs in {survey.namespace}"
    return Finding("problem" if required else "note", "nodes", message, fix)


def _check_nodes(survey: Survey) -> Iterator[Finding]:
    if survey.name("policy") not in survey.nodes:
        fix = "start `sim2arm up` or the launch file again; its output says why the node ended"
        yield Finding("problem", "nodes", f"no policy node runs in {survey.namespace}", fix)
    for name in map(survey.name, _NODES):
        status = survey.statuses.get(name)
        if status is None and name in survey.nodes:
            message = f"{name} is silent: it is starting, frozen, or was killed a moment ago"
            yield Finding("problem", "nodes", message, "if this lasts, start it again")
        elif status is None:
            continue
        elif status.values.get("mode") == "fault":
            fix = (
                "remove that cause; `sim2arm send enable` then clears the fault, and allows torque"
            )
            yield Finding("problem", "nodes", f"{name} has a fault: {status.message}", fix)
        elif status.values.get("mode") == "disabled":
            fix = "`sim2arm send enable` checks the arm, and allows torque"
            yield Finding("note", "nodes", f"{name}: {status.message}", fix)
        else:
            yield Finding(
                _LEVELS.get(status.level, "problem"), "nodes", f"{name}: {status.message}"
            )


def _check_loop(survey: Survey, given: Expectation | None) -> Iterator[Finding]:
    """States go to the policy node, and torques come back."""
    states = survey.name("joint_states")
    commands = survey.name("torque_command")
    arm = survey.expects("hardware") or survey.expects("simulator")
    expected = survey.expects("policy") or arm or given
    simulator = survey.statuses.get(survey.name("simulator"))
    lockstep = bool(simulator and "lockstep" in simulator.message)
    if expected is None or (lockstep and not survey.samples[states]):  # between episodes
        return
    if arm and arm.rate != expected.rate:
        message = f"the arm's node is set for {arm.rate:g} Hz, and the policy for {expected.rate:g}"
        yield Finding("problem", "rate", message, "give both nodes the same policy and experiment")
    stream = Stream(states, expected.joints, expected.rate, real_time=not lockstep)
    findings = list(check_states(survey, stream))
    yield from findings
    unusable = any(each.is_problem and each.subject != "rate" for each in findings)
    if unusable or not survey.expects("policy"):
        return
    if not survey.samples[commands]:
        fix = "see the policy node's output, and that its topics are not remapped"
        yield Finding("problem", "torque", f"the states get no answer on {commands}", fix)
    elif has_several_senders(survey.samples[commands]):
        message = f"more than one node sends {commands}: {survey.senders(commands)}"
        yield Finding("problem", "torque", message, "stop all but one policy node")
    else:
        yield Finding("ok", "torque", f"the policy answers on {commands}")


def _check_driver(survey: Survey, driver: Expectation) -> Iterator[Finding]:
    stream = Stream(driver.driver_states, driver.driver_joints, driver.rate, for_driver=True)
    yield from check_states(survey, stream)
    if not survey.subscribers[driver.driver_commands]:
        fix = "spawn the forward command controller, or set hardware.ros2_control.commands"
        message = f"no controller listens on {driver.driver_commands}"
        yield Finding("problem", "torque", message, fix)


def _check_qos(survey: Survey, driver: Expectation | None) -> Iterator[Finding]:
    shared = (_CLOCK, driver.driver_states, driver.driver_commands) if driver else (_CLOCK,)
    for topic, publisher, subscriber, reason in survey.mismatches:
        if topic.startswith(survey.name("")) or topic in shared:
            message = f"{subscriber} cannot hear {publisher} on {topic}: {reason}"
            fix = (
                "subscribe as best-effort and volatile, with no deadline: that hears any publisher"
            )
            yield Finding("problem", "QoS", message, fix)


def _check_clock(survey: Survey) -> Iterator[Finding]:
    """A node subscribes to /clock when it has `use_sim_time`."""
    involved = {
        each.node
        for topic, publishers in survey.publishers.items()
        for each in publishers
        if survey.samples[topic] or topic.startswith(survey.name(""))
    }
    waiting = sorted(involved & {each.node for each in survey.subscribers[_CLOCK]})
    if waiting and len(survey.clock) < 2:
        cause = "stands still" if survey.publishers[_CLOCK] else "has no publisher"
        message = f"{' and '.join(waiting)} has use_sim_time, and {_CLOCK} {cause}"
        yield Finding(
            "problem", "clock", message, "set use_sim_time to false, or run the simulator"
        )
