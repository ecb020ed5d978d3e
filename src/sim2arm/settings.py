"""The base of every section of an experiment, and field types that several sections use."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from sim2arm.errors import InputError, unknown_name


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys, NaN and infinity."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown_name("key", key, cls.model_fields))
        return data


SettingsT = TypeVar("SettingsT", bound=Settings)


def validate(schema: type[SettingsT], data: Any, source: object) -> SettingsT:
    """Build `schema` from `data`, or raise an InputError that names `source` and each bad key."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        problems = []
        for problem in error.errors()[:10]:
            key = ".".join(map(str, problem["loc"]))
            cause = problem["msg"].removeprefix("Value error, ")
            if problem["type"] not in ("value_error", "missing"):
                cause += f", not {problem['input']!r:.80}"
            problems.append(f"{key}: {cause}" if key else cause)
        raise InputError(f"{source}: " + "\n  ".join(problems)) from error


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"the range {list(bounds)} is reversed: write the lower end first")
    return bounds


Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Range = Annotated[tuple[float, float], AfterValidator(_ordered)]
AnyCase = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)
Name = Annotated[
    str,
    BeforeValidator(lambda words: re.sub("[- ]", "_", str(words)).lower()),
    Field(pattern=r"^[a-z][a-z0-9_]{0,63}$"),
]
"""The name of something that is shipped or installed, in any case and with any joiner."""
