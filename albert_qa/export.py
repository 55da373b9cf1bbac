"""Writes a reader in other programs' formats."""

from pathlib import Path

from albert_qa.engines.generation import generation_function
from albert_qa.engines.graph import serving_function
from albert_qa.errors import InputError, located
from albert_qa.files import PathLike, atomic_folder
from albert_qa.models.build import assemble
from albert_qa.models.t5 import T5
from albert_qa.models.variables import named_variables
from albert_qa.weights import google, huggingface, savedmodel
from albert_qa.weights.checkpoint import Checkpoint
from albert_qa.weights.sources import SHIPPED, load_reader_checkpoint


def export(checkpoint: Checkpoint, path: PathLike, format: str, dtype: str) -> None:
    def write_savedmodel(checkpoint: Checkpoint, folder: Path) -> None:
        model = assemble(checkpoint, dtype)
        if isinstance(model, T5):
            function, model = generation_function(model), model.model
        else:
            function = serving_function(model)
        variables = {name: v.value for name, v in named_variables(model).items()}
        savedmodel.write(checkpoint, folder, function, variables)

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
        can_drop = format == "savedmodel"
        writers[format](checkpoint if can_drop else checkpoint.unoptimized(), draft)


def export_model(
    model: PathLike | None, path: PathLike, format: str, dtype: str
) -> None:
    checkpoint = load_reader_checkpoint(source := model or SHIPPED)
    with located(source):
        assemble(checkpoint, "float32")  # which names any wrong weight
    export(checkpoint, path, format, dtype)
