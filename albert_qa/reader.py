"""A trained model with its tokenizer and settings: examples in, answers out."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from albert_qa.answers.answerer import Answerer
from albert_qa.answers.decoding import SpanPool, decode_stream
from albert_qa.engines import compiled
from albert_qa.engines.stream import Engine, stream_logits
from albert_qa.ensemble import Ensemble
from albert_qa.errors import located
from albert_qa.files import PathLike
from albert_qa.generative_reader import GenerativeReader
from albert_qa.progress import Progress
from albert_qa.records import Answer, Example, SpanLogits
from albert_qa.stored import StoredModel
from albert_qa.text.passages import windows_to_read
from albert_qa.weights.checkpoint import Checkpoint
from albert_qa.weights.sources import SHIPPED, is_ensemble, load_reader_checkpoint


class Reader(StoredModel, Answerer):
    """Answers questions from text, or abstains.

    `Reader.load` reads one from disk. The constructor takes a model from
    `build_model` that you have trained yourself.
    """

    @classmethod
    def load(
        cls,
        model: PathLike | None = None,
        *,
        dtype: str = "auto",
        max_length: int | None = None,
        stride: int | None = None,
        max_answer_length: int | None = None,
        max_windows: int | None = None,
    ) -> "Reader | GenerativeReader | Ensemble":
        """Loads any MODEL, or the shipped reader. Unset options are the model's own."""
        source = SHIPPED if model is None else model
        options: dict[str, Any] = {
            "max_length": max_length,
            "stride": stride,
            "max_answer_length": max_answer_length,
            "max_windows": max_windows,
        }
        if is_ensemble(source):
            return Ensemble.load(source, dtype=dtype, **options)
        reader = reader_of(load_reader_checkpoint(source, **options), dtype)
        with located(source):
            _ = reader.engine  # made now, so that a wrong weight is named now
        return reader

    @cached_property
    def engine(self) -> Engine:
        if self._model is None and compiled.is_best_here():
            graph = compiled.reader_graph(self._stored)
            # In a batch, every window would take as long as the one that keeps most.
            drops = getattr(self._stored.encoder, "drop_depths", ())
            return compiled.CompiledEngine(graph, self.dtype, batched=not drops)
        model = self.model
        from albert_qa.engines.graph import GraphEngine

        return GraphEngine(model)

    def _answer_each(
        self, examples: list[Example], show_progress: bool
    ) -> Iterator[tuple[str, Answer]]:
        stream = self.logits(examples, show_progress=show_progress)
        return decode_stream(stream, self.reading)

    def _answer_together(
        self, examples: list[Example], top_k: int, show_progress: bool
    ) -> list[Answer]:
        stream = self.logits(examples, together=True, show_progress=show_progress)
        return SpanPool.of(stream, self.reading, top_k).answers()

    def logits(
        self,
        examples: Sequence[Example],
        *,
        together: bool = False,
        show_progress: bool = False,
    ) -> Iterator[SpanLogits]:
        """The scores of each window that is read, in no fixed order.

        `together` says that the examples are one question on several documents.
        """
        windows = windows_to_read(examples, self.tokenizer, self.reading, together)
        with Progress("Reading", len(examples), shown=show_progress) as progress:
            for logits in stream_logits(self.engine, windows):
                progress.add(1 / logits.window.count)
                yield logits


def reader_of(checkpoint: Checkpoint, dtype: str) -> Reader | GenerativeReader:
    if checkpoint.encoder.architecture == "t5":
        return GenerativeReader.from_checkpoint(checkpoint, dtype)
    return Reader.from_checkpoint(checkpoint, dtype)
