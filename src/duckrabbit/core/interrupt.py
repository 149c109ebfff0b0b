"""Stopping long work so that nothing is lost: Ctrl-C, and cancelling work on other threads."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_CANCEL: ContextVar[threading.Event | None] = ContextVar("cancel", default=None)


class Cancelled(BaseException):
    """Ends work whose result is no longer wanted. `except Exception` does not catch it."""


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block has ended, then raise it."""
    usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not usual or threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _frame: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if pressed:
        raise KeyboardInterrupt


@contextmanager
def cancelled_by(event: threading.Event) -> Iterator[None]:
    """Within the block, `raise_if_cancelled` raises on this thread once `event` is set."""
    token = _CANCEL.set(event)
    try:
        yield
    finally:
        _CANCEL.reset(token)


def raise_if_cancelled() -> None:
    """Stop here if this thread's work has been cancelled.

    Ctrl-C reaches only the main thread, so work on any other thread must look for it. Every
    forward pass of a `Classifier` does. A long loop that calls none must call this itself.
    """
    if (event := _CANCEL.get()) is not None and event.is_set():
        raise Cancelled
