"""Keeps standard error for our own progress and messages."""

import logging
import os
import re

from albert_qa.progress import console

_CONTROL_CODES = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def one_line(text: str) -> str:
    """Users' text, safe for a terminal: no line ends and no escape sequences."""
    return _CONTROL_CODES.sub("\ufffd", re.sub(r"\s+", " ", text))


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        console.out(one_line(record.getMessage()), highlight=False)


def show_log() -> None:
    log = logging.getLogger("albert_qa")
    log.handlers = [_Lines()]
    log.setLevel(logging.INFO)
    log.propagate = False


def quieten_libraries() -> None:
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if not console.is_terminal:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
