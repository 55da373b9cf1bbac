"""What readers and generators share: weights that become a Keras model on demand."""

import hashlib
from dataclasses import replace
from typing import Any, Self

from albert_qa.config import ReadingConfig
from albert_qa.errors import InputError
from albert_qa.files import PathLike, atomic_folder
from albert_qa.hardware import import_tensorflow, resolve_dtype
from albert_qa.text.tokenizer import Tokenizer
from albert_qa.weights import folder
from albert_qa.weights.checkpoint import Checkpoint


class StoredModel:
    """Takes a checkpoint, or what `build_model` returned. Subclasses have `engine`."""

    def __init__(
        self,
        model: Any,
        tokenizer: Tokenizer,
        reading: ReadingConfig | None = None,
        *,
        dtype: str = "auto",
    ) -> None:
        self._model: Any = None
        if isinstance(model, Checkpoint):
            self._stored, self.dtype = model, resolve_dtype(dtype)
        else:
            self._stored, self._model = _description(model), model
            self.dtype = _keras_of(model).get_layer("encoder").compute_dtype
        described = replace(self._stored, tokenizer=tokenizer, reading=reading)
        self.tokenizer = described.require_tokenizer()
        self.reading = described.reading_with()

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, dtype: str) -> Self:
        tokenizer = checkpoint.require_tokenizer()
        return cls(checkpoint, tokenizer, checkpoint.reading, dtype=dtype)

    @property
    def model(self) -> Any:
        """As from `build_model`. You may change it, so from now on it is what runs."""
        if self._model is None:
            import_tensorflow()
            from albert_qa.models.build import assemble

            self._model = assemble(self._stored, self.dtype)
            self._stored = replace(self._stored, arrays={}, ranges={})
            vars(self).pop("engine", None)
        return self._model

    def checkpoint(self) -> Checkpoint:
        """The present weights and settings."""
        stored = replace(self._stored, tokenizer=self.tokenizer, reading=self.reading)
        if self._model is None:
            return stored
        from albert_qa.models.variables import get_arrays

        return replace(stored, arrays=get_arrays(_keras_of(self._model)))

    def digest(self) -> str:
        """Tells one model from another."""
        return hashlib.sha256(
            f"{self.checkpoint().fingerprint()} {self.reading}".encode()
        ).hexdigest()

    def save(self, path: PathLike, *, float16: bool = False) -> None:
        """Writes a new model folder. `float16` halves its size."""
        with atomic_folder(path) as draft:
            folder.write(self.checkpoint(), draft, float16=float16)

    def export(
        self, path: PathLike, format: str = "savedmodel", *, dtype: str = "float32"
    ) -> None:
        """Writes a new folder as `savedmodel`, `huggingface` or `bert4keras`.

        `dtype` is what a SavedModel computes in, wherever it is served.
        """
        import_tensorflow()
        from albert_qa.export import export

        export(self.checkpoint(), path, format, dtype)


def _keras_of(model: Any) -> Any:
    return getattr(model, "model", model)  # a T5 holds its Keras model


def _description(model: Any) -> Checkpoint:
    if _keras_of(model) is not model:
        return Checkpoint(model.config, {})
    if "head" not in (layer.name for layer in model.layers):
        raise InputError('the model has no head; build it with head="linear"')
    if (head := model.get_layer("head")).is_untrained():
        raise InputError("the model's answer head is untrained; train it first")
    return Checkpoint(model.get_layer("encoder").config, {}, head.config)
