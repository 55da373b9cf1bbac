"""What a run keeps in its folder, so that the same command resumes it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import keras

from albert_qa.errors import InputError, located
from albert_qa.files import read_json_object, require_unused_folder, write_json
from albert_qa.models.variables import assign_arrays
from albert_qa.weights import folder, hdf5

RECORD_FILE = "training.json"
STATE_FILE = "training-state.h5"
_LOCK_FILE = ".lock"


@dataclass(slots=True)
class Position:
    """How far a run has come."""

    step: int = 0
    scored_step: int = 0
    best_score: float = -math.inf


def _record_in(path: Path) -> dict[str, Any]:
    """Empty unless the run has left something to keep."""
    left = any((path / name).exists() for name in (STATE_FILE, folder.WEIGHTS_FILE))
    if not (left and (path / RECORD_FILE).exists()):
        return {}
    record = read_json_object(path / RECORD_FILE)
    with located(path):
        folder.require_known_version(record.get("format_version"))
    return record


def recorded_settings(path: Path) -> dict[str, Any]:
    return dict(_record_in(path).get("settings", {}))


class RunFolder:
    """The output folder of the run that `settings` describe, and of no other."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.path = path
        self._settings = settings
        self._state = path / STATE_FILE
        self.finished = False
        if not (path / RECORD_FILE).exists():
            require_unused_folder(path)
        elif record := _record_in(path):
            self.finished = record["finished"]
            if changed := [
                k for k, v in record["settings"].items() if settings[k] != v
            ]:
                raise InputError(
                    f"{path}: holds a run that differs in {', '.join(changed)}; repeat "
                    "its command to resume it, or choose another --out"
                )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other processes from training into the folder."""
        lock = filelock.FileLock(self.path / _LOCK_FILE, timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"{self.path}: another run is writing here") from None
        try:
            self._write_record()
            for leftover in self.path.glob(".*.part"):  # from a kill while saving
                leftover.unlink()
            yield
        finally:
            lock.release()
            (self.path / _LOCK_FILE).unlink(missing_ok=True)

    def restore(self, variables: dict[str, keras.Variable]) -> Position:
        """Restores the variables if it has a saved state."""
        if not self._state.exists():
            return Position()
        with located(self.path):
            arrays, saved = hdf5.read_arrays(self._state)
            assign_arrays(variables, arrays)
        return Position(
            int(saved["step"]), int(saved["scored_step"]), float(saved["best_score"])
        )

    def save(self, variables: dict[str, keras.Variable], position: Position) -> None:
        hdf5.write_arrays(
            self._state,
            {name: variable.numpy() for name, variable in variables.items()},
            step=position.step,
            scored_step=position.scored_step,
            best_score=position.best_score,
        )

    def finish(self) -> None:
        self.finished = True
        self._write_record()
        self._state.unlink(missing_ok=True)

    def _write_record(self) -> None:
        write_json(
            self.path / RECORD_FILE,
            {
                "format_version": folder.FORMAT_VERSION,
                "finished": self.finished,
                "settings": self._settings,
            },
        )
