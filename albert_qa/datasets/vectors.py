"""Pre-trained vectors in GloVe's text format: a name and its numbers on each line."""

from collections.abc import Callable

import numpy as np

from albert_qa.errors import InputError
from albert_qa.files import PathLike
from albert_qa.records import Floats


def read_vectors(
    path: PathLike, wanted: Callable[[int, str], bool]
) -> dict[str, Floats]:
    """The vectors for which `wanted(rank, name)` holds, read a line at a time."""
    vectors: dict[str, Floats] = {}
    width = number = 0
    try:
        with open(path, encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                line = line.replace("\t", " ").rstrip(" \n")
                # word2vec and fastText files open with their two sizes.
                if not line or (not width and line.count(" ") == 1):
                    continue
                width = width or len(line.split()) - 1
                name, *numbers = line.rsplit(" ", width)  # a few names hold spaces
                if len(numbers) != width or not width:
                    raise ValueError
                if name not in vectors and wanted(number - 1, name):
                    vectors[name] = np.array(numbers, np.float32)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: not UTF-8 text; unpack it or save it as that"
        ) from error
    except ValueError as error:
        raise InputError(
            f"{path}: line {number}: expected a name and {width} numbers"
        ) from error
    if not vectors:
        raise InputError(f"{path}: holds no vector that this model can use")
    return vectors
