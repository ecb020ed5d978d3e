"""Whether a window can open. Launch files ask too, so this imports only the standard library."""

import ctypes
import os
import sys

from sim2arm.errors import InputError


def require_display(viewer: str) -> None:
    """Raise an InputError that names `viewer`, which without an X server would end the process."""
    if sys.platform != "linux":
        return
    advice = "Run it on a desktop, or over `ssh -X`"
    if not (name := os.environ.get("DISPLAY")):
        raise InputError(f"{viewer} needs a display, and DISPLAY is not set. {advice}")
    try:
        x11 = ctypes.CDLL("libX11.so.6")
    except OSError as error:
        raise InputError(f"{viewer} needs a display, and X11 is not installed") from error
    x11.XOpenDisplay.restype = ctypes.c_void_p
    if not (display := x11.XOpenDisplay(None)):
        raise InputError(f"{viewer} needs a display, and {name!r} does not answer. {advice}")
    x11.XCloseDisplay(ctypes.c_void_p(display))
