"""A stop from this computer that needs no middleware, and so no discovery and no ROS settings.

It goes to the socket with which the arm's node claims its namespace, and to each `preflight` and
`record` in that namespace, which run no node.
"""

import socket
from collections.abc import Iterator
from contextlib import suppress
from enum import Flag, auto

from sim2arm.errors import InputError, RunError
from sim2arm.ros.runtime.isolation import arm_address

PRESS = b"stop"
CLEAR = b"clear"
RELAYED = b"relayed"  # a press on the topic, which `false` there clears
PRESSED = "the stop input was pressed"
_DONE = b"done"
_CONFIRM_TIMEOUT = 3.0  # s for the confirmation
_SESSIONS = 8  # in one namespace: one for each arm that may be wired to this computer


class Reached(Flag):
    """Who on this computer has confirmed a word."""

    NOBODY = 0
    NODE = auto()
    SESSION = auto()  # a `preflight` or a `record`


def send_stop(namespace: str, word: bytes, sent: int = 0) -> Reached:
    """Send PRESS, RELAYED or CLEAR to the arms on this computer.

    `sent` is the source timestamp, in ns, of the message that is RELAYED.
    """
    sessions = _session_addresses(namespace) if word == PRESS else []
    reached = Reached.NOBODY
    listeners = 0
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.bind("")  # an address for the confirmations
        # To all before any wait, so that a frozen process delays no other's stop.
        for address in (arm_address(namespace), *sessions):
            with suppress(ConnectionRefusedError):
                with suppress(BlockingIOError):  # its queue is full, so it will not confirm
                    sender.sendto(b"%b %d" % (word, sent), socket.MSG_DONTWAIT, address)
                reached |= Reached.SESSION if address in sessions else Reached.NODE
                listeners += 1
        sender.settimeout(_CONFIRM_TIMEOUT)
        try:
            for _ in range(listeners):
                sender.recv(len(_DONE))
        except TimeoutError as error:
            raise RunError(
                f"the program that drives the arm has not confirmed this within "
                f"{_CONFIRM_TIMEOUT:g} s: it is starting, parking or frozen"
            ) from error
    return reached


def session_socket(namespace: str) -> socket.socket:
    """Where a command without a node hears each PRESS. A simulator may share its namespace."""
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    for address in _session_addresses(namespace):
        with suppress(OSError):
            listener.bind(address)
            return listener
    listener.close()
    raise InputError(
        f"{_SESSIONS} commands already drive arms in {namespace}: give another --namespace"
    )


def take_stops(claim: socket.socket) -> Iterator[tuple[bytes, int]]:
    """Each waiting `word` and `sent` of `send_stop`, confirmed once the caller has acted on it."""
    with suppress(BlockingIOError):
        while True:
            datagram, sender = claim.recvfrom(64, socket.MSG_DONTWAIT)
            word, _, sent = datagram.partition(b" ")
            if word in (PRESS, RELAYED, CLEAR):
                yield word, int(sent) if sent.isdigit() else 0
                with suppress(OSError):  # the sender has not waited
                    claim.sendto(_DONE, socket.MSG_DONTWAIT, sender or "")


def _session_addresses(namespace: str) -> list[str]:
    return [f"{arm_address(namespace)}-{slot}" for slot in range(_SESSIONS)]
