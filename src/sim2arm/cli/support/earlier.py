"""Telling where the files are that a command has displaced."""

from pathlib import Path


def print_earlier(folder: Path | None) -> None:
    """Name `folder`, if a command has kept an earlier run there."""
    if folder:
        print(f"The earlier run's files are now in {folder}")
