"""Faults that a user can mend. Each message is one line."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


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
