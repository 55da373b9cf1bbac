"""TensorFlow SavedModels, with our config and the tokenizer's files inside."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from albert_qa.hardware import import_tensorflow
from albert_qa.weights import folder as model_folder
from albert_qa.weights import google
from albert_qa.weights.checkpoint import Checkpoint

GRAPH_FILE = "saved_model.pb"
_ROOT, _VALUE = "weights/", "/.ATTRIBUTES/VARIABLE_VALUE"


def read(folder: Path, values: Mapping[str, Any]) -> Checkpoint:
    """Reads the weights alone: a graph is code, and a model's code is never run."""
    stored = google.read_tensors(
        folder / "variables" / "variables", lambda key: key.startswith(_ROOT)
    )
    arrays = {  # TensorFlow writes a "/" inside a key as ".S"
        key.removeprefix(_ROOT).removesuffix(_VALUE).replace(".S", "/"): array
        for key, array in stored.items()
    }
    return model_folder.described(values, arrays)


def write(
    checkpoint: Checkpoint,
    folder: Path,
    function: Callable[..., Any],
    variables: Mapping[str, Any],
) -> None:
    """`function` is a `tf.function` that reads `variables`, which have our names."""
    tf = import_tensorflow()
    module = tf.Module()
    module.weights = dict(variables)
    module.serve = function
    tf.saved_model.save(
        module,
        str(folder),
        signatures={"serving_default": function},
        options=tf.saved_model.SaveOptions(experimental_custom_gradients=False),
    )
    model_folder.write_description(checkpoint, folder)
