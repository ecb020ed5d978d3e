"""Whether the CAN adapter is there. It is never opened: that could disturb a running arm."""

import os
from collections.abc import Iterator
from pathlib import Path

from sim2arm.doctor.finding import Finding
from sim2arm.experiment.hardware import HardwareSettings

_INTERFACES = Path("/sys/class/net")
_IS_UP = 0x1  # of an interface's flags


def check_bus(hardware: HardwareSettings) -> Iterator[Finding]:
    """The `cubemars` driver's SocketCAN interface or serial port."""
    interface = hardware.cubemars.interface
    channel = hardware.cubemars.channel
    if hardware.driver != "cubemars" or interface not in ("socketcan", "slcan"):
        return
    # python-can takes a serial port's baud rate after an @.
    path = _INTERFACES / channel if interface == "socketcan" else Path(channel.partition("@")[0])
    if not path.exists():
        fix = "plug in the adapter, or set hardware.cubemars.interface and .channel"
        yield Finding("problem", "bus", f"there is no {interface} adapter {channel}", fix)
    elif interface == "socketcan" and not int((path / "flags").read_text(), 16) & _IS_UP:
        fix = f"run `sudo ip link set {channel} up type can bitrate 1000000`"
        yield Finding("problem", "bus", f"{channel} is down", fix)
    elif interface == "slcan" and not os.access(path, os.R_OK | os.W_OK):
        fix = "run `sudo usermod -aG dialout $USER`, and log in again"
        yield Finding("problem", "bus", f"you may not open {channel}", fix)
    else:
        yield Finding("ok", "bus", f"the {interface} adapter {channel} is there")
