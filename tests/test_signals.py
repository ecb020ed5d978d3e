"""Capturing stop signals."""

import signal

import pytest

from sim2arm.signals import INTERRUPTS, STOP_SIGNALS, capturing_signals


def test_every_signal_is_noted_and_the_handlers_return_even_after_an_error():
    before = [signal.getsignal(number) for number in STOP_SIGNALS]
    received = []
    with pytest.raises(ZeroDivisionError), capturing_signals(received.append, STOP_SIGNALS):
        for number in (*STOP_SIGNALS, signal.SIGINT):
            signal.raise_signal(number)
        raise ZeroDivisionError
    assert received == [*STOP_SIGNALS, signal.SIGINT]
    assert [signal.getsignal(number) for number in STOP_SIGNALS] == before


def test_interrupts_leave_nohup_in_force():
    before = signal.getsignal(signal.SIGHUP)
    with capturing_signals(print, INTERRUPTS):
        assert signal.getsignal(signal.SIGHUP) == before
