"""Keeping Fast DDS off shared memory, where another process can hold up every publisher.

When a peer starts or dies, that transport checks the peer's port while `publish` waits, for a third
of a second or a whole one: long enough to hold back a stop. Discovery on localhost switches it on
whatever a profile says. But if its segment cannot be created, Fast DDS carries on over UDP alone.
"""

import os
import re
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import rclpy

from sim2arm.ros.runtime.isolation import check_middleware, stay_on_this_computer

_LARGEST_FILE = 256 * 1024  # bytes; the segment has twice as many
_LOG_DELAY = 1.0  # s at most: Fast DDS logs from a thread
_LAST_COMPLAINT = b"Unable to Register SHM Transport"
_COMPLAINTS = re.compile(
    rb".*(Failed to create segment|RTPS_MSG_OUT.*Function \S*init|" + _LAST_COMPLAINT + rb").*\n"
)


def private_node(role: str) -> Any:
    """A bare node in a context of its own, which nothing spins and no signal ends."""
    stay_on_this_computer()
    check_middleware(rclpy.get_rmw_implementation_identifier())
    context = rclpy.Context()
    context.init(args=[])
    with without_shared_memory():
        return rclpy.create_node(
            f"sim2arm_{role}_{os.getpid()}",
            context=context,
            enable_rosout=False,
            start_parameter_services=False,
        )


@contextmanager
def without_shared_memory() -> Iterator[None]:
    """Create a context's first node inside this, and nothing else: no file may grow meanwhile."""
    if "fastrtps" not in rclpy.get_rmw_implementation_identifier():
        yield
        return
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # Fast DDS 2 complains on standard output, and 3 on standard error.
    with _held_output(1) as output, _held_output(2) as errors:

        def held() -> bytes:
            return output() + errors()

        resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_FILE, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        deadline = time.monotonic() + _LOG_DELAY
        while not re.search(_LAST_COMPLAINT + rb".*\n", held()) and time.monotonic() < deadline:
            time.sleep(0.001)
        for name in re.findall(rb"Failed to create segment (\w+)", held()):
            Path("/dev/shm", name.decode()).unlink(missing_ok=True)  # left empty


@contextmanager
def _held_output(stream: int) -> Iterator[Callable[[], bytes]]:
    """Hold a stream back, and then pass on all of it but Fast DDS's three complaints."""
    output = os.dup(stream)
    log = os.memfd_create("output")
    os.dup2(log, stream)
    held = partial(os.pread, log, _LARGEST_FILE, 0)
    try:
        yield held
    finally:
        os.dup2(output, stream)
        if rest := _COMPLAINTS.sub(b"", held()):
            os.write(stream, rest)
        os.close(output)
        os.close(log)
