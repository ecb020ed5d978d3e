"""The stop input of the hardware node and the simulator node."""

import socket
from collections import deque
from collections.abc import Callable

from std_msgs.msg import Bool

from sim2arm.ros.interface.messages import EVENTS, LATCHED, SUBSCRIBE, Taken
from sim2arm.ros.launch.graph import NETWORK_VARIABLE, Process
from sim2arm.ros.launch.programs import start_child, stop_child
from sim2arm.ros.launch.supervisor import command
from sim2arm.ros.runtime.isolation import is_hidden_from_terminals
from sim2arm.ros.runtime.node import BaseNode
from sim2arm.ros.safety.stop_socket import PRESS, PRESSED, RELAYED, take_stops

STOP = "stop"
_POLL_INTERVAL = 0.25  # s between checks for a latched sender, and of the relay
_MAX_HEARD = 256  # send times kept to drop duplicates. A copy that comes later counts again
_RELAY_GONE = "the relay for `stop` from other terminals has ended"


class StopTopic:
    """Calls `take(pressed, sent)` for each message on `stop`, whatever its sender's QoS.

    `sent` is in ns of the sender's clock. A message may come once through each subscription.
    """

    def __init__(self, node: BaseNode, take: Callable[[bool, int], None]) -> None:
        self._node = node
        self._take = take
        self._hears_latched = False
        # One subscription never loses a reliable sender's stop; the other hears every sender.
        for qos in (EVENTS, SUBSCRIBE):
            node.listen(Bool, STOP, self._on_messages, qos)
        node.every(_POLL_INTERVAL, self._look_for_latched)

    def _on_messages(self, taken: Taken) -> None:
        for message, sent in taken:
            self._take(message.data, sent)

    def _look_for_latched(self) -> None:
        """A stop may have been latched before this node began. Only such a sender gets such a
        subscription, because any other would warn that its stop goes unheard."""
        if self._hears_latched:
            return
        senders = self._node.get_publishers_info_by_topic(self._node.resolve_topic_name(STOP))
        if any(sender.qos_profile.durability == LATCHED.durability for sender in senders):
            self._hears_latched = True
            self._node.listen(Bool, STOP, self._on_messages, LATCHED)


class StopInput:
    """Calls `trip(cause)` for each press, on the topic or the socket `claim`. Call `poll` often.

    With `relayed`, a node that ordinary terminals cannot see starts a relay that they can.
    """

    def __init__(
        self, node: BaseNode, claim: socket.socket, trip: Callable[[str], None], relayed: bool
    ) -> None:
        self._topic = node.resolve_topic_name(STOP)
        self._claim = claim
        self._trip = trip
        self._heard: deque[int] = deque(maxlen=_MAX_HEARD)  # when each was sent
        self._pressed_at: int | None = None  # when the topic's latest standing press was sent
        self._on_socket = False
        self._relay = None
        StopTopic(node, self._take_topic)
        if relayed and is_hidden_from_terminals():
            relay = command(Process("stop_relay"), node.get_namespace())
            visible = {NETWORK_VARIABLE: "1", "ROS_LOCALHOST_ONLY": "0"}
            self._relay = start_child([*relay, "-r", f"{STOP}:={self._topic}"], visible)
            node.every(_POLL_INTERVAL, self._check_relay)

    @property
    def objection(self) -> str | None:
        """Why the arm may not be enabled now."""
        self.poll()
        if self._on_socket:
            return "the stop input is pressed: run `sim2arm send stop --clear`"
        if self._pressed_at is not None:
            return (
                f"the stop input is pressed: publish false on {self._topic}, or "
                f"`sim2arm send stop --clear`"
            )
        return _RELAY_GONE if self._is_relay_gone() else None

    def poll(self) -> None:
        """Act on what waits at the socket."""
        for word, sent in take_stops(self._claim):
            if word == RELAYED:
                self._take_topic(True, sent)
            elif word == PRESS:
                self._on_socket = True
                self._trip(PRESSED)
            else:
                self._on_socket = False
                self._pressed_at = None

    def close(self) -> None:
        """End the relay."""
        if self._relay:
            stop_child(self._relay)

    def _take_topic(self, pressed: bool, sent: int) -> None:
        """The subscriptions and the relay each deliver a message, in any order among themselves.

        So it counts once, and `false` clears only the topic's presses that were sent before it.
        """
        if sent in self._heard:
            return
        self._heard.append(sent)
        if pressed:
            self._pressed_at = max(sent, self._pressed_at or 0)
            self._trip(PRESSED)
        elif self._pressed_at is not None and sent > self._pressed_at:
            self._pressed_at = None

    def _is_relay_gone(self) -> bool:
        return self._relay is not None and self._relay.poll() is not None

    def _check_relay(self) -> None:
        if self._is_relay_gone():
            self._trip(_RELAY_GONE)
