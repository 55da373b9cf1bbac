"""Writes a reader in other programs' formats."""

from pathlib import Path

from albert_qa.engines.graph import serving_function
from albert_qa.errors import InputError
from albert_qa.files import PathLike, atomic_folder
from albert_qa.models.build import assemble
from albert_qa.models.variables import named_variables
from albert_qa.weights import google, huggingface, savedmodel
from albert_qa.weights.checkpoint import Checkpoint


def export(checkpoint: Checkpoint, path: PathLike, format: str, dtype: str) -> None:
    def write_savedmodel(checkpoint: Checkpoint, folder: Path) -> None:
        model = assemble(checkpoint, dtype)
        variables = {name: v.value for name, v in named_variables(model).items()}
        savedmodel.write(checkpoint, folder, serving_function(model), variables)

    writers = {
        "savedmodel": write_savedmodel,
        "huggingface": huggingface.write,
        "bert4keras": google.write,
    }
    if format not in writers:
        raise InputError(
            f"--format must be one of {', '.join(writers)}, got {format!r}"
        )
    with atomic_folder(path) as draft:
        writers[format](checkpoint, draft)
