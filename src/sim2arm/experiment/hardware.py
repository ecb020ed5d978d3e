"""The `hardware` section of an experiment: how one arm is wired, and what the guard allows."""

from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_serializer, model_validator

from sim2arm.settings import AnyCase, NonNegative, Positive, Range, Settings

MotorId = Annotated[int, Field(ge=1, le=126)]  # 127 and 255 are the first bytes of commands
Topic = Annotated[str, Field(pattern=r"^(/?[A-Za-z_]\w*)(/[A-Za-z_]\w*)*$")]
Scalar = bool | int | float | str


class _Sparse(Settings):
    """Stored without its defaults, so that a policy file fixes only what its author chose."""

    @model_serializer(mode="wrap")
    def _omit_defaults(self, serialize: Any) -> Any:
        defaults = type(self)()
        return {
            k: v for k, v in serialize(self).items() if getattr(self, k) != getattr(defaults, k)
        }


class CubeMarsSettings(_Sparse):
    """Motors in MIT mode. The ranges are the firmware's; the defaults are an AK80-6 V1.1's."""

    interface: Annotated[str, AnyCase] = "socketcan"
    channel: Annotated[str, Field(coerce_numbers_to_str=True)] = "can0"
    ids: tuple[MotorId, MotorId] = (1, 2)
    speed_range: tuple[Positive, Positive] = (22.5, 22.5)  # rad/s
    torque_range: tuple[Positive, Positive] = (12.0, 12.0)  # N m

    @field_validator("ids")
    @classmethod
    def _check_ids(cls, ids: tuple[int, int]) -> tuple[int, int]:
        if ids[0] == ids[1]:
            raise ValueError(f"both motors have the ID {ids[0]}")
        return ids

    @field_validator("speed_range", "torque_range", mode="before")
    @classmethod
    def _for_both(cls, value: Any) -> Any:
        return (value, value) if isinstance(value, int | float) else value


class Ros2ControlSettings(_Sparse):
    """The topics of a joint state broadcaster and of a forward command controller."""

    states: Topic = "/joint_states"
    commands: Topic = "/effort_controller/commands"


class EmulatorSettings(_Sparse):
    """The arm that stands in for a real one."""

    dynamics: Annotated[Literal["nominal", "training", "test"], AnyCase] = "nominal"
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    start: tuple[float, float] | None = None  # rad
    rate: Annotated[float, Field(ge=1, le=2000)] | None = None  # Hz, of the state topic
    faults: tuple[str, ...] = ()


class HardwareSettings(_Sparse):
    """joint angle = sign * the driver's angle + offset; its effort = sign * torque_scale * N m."""

    driver: Annotated[str, AnyCase] = "cubemars"
    names: tuple[str, str] | None = None  # the driver's names for the joints
    sign: tuple[Literal[1, -1], Literal[1, -1]] = (1, 1)
    offset: tuple[float, float] = (0.0, 0.0)  # rad
    torque_scale: tuple[Positive, Positive] = (1.0, 1.0)

    shadow: bool = False
    torque_fraction: Annotated[float, Field(gt=0, le=1)] = 1.0  # of the peak limit
    continuous_torque: tuple[Positive, Positive] | None = None  # N m
    thermal_time: Positive = 10.0  # s
    workspace: tuple[Range, Range, Range] | None = None  # m: x, y and z in the root frame
    timeout: Annotated[float, Field(gt=0, le=2)] | None = None  # s
    ramp_time: Annotated[float, Field(gt=0, le=30)] = 0.5  # s
    damping: tuple[NonNegative, NonNegative] | None = None  # N m s/rad, in the motor

    cubemars: CubeMarsSettings = Field(default_factory=CubeMarsSettings)
    ros2_control: Ros2ControlSettings = Field(default_factory=Ros2ControlSettings)
    options: dict[str, Scalar] = Field(default_factory=dict)  # for a driver of the user's own
    emulator: EmulatorSettings = Field(default_factory=EmulatorSettings)

    @model_validator(mode="after")
    def _check_names(self) -> "HardwareSettings":
        if self.names and self.names[0] == self.names[1]:
            raise ValueError(f"both joints have the name {self.names[0]!r}")
        return self

    def portable(self) -> "HardwareSettings":
        """These settings without the paths of one machine, such as its serial ports."""
        cubemars = self.cubemars
        if _is_path(cubemars.channel):
            cubemars = cubemars.model_copy(update={"channel": CubeMarsSettings().channel})
        options = {key: value for key, value in self.options.items() if not _is_path(value)}
        return self.model_copy(update={"cubemars": cubemars, "options": options})


def _is_path(value: Scalar) -> bool:
    return isinstance(value, str) and len(PurePath(value).parts) > 1
