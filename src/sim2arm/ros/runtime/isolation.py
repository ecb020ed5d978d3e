"""Keeping torque topics on this computer, and one arm to a namespace."""

import hashlib
import os
import socket

from sim2arm.errors import InputError
from sim2arm.ros.launch.graph import NAMESPACE, NETWORK_VARIABLE

# These obey the discovery settings. rmw_zenoh does not: its router listens on every interface.
_CONFINABLE = (
    "rmw_fastrtps_cpp",
    "rmw_fastrtps_dynamic_cpp",
    "rmw_cyclonedds_cpp",
    "rmw_connextdds",
)


def stay_on_this_computer() -> None:
    """Limit discovery to loopback unless the user asked for the network. Call before `rclpy.init`.

    Sourcing ROS sets the range to SUBNET, so that value is no sign of what the user wants.
    """
    if may_use_network():
        return
    check_middleware()
    if os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") != "OFF":
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if is_hidden_from_terminals():
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def check_middleware(loaded: str = "") -> None:
    """Refuse a middleware that cannot be kept on this computer, unless the network was asked for.

    `loaded` is the one that ROS chose; without it, the one that the environment asks for.
    """
    name = loaded or os.environ.get("RMW_IMPLEMENTATION", "").strip()
    if name and name not in _CONFINABLE and not may_use_network():
        raise InputError(
            f"the middleware {name} cannot be kept on this computer, so others could command the "
            f"arm. Set RMW_IMPLEMENTATION=rmw_fastrtps_cpp; or, on a network that you trust, pass "
            f"--network (network:=true, or {NETWORK_VARIABLE}=1)"
        )


def is_hidden_from_terminals() -> bool:
    """Humble has no discovery range, and its ROS_LOCALHOST_ONLY also hides a node from the
    programs on this computer that lack that setting."""
    return os.environ.get("ROS_DISTRO") == "humble" and not may_use_network()


def may_use_network() -> bool:
    """Whether the user has asked to reach other computers."""
    return os.environ.get(NETWORK_VARIABLE) == "1"


def domain_id() -> str:
    """`ROS_DOMAIN_ID`, spelt one way."""
    return os.environ.get("ROS_DOMAIN_ID", "").strip().lstrip("0") or "0"


def arm_name(namespace: str) -> str:
    """The same for every process that means the arm in `namespace` of this ROS domain."""
    return hashlib.sha256(f"{domain_id()}/{namespace.strip('/')}".encode()).hexdigest()


def arm_address(namespace: str) -> str:
    """Of the socket that `claim_arm` binds. It is abstract: a killed process leaves no trace."""
    return f"\0sim2arm-{arm_name(namespace)}"


def claim_arm(namespace: str) -> socket.socket:
    """Be the one arm in `namespace` until the result is closed or this process ends.

    Two would each obey the torques that were computed for the other.
    """
    claim = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    try:
        claim.bind(arm_address(namespace))
    except OSError as error:
        claim.close()
        raise InputError(
            f"a simulator or hardware node already runs in the namespace {namespace} of ROS domain "
            f"{domain_id()}: stop it, or choose another namespace"
        ) from error
    return claim


def free_namespace() -> str:
    """The default namespace, or a private one if an arm runs there."""
    try:
        claim_arm(NAMESPACE).close()
    except InputError:
        return f"{NAMESPACE}_{os.getpid()}"
    return NAMESPACE
