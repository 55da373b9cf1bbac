"""Named arrays in an HDF5 file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from albert_qa.errors import InputError
from albert_qa.files import atomic_file


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    if not path.exists():
        raise InputError(f"{path.name} is missing")
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError) as error:
        raise InputError(f"{path.name} is cut short, damaged or not HDF5") from error


def read_arrays(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The file's arrays by path, and its attributes."""
    with open_hdf5(path) as file:
        names: list[str] = []
        file.visit(names.append)
        arrays = {n: file[n][()] for n in names if isinstance(file[n], h5py.Dataset)}
        return arrays, dict(file.attrs)


def write_arrays(path: Path, arrays: Mapping[str, Any], **attributes: Any) -> None:
    with atomic_file(path) as draft, h5py.File(draft, "w", locking=False) as file:
        file.attrs.update(attributes)
        for name, array in arrays.items():
            file.create_dataset(name, data=array, fletcher32=True)
