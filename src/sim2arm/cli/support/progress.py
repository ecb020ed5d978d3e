"""A progress bar on a terminal, and an occasional line anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LINE_INTERVAL = 5.0  # s


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """Yield `show(share, note="")`, where `share` runs from 0 to 1."""
    if not sys.stderr.isatty():
        due = time.monotonic() + 2.0

        def print_line(share: float, note: str = "") -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + _LINE_INTERVAL
                print(f"{title} {share:4.0%} {note}".rstrip(), file=sys.stderr, flush=True)

        yield print_line
        return

    from rich import progress
    from rich.console import Console

    columns = (
        *progress.Progress.get_default_columns(),
        progress.TextColumn("{task.fields[note]}", markup=False),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=4
    ) as bar:
        task = bar.add_task(title, total=1.0, note="")
        yield lambda share, note="": bar.update(task, completed=share, note=note)
