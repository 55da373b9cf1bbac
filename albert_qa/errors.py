"""Faults that a user can mend. Each message is one line."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any


class InputError(ValueError):
    """A file, model or setting that cannot be used."""


class TrainingError(RuntimeError):
    """Training cannot go on."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts the file or record in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__


def list_some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many are left out."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def import_extra(module: str, extra: str) -> Any:
    """Imports a library that only an extra installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'{error.name} is missing; install the extra: pip install ".[{extra}]"'
        ) from error
