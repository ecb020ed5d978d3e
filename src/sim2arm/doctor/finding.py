"""One result of a check."""

from typing import Literal, NamedTuple

Level = Literal["ok", "note", "problem"]


class Finding(NamedTuple):
    """A `problem` stops something from working; a `note` may be just as the user wants it."""

    level: Level
    subject: str
    message: str
    fix: str = ""

    @property
    def is_problem(self) -> bool:
        return self.level == "problem"

    def __str__(self) -> str:
        level = self.level.upper() if self.is_problem else self.level
        line = f"{level:8} {self.subject}: {self.message}"
        return f"{line}\n{'':8} fix: {self.fix}" if self.fix else line
