"""Request and reply with one CubeMars motor: what to send, and which request a reply answers.

A reply names no request, so they are matched by counting. And nothing that was sent can be taken
back: on a broken bus it waits in a queue, which drops the newest frames once it is full.
"""

import math
from collections import deque

from sim2arm.hardware.drivers.cubemars.protocol import ENABLE, Codec, Command

# Unanswered frames, after which only stops are sent. Both motors' frames and then their stops fit
# into SocketCAN's queue of 10, so a link that returns never leaves an old torque on.
_WINDOW = 4
_BACKLOG = 2  # replies that are still missing after one has come: more than one lost frame
_GAP = 0.008  # s after a reply, within which the next one of a backlog comes
_SWITCH_TIMEOUT = 0.03  # s for the replies to a switch: a USB serial chip can hold them for 16 ms
# Times that a switch must be answered: a late reply to an earlier frame can pass for one answer.
_SWITCH_REPEATS = 2
_MAX_UNANSWERED = 1024  # requests whose times are kept, which bounds the memory on a dead bus


class Requests:
    """Times are in s on the driver's clock."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._unanswered: deque[float] = deque(maxlen=_MAX_UNANSWERED)  # when each was sent
        self._answered = False  # since the last frame was sent
        self._given_up = 0  # frames taken as lost since the last reply, which may yet be waiting
        self._pause_until = -math.inf  # nothing but a new stop is sent while replies are counted
        self._last_frame = b""
        self.last_switch = b""
        self._switches_left = 0
        self._switching = False  # a switch is among the unanswered frames

    @property
    def confirmed(self) -> bool:
        """Whether the motor has answered the last `switch`."""
        return not self._switches_left

    @property
    def pending(self) -> bool:
        """Whether a frame is unanswered."""
        return bool(self._unanswered)

    def silence(self, now: float) -> float:
        """How long the motor has been asked in vain."""
        return now - self._unanswered[0] if self._unanswered and not self._answered else 0.0

    def switch(self, frame: bytes) -> None:
        """Send ENABLE or DISABLE with the next commands, until it is confirmed."""
        self.last_switch = frame
        self._switches_left = _SWITCH_REPEATS
        self._switching = False
        self._pause_until = -math.inf

    def frames(self, command: Command, now: float) -> list[bytes]:
        """What to send now for `command`. Pass every waiting reply to `answer` first."""
        frame = self._codec.pack_command(command)
        stop = self._codec.pack_command(Command(damping=command.damping))
        if self._unanswered and now < self._pause_until:
            is_new_stop = frame == stop and frame != self._last_frame
            return self._note([frame], now) if is_new_stop else []
        self._switching = False
        if self._answered:  # the rest were lost, or the bus broke just after that reply
            self._given_up = len(self._unanswered)
            self._unanswered.clear()
        # A motor may resume its last command when it is switched on, so a frame must follow.
        has_room = len(self._unanswered) + self._given_up + 3 <= _WINDOW
        if self._switches_left and (has_room or self.last_switch != ENABLE):
            self._switching = True
            self._pause_until = now + _SWITCH_TIMEOUT
            return self._note([stop, self.last_switch, frame if has_room else stop], now)
        if frame == stop or len(self._unanswered) + self._given_up < _WINDOW:
            return self._note([frame], now)
        return []

    def answer(self, now: float) -> float | None:
        """Count a reply, and return when its request was sent; None if there was no request.

        After a loss that is an earlier request, so the reply is taken to be older than it is.
        """
        if not self._unanswered:
            return None
        asked_at = self._unanswered.popleft()
        self._answered = True
        self._given_up = 0
        if not self._unanswered:
            self._switches_left -= self._switching
            self._switching = False
            self._pause_until = -math.inf
        elif len(self._unanswered) >= _BACKLOG or now < self._pause_until:
            # Late or lost? If more were sent now, late replies would pass for their answers.
            self._pause_until = now + _GAP
        return asked_at

    def _note(self, frames: list[bytes], now: float) -> list[bytes]:
        self._unanswered.extend([now] * len(frames))
        self._answered = False
        self._last_frame = frames[-1]
        return frames
