"""Keeping torque topics on this computer, and one arm to a namespace."""

import hashlib
import os
import socket

from sim2arm.errors import InputError
from sim2arm.ros.graph import NAMESPACE, NETWORK_VARIABLE


def stay_on_this_computer() -> None:
    """Limit discovery to loopback unless the user asked for the network. Call before `rclpy.init`.

    Sourcing ROS sets the range to SUBNET, so that value is no sign of what the user wants.
    """
    if os.environ.get(NETWORK_VARIABLE) == "1":
        return
    if os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") != "OFF":
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":  # it has no discovery range
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def domain_id() -> str:
    """`ROS_DOMAIN_ID`, spelt one way."""
    return os.environ.get("ROS_DOMAIN_ID", "").strip().lstrip("0") or "0"


def claim_arm(namespace: str) -> socket.socket:
    """Be the one arm in `namespace` until the result is closed or this process ends.

    Two would each obey the torques that were computed for the other.
    """
    domain = domain_id()
    name = hashlib.sha256(f"{domain}/{namespace.strip('/')}".encode()).hexdigest()
    claim = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    try:
        claim.bind(f"\0sim2arm-{name}")  # an abstract name: even a killed process leaves no trace
    except OSError as error:
        claim.close()
        raise InputError(
            f"a simulator or hardware node already runs in the namespace {namespace} of ROS domain "
            f"{domain}: stop it, or choose another namespace"
        ) from error
    return claim


def free_namespace() -> str:
    """The default namespace, or a private one if an arm runs there."""
    try:
        claim_arm(NAMESPACE).close()
    except InputError:
        return f"{NAMESPACE}_{os.getpid()}"
    return NAMESPACE
