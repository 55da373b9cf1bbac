"""Keeps standard error for our own progress and messages."""

import logging
import os
import re
import sys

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


def import_tensorflow_quietly() -> None:
    """TensorFlow prints from C++ before it reads its own log level."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if not console.is_terminal:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    sys.stderr.flush()
    stderr = os.dup(2)
    try:
        with open(os.devnull, "wb") as null:
            os.dup2(null.fileno(), 2)
        import tensorflow as tf

        tf.get_logger().setLevel(logging.ERROR)
        tf.config.list_physical_devices()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
