"""Lets Ctrl-C stop a run only between updates."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def _handling(handler: Callable[..., Any], *numbers: int) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield  # only the main thread gets signals
        return
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


def termination_as_interrupt() -> Any:
    """Treats SIGTERM, which schedulers send, as Ctrl-C."""
    return _handling(signal.default_int_handler, signal.SIGTERM)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds an interrupt back until the block has ended."""
    received = []
    with _handling(lambda *_: received.append(True), signal.SIGINT, signal.SIGTERM):
        yield
    if received:
        raise KeyboardInterrupt
