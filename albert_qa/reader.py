"""A trained model with its tokenizer and settings: examples in, answers out."""

from collections.abc import Iterator, Sequence
from typing import Any

import keras

from albert_qa import export as exporters
from albert_qa.answers.answerer import Answerer
from albert_qa.answers.decoding import SpanPool, decode_stream
from albert_qa.config import ReadingConfig
from albert_qa.engines.graph import GraphEngine
from albert_qa.engines.stream import stream_logits
from albert_qa.ensemble import Ensemble
from albert_qa.errors import InputError, located
from albert_qa.files import PathLike, atomic_folder
from albert_qa.models.build import assemble
from albert_qa.models.variables import get_arrays
from albert_qa.progress import Progress
from albert_qa.records import Answer, Example, SpanLogits
from albert_qa.text.tokenizer import Tokenizer
from albert_qa.text.windows import cut_windows
from albert_qa.weights import folder
from albert_qa.weights.checkpoint import Checkpoint
from albert_qa.weights.sources import SHIPPED, is_ensemble, load_reader_checkpoint


class Reader(Answerer):
    """Answers questions from text, or abstains.

    `Reader.load` reads one from disk. The constructor takes a model from
    `build_model` that you have trained yourself.
    """

    def __init__(
        self,
        model: keras.Model,
        tokenizer: Tokenizer,
        reading: ReadingConfig | None = None,
    ) -> None:
        if "head" not in (layer.name for layer in model.layers):
            raise InputError('the model has no head; build it with head="linear"')
        if model.get_layer("head").is_untrained():
            raise InputError("the model's answer head is untrained; train it first")
        encoder = model.get_layer("encoder").config
        described = Checkpoint(encoder, {}, tokenizer=tokenizer, reading=reading)
        self.model = model
        self.tokenizer = described.require_tokenizer()
        self.reading = described.reading_with()
        self._engine = GraphEngine(model)

    @classmethod
    def load(
        cls,
        model: PathLike | None = None,
        *,
        dtype: str = "auto",
        max_length: int | None = None,
        stride: int | None = None,
        max_answer_length: int | None = None,
    ) -> "Reader | Ensemble":
        """Loads any MODEL, or the shipped reader. Unset options are the model's own."""
        source = SHIPPED if model is None else model
        options: dict[str, Any] = {
            "max_length": max_length,
            "stride": stride,
            "max_answer_length": max_answer_length,
        }
        if is_ensemble(source):
            return Ensemble.load(source, dtype=dtype, **options)
        checkpoint = load_reader_checkpoint(source, **options)
        with located(source):
            return cls.from_checkpoint(checkpoint, dtype)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, dtype: str) -> "Reader":
        model = assemble(checkpoint, dtype)
        return cls(model, checkpoint.require_tokenizer(), checkpoint.reading)

    def _answer_each(
        self, examples: list[Example], show_progress: bool
    ) -> Iterator[tuple[str, Answer]]:
        stream = self.logits(examples, show_progress=show_progress)
        return decode_stream(stream, self.reading)

    def _answer_together(
        self, examples: list[Example], top_k: int, show_progress: bool
    ) -> list[Answer]:
        stream = self.logits(examples, show_progress=show_progress)
        return SpanPool.of(stream, self.reading, top_k).answers()

    def logits(
        self, examples: Sequence[Example], *, show_progress: bool = False
    ) -> Iterator[SpanLogits]:
        """The scores of every window of the examples, in no fixed order."""
        windows = cut_windows(examples, self.tokenizer, self.reading)
        with Progress("Reading", len(examples), shown=show_progress) as progress:
            for logits in stream_logits(self._engine, windows):
                progress.add(1 / logits.window.count)
                yield logits

    def checkpoint(self) -> Checkpoint:
        """The reader's present weights and settings."""
        return Checkpoint(
            self.model.get_layer("encoder").config,
            get_arrays(self.model),
            self.model.get_layer("head").config,
            self.tokenizer,
            self.reading,
        )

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
        exporters.export(self.checkpoint(), path, format, dtype)
