"""Starting ROS with Fast DDS off shared memory, where another process can hold up every publisher.

When a peer starts or dies, that transport checks the peer's port while `publish` waits, for a third
of a second or a whole one: long enough to hold back a stop.
"""

import os
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import rclpy

from sim2arm.errors import RunError
from sim2arm.ros.runtime.fast_dds_profile import LOOPBACK, Profile, profile_for_environment
from sim2arm.ros.runtime.isolation import check_middleware, may_use_network, stay_on_this_computer

_VERSION_2_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_VERSION_3_VARIABLE = "FASTDDS_DEFAULT_PROFILES_FILE"
_PROFILE_VARIABLES = (_VERSION_2_VARIABLE, _VERSION_3_VARIABLE)
# Fast DDS looks for these in the working directory.
_PROFILE_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_TRANSPORTS_VARIABLE = "FASTDDS_BUILTIN_TRANSPORTS"
_DISCOVERY_GROUP = "239.255.0.1"  # RTPS's multicast address
_PORT_BASE = 7400  # RTPS's: each domain listens on the next 250 ports
_DOMAIN_PORTS = 250
_TOO_LATE = (
    "rclpy.node was imported before the driver was opened, so Fast DDS may use shared memory, "
    "where another process can hold up a stop"
)

_loaded: list[Profile] = []  # at most one: Fast DDS reads profiles at a process's first node only


def private_node(role: str) -> Any:
    """A bare node in a context of its own, which nothing spins and no signal ends."""
    stay_on_this_computer()
    check_middleware(rclpy.get_rmw_implementation_identifier())
    with without_shared_memory(is_first_node="rclpy.node" not in sys.modules):
        context = rclpy.Context()
        context.init(args=[])
        return rclpy.create_node(
            f"sim2arm_{role}_{os.getpid()}",
            context=context,
            enable_rosout=False,
            start_parameter_services=False,
        )


@contextmanager
def without_shared_memory(is_first_node: bool) -> Iterator[None]:
    """Initialize a context and create its first node inside this, after `stay_on_this_computer`.

    After a process's first node it is too late to load a profile, so ROS's own limit then stays.
    Start no process inside it: the environment then relies on a file that is about to go.
    """
    if "fastrtps" not in rclpy.get_rmw_implementation_identifier():
        yield
        return
    profile = profile_for_environment()
    users_profile = _users_profile()
    can_take_effect = profile in _loaded if _loaded else is_first_node
    if profile and not can_take_effect:
        print(f"sim2arm: {_TOO_LATE}", file=sys.stderr)
    if profile is None or not can_take_effect or (users_profile and may_use_network()):
        # This chooses among the default transports, which ROS uses for the range SUBNET.
        with _environment({_TRANSPORTS_VARIABLE: os.environ.get(_TRANSPORTS_VARIABLE) or "UDPv4"}):
            yield
        return
    if users_profile and not _loaded:
        print(f"sim2arm: without --network, {users_profile} is not used", file=sys.stderr)
    with _using(profile):
        yield


@contextmanager
def _using(profile: Profile) -> Iterator[None]:
    earlier_sockets = _udp_sockets()
    # Fast DDS resolves the path, so a file in memory will not do.
    with tempfile.NamedTemporaryFile("w", prefix="sim2arm-", suffix=".xml") as file:
        file.write(profile.xml())
        file.flush()
        variables: dict[str, str | None] = {
            **dict.fromkeys(_PROFILE_VARIABLES),
            _profile_variable(): file.name,
            "SKIP_DEFAULT_XML_FILE": "1",  # or one in the working directory would replace it
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",  # leave discovery to the profile
            "ROS_LOCALHOST_ONLY": None,
        }
        with _environment(variables):
            yield
    # Fast DDS carries on without a profile that it cannot read, open to the whole subnet.
    bound = {address for inode, address in _udp_sockets().items() if inode not in earlier_sockets}
    if profile.loopback_only and (exposed := bound - {LOOPBACK, _DISCOVERY_GROUP}):
        raise RunError(
            f"Fast DDS did not take the profile that keeps it on {LOOPBACK}: it listens on "
            f"{', '.join(sorted(exposed))}, so other computers could command the arm"
        )
    _loaded[:] = [profile]


def _profile_variable() -> str:
    """The one that the loaded Fast DDS reads. Setting both makes version 3 load the file twice."""
    is_version_3 = b"/libfastdds.so" in Path("/proc/self/maps").read_bytes()
    return _VERSION_3_VARIABLE if is_version_3 else _VERSION_2_VARIABLE


def _users_profile() -> str | None:
    """The Fast DDS profile of the user's own, if there is one."""
    named = [os.environ.get(name) for name in _PROFILE_VARIABLES]
    found = [name for name in _PROFILE_FILES if Path(name).exists()]
    return next(filter(None, named + found), None)


def _udp_sockets() -> dict[str, str]:
    """The IPv4 address that each of this process's RTPS sockets is bound to, by its inode."""
    first_port = _PORT_BASE + _DOMAIN_PORTS * int(os.environ.get("ROS_DOMAIN_ID") or 0)
    open_files = set()
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):  # closed since the listing
            open_files.add(descriptor.readlink().name)
    sockets = {}
    _header, *rows = Path("/proc/self/net/udp").read_text().splitlines()
    for columns in map(str.split, rows):
        address, port = (int(part, 16) for part in columns[1].split(":"))
        inode = columns[9]
        if f"socket:[{inode}]" in open_files and 0 <= port - first_port < _DOMAIN_PORTS:
            sockets[inode] = socket.inet_ntoa(address.to_bytes(4, sys.byteorder))
    return sockets


@contextmanager
def _environment(variables: Mapping[str, str | None]) -> Iterator[None]:
    """Set these for one block, so that no child process inherits them. None unsets one."""
    earlier = {name: os.environ.get(name) for name in variables}
    _set_variables(variables)
    try:
        yield
    finally:
        _set_variables(earlier)


def _set_variables(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
