"""The end of a run: brake until the arm rests, and switch the motors off."""

from collections.abc import Callable
from enum import Enum

from sim2arm.hardware.safety.brake import Brake

_PARK_TIME = 13.0  # s; a launcher waits for 15
_BLIND_TIME = 1.0  # s without a state, after which rest will not be seen
_CONFIRM_TIME = 0.5  # s for the motors to confirm that they are off


class Parked(str, Enum):
    """What was seen of the arm at the end, in words."""

    OFF = "the arm is at rest, with no torque"
    UNCONFIRMED = "the arm is at rest, but its motors did not confirm that they are off"
    MOVING = "the arm has not come to rest, and its motors are still on"
    UNSEEN = "the motors do not answer, so they may still hold their last torque: cut their power"


def park(brake: Brake, tick: Callable[[], object] | None = None) -> Parked:
    """`tick` replaces the plain loop's body.

    If the arm cannot be seen to rest, the motors stay on with the blind stop as their last command.
    """
    state_filter = brake.state_filter
    driver = brake.state_filter.driver
    began = driver.now()
    seen = began
    while True:
        if tick:
            tick()
        else:
            state_filter.receive()
            brake.apply()
        now = driver.now()
        if state_filter.usable(now):
            seen = now
        if brake.at_rest or now > min(began + _PARK_TIME, seen + _BLIND_TIME):
            break
        driver.sleep(state_filter.limits.tick)
    state_filter.send_blind_stop()
    if not brake.at_rest:
        return Parked.MOVING if state_filter.answers(now) else Parked.UNSEEN
    driver.disable()
    while not driver.confirmed() and driver.now() < now + _CONFIRM_TIME:
        driver.sleep(state_filter.limits.tick)
        state_filter.receive()
        driver.poll()
    return Parked.OFF if driver.confirmed() else Parked.UNCONFIRMED
