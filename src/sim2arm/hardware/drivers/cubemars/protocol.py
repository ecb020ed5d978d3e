"""The CAN frames of CubeMars (T-Motor) AK motors in MIT mode, firmware V1 and V2."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from sim2arm.experiment.motors import Motor

ENABLE = b"\xff" * 7 + b"\xfc"
DISABLE = b"\xff" * 7 + b"\xfd"


class Command(NamedTuple):
    """The motor applies torque + stiffness * position error + damping * velocity error."""

    position: float = 0.0
    velocity: float = 0.0
    stiffness: float = 0.0
    damping: float = 0.0
    torque: float = 0.0


class Reply(NamedTuple):
    """A motor's answer to any frame. Older firmware has no error byte."""

    motor: int
    position: float
    velocity: float
    torque: float
    error: int = 0


Field = tuple[int, float, float]
"""A number's bits in a frame, and the values of all zeros and all ones."""


@dataclass(frozen=True)
class Codec:
    """One motor's frames. Eight zero bytes are full negative torque, so nothing is left blank."""

    command_fields: tuple[Field, ...]
    reply_fields: tuple[Field, ...]

    @classmethod
    def for_motor(cls, motor: Motor) -> "Codec":
        """The codec of this motor's firmware."""
        position = (16, -motor.position_range, motor.position_range)
        velocity = (12, -motor.speed_range, motor.speed_range)
        torque = (12, -motor.torque_range, motor.torque_range)
        gains = (12, 0.0, motor.stiffness_range), (12, 0.0, motor.damping_range)
        return cls((position, velocity, *gains, torque), (position, velocity, torque))

    def pack_command(self, command: Command) -> bytes:
        """The 8 bytes of a command, each value clamped to its range."""
        return _pack(command, self.command_fields)

    def unpack_command(self, data: bytes) -> Command:
        """The inverse of `pack_command`, to within a step."""
        return Command(*_unpack(data, self.command_fields))

    def pack_reply(self, reply: Reply) -> bytes:
        """The 8 bytes of newer firmware; the temperature is that of a room."""
        values = _pack((reply.position, reply.velocity, reply.torque), self.reply_fields)
        return bytes([reply.motor, *values, 25, reply.error])

    def unpack_reply(self, data: bytes) -> Reply:
        """Read a reply of 6 to 8 bytes."""
        position, velocity, torque = _unpack(data[1:6], self.reply_fields)
        return Reply(data[0], position, velocity, torque, data[7] if len(data) == 8 else 0)


def _pack(values: tuple[float, ...], fields: tuple[Field, ...]) -> bytes:
    packed = 0
    size = 0
    for value, (bits, low, high) in zip(values, fields, strict=True):
        if math.isnan(value):
            raise ValueError(f"cannot send {values} to a motor")
        share = (min(max(value, low), high) - low) / (high - low)
        packed = packed << bits | int(share * (2**bits - 1))
        size = size + bits
    return packed.to_bytes(size // 8, "big")


def _unpack(data: bytes, fields: tuple[Field, ...]) -> list[float]:
    packed = int.from_bytes(data, "big")
    left = 8 * len(data)
    values = []
    for bits, low, high in fields:
        left -= bits
        values.append(low + (packed >> left & 2**bits - 1) * (high - low) / (2**bits - 1))
    return values
