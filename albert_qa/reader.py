"""A trained model with its tokenizer and settings: examples in, answers out."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import keras

from albert_qa import export as exporters
from albert_qa.answers.decoding import SpanPool, decode_stream
from albert_qa.config import ReadingConfig
from albert_qa.engines.graph import GraphEngine
from albert_qa.engines.stream import stream_logits
from albert_qa.errors import InputError, list_some, located
from albert_qa.files import PathLike, atomic_folder
from albert_qa.models.build import assemble
from albert_qa.models.variables import get_arrays
from albert_qa.progress import Progress
from albert_qa.records import Answer, Example, SpanLogits, is_blank, require_question
from albert_qa.text.tokenizer import Tokenizer
from albert_qa.text.windows import cut_windows
from albert_qa.weights import folder
from albert_qa.weights.checkpoint import Checkpoint
from albert_qa.weights.sources import SHIPPED, load_checkpoint

log = logging.getLogger(__name__)


class Reader:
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
    ) -> "Reader":
        """Loads any MODEL, or the shipped reader. Unset options are the model's own."""
        source = SHIPPED if model is None else model
        checkpoint = load_checkpoint(source)
        reading = checkpoint.reading_with(
            max_length=max_length, stride=stride, max_answer_length=max_answer_length
        )
        with located(source):
            if checkpoint.head is None:
                raise InputError(
                    "its answer head is untrained; fine-tune it first with "
                    f"albert-qa train DATA --model {source} --out DIR"
                )
            tokenizer = checkpoint.require_tokenizer()
            return cls(assemble(checkpoint, checkpoint.head, dtype), tokenizer, reading)

    def answer(self, question: str, context: str) -> Answer:
        """The best answer in the context, or an abstention."""
        require_question(question)
        return self.predict([Example("", question, context)])[""]

    def search(
        self,
        question: str,
        documents: Mapping[str, str],
        top_k: int = 1,
        *,
        show_progress: bool = False,
    ) -> list[Answer]:
        """The best distinct answers in texts by name. Empty if the reader abstains."""
        require_question(question)
        if top_k < 1:
            raise InputError(f"--top-k must be at least 1, got {top_k}")
        examples = [Example(name, question, text) for name, text in documents.items()]
        pool = SpanPool(self.reading, top_k)
        for logits in self.logits(examples, show_progress=show_progress):
            pool.add(logits)
        return [
            Answer(s.text, s.start, s.end, pool.confidence(s.score), s.source)
            for s in pool.spans()
        ]

    def predict(
        self, examples: Iterable[Example], *, show_progress: bool = False
    ) -> dict[str, Answer]:
        """An answer for each example, by id, in their order."""
        examples = list(examples)
        ids = Counter(example.id for example in examples)
        if repeated := [key for key, count in ids.items() if count > 1]:
            raise InputError(f"several questions have the id {list_some(repeated)}")
        if blank := [e.id for e in examples if is_blank(e.question)]:
            log.warning("Not answered, being blank: questions %s", list_some(blank))
        answers = dict.fromkeys(ids, SpanPool(self.reading).best())
        stream = self.logits(examples, show_progress=show_progress)
        answers.update(decode_stream(stream, self.reading))
        return answers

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
            self.model.get_layer("head").kind,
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
