"""Turning stop signals into a request that a loop reads, so that it can finish what it must.

By default Ctrl-C raises KeyboardInterrupt at any line, and SIGTERM ends the process at once. Either
would cut short the parking of an arm, or the saving of a run. Call these from the main thread.
"""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
INTERRUPTS = (signal.SIGINT, signal.SIGTERM)
"""For work that `nohup` may keep running after its terminal has closed."""


def capture_signals(on_signal: Callable[[int], object], numbers: Sequence[int]) -> None:
    """From now on, each of these signals only calls `on_signal` with its number."""
    for number in numbers:
        signal.signal(number, lambda received, _frame: on_signal(received))


@contextmanager
def capturing_signals(on_signal: Callable[[int], object], numbers: Sequence[int]) -> Iterator[None]:
    """`capture_signals` for one block, after which the earlier handlers are back."""
    previous = {number: signal.getsignal(number) for number in numbers}
    capture_signals(on_signal, numbers)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def ignore_signals(numbers: Sequence[int]) -> None:
    """For a child process that must outlast a signal which its whole process group gets."""
    for number in numbers:
        signal.signal(number, signal.SIG_IGN)
