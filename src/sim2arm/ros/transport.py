"""Keeping Fast DDS off shared memory, where another process can hold up every publisher.

When a peer starts or dies, that transport checks the peer's port while `publish` waits, for a third
of a second or a whole one: long enough to hold back a stop. Discovery on localhost switches it on
whatever a profile says. But if its segment cannot be created, Fast DDS carries on over UDP alone.
"""

import os
import re
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rclpy

_LARGEST_FILE = 256 * 1024  # bytes; the segment has twice as many
_LOG_DELAY = 0.1  # s: Fast DDS logs from a thread
_LAST_COMPLAINT = b"Unable to Register SHM Transport"
_COMPLAINTS = re.compile(
    rb".*(Failed to create segment|RTPS_MSG_OUT.*Function \S*init|" + _LAST_COMPLAINT + rb").*\n"
)


@contextmanager
def without_shared_memory() -> Iterator[None]:
    """Create a context's first node inside this, and nothing else: no file may grow meanwhile."""
    if "fastrtps" not in rclpy.get_rmw_implementation_identifier():
        yield
        return
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    errors, log = os.dup(2), os.memfd_create("log")
    os.dup2(log, 2)
    resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_FILE, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        deadline = time.monotonic() + _LOG_DELAY
        while time.monotonic() < deadline:
            if re.search(_LAST_COMPLAINT + rb".*\n", os.pread(log, _LARGEST_FILE, 0)):
                break
            time.sleep(0.001)
        os.dup2(errors, 2)
        os.write(2, _COMPLAINTS.sub(b"", os.pread(log, _LARGEST_FILE, 0)))
        os.close(errors)
        os.close(log)
