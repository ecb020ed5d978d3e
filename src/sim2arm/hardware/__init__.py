"""Real arms: drivers, the guard, preflight and the emulator. Nothing here imports rclpy."""

from sim2arm.hardware.driver import Driver, Reading

__all__ = ["Driver", "Reading"]
