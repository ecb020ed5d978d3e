"""The XML profile that gives Fast DDS the discovery that ROS's settings ask for, over UDP alone.

ROS's own ways to stay on one computer, the range LOCALHOST and ROS_LOCALHOST_ONLY, add shared
memory whatever a profile says. So the profile takes their place. It repeats what they set, in
rmw_fastrtps's `create_participant`, and binds 127.0.0.1 where LOCALHOST binds every interface.
"""

import os
import socket
from dataclasses import dataclass

from sim2arm.errors import InputError
from sim2arm.ros.runtime.isolation import may_use_network

LOOPBACK = "127.0.0.1"
# The participants on each peer that get a node's announcements. Fast DDS's default of 4 is less
# than one graph; this is ROS's number for LOCALHOST.
_PARTICIPANTS = 32
_SERVER_VARIABLES = ("ROS_DISCOVERY_SERVER", "ROS2_EASY_MODE", "FASTDDS_ENVIRONMENT_FILE")

_PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>sim2arm_udp</transport_id>
      <type>UDPv4</type>
      <maxInitialPeersRange>{participants}</maxInitialPeersRange>
      {interfaces}
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="sim2arm" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>sim2arm_udp</transport_id></userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      {discovery}
    </rtps>
  </participant>
</profiles>
"""
_LOOPBACK_ONLY = f"<interfaceWhiteList><address>{LOOPBACK}</address></interfaceWhiteList>"
# With a unicast locator, even an empty one, Fast DDS leaves out its default multicast locator.
# Some tools find a node only by its announcements, so the default 3 s would delay their first stop.
_UNICAST_DISCOVERY = """<builtin>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>500000000</nanosec></leaseAnnouncement>
        </discovery_config>
        <metatrafficUnicastLocatorList><locator><udpv4/></locator></metatrafficUnicastLocatorList>
        <initialPeersList>{peers}</initialPeersList>
      </builtin>"""
_PEER = "<locator><udpv4><address>{}</address></udpv4></locator>"


@dataclass(frozen=True)
class Profile:
    """Where a process's UDP transport listens, and how it finds other participants."""

    loopback_only: bool
    peers: tuple[str, ...]
    """The IPv4 addresses that it announces itself to. With none, it uses multicast."""

    def xml(self) -> str:
        peers = "".join(_PEER.format(address) for address in self.peers)
        return _PROFILE.format(
            participants=_PARTICIPANTS,
            interfaces=_LOOPBACK_ONLY if self.loopback_only else "",
            discovery=_UNICAST_DISCOVERY.format(peers=peers) if peers else "",
        )


def profile_for_environment() -> Profile | None:
    """What stands in for ROS's limit on discovery; None if there is no limit to this computer."""
    localhost_only = os.environ.get("ROS_LOCALHOST_ONLY") == "1"
    discovery_range = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE")
    if os.environ.get("ROS_DISTRO") == "humble":
        # It has no range, and its other nodes announce themselves only by multicast on loopback.
        return Profile(loopback_only=True, peers=()) if localhost_only else None
    if discovery_range == "OFF" or not (localhost_only or discovery_range == "LOCALHOST"):
        return None
    static_peers = [] if localhost_only else _static_peers()
    has_server = any(os.environ.get(name) for name in _SERVER_VARIABLES)
    reaches_others = may_use_network() or static_peers or has_server
    return Profile(loopback_only=not reaches_others, peers=(*static_peers, LOOPBACK))


def _static_peers() -> list[str]:
    """The addresses of ROS_STATIC_PEERS, which ROS itself reads only for its own ranges."""
    addresses = []
    for host in filter(None, os.environ.get("ROS_STATIC_PEERS", "").split(";")):
        try:
            addresses.append(socket.gethostbyname(host))
        except (OSError, UnicodeError) as error:
            raise InputError(f"{host!r} in ROS_STATIC_PEERS has no IPv4 address") from error
    return [address for address in addresses if address != LOOPBACK]
