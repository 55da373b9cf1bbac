"""A trained model with its tokenizer and settings: examples in, answers out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext

import keras

from albert_qa import export as exporters
from albert_qa.answers.decoding import SpanPool
from albert_qa.config import ReadingConfig
from albert_qa.engines.graph import GraphEngine
from albert_qa.engines.stream import stream_logits
from albert_qa.errors import InputError, list_some, located
from albert_qa.files import PathLike, atomic_folder
from albert_qa.models.build import assemble
from albert_qa.models.variables import get_arrays
from albert_qa.progress import progress
from albert_qa.records import Answer, Example, SpanLogits
from albert_qa.text.tokenizer import Tokenizer
from albert_qa.text.windows import cut_windows
from albert_qa.weights import folder
from albert_qa.weights.checkpoint import Checkpoint
from albert_qa.weights.sources import SHIPPED, load_checkpoint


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
        return self.predict([Example("", question, context)])[""]

    def search(
        self, question: str, documents: Mapping[str, str], top_k: int = 1
    ) -> list[Answer]:
        """The best distinct answers in texts by name. Empty if the reader abstains."""
        if top_k < 1:
            raise InputError(f"--top-k must be at least 1, got {top_k}")
        examples = (Example(name, question, text) for name, text in documents.items())
        pool = SpanPool(self.reading, top_k)
        for logits in self.logits(examples):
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
        answers = dict.fromkeys(ids, SpanPool(self.reading).best())
        bar = progress("Answering", len(examples))
        with bar if show_progress else nullcontext(str) as advance:
            for key, answer in self._answer_all(examples):
                answers[key] = answer
                advance("")
        return answers

    def logits(self, examples: Iterable[Example]) -> Iterator[SpanLogits]:
        """The scores of every window of the examples, in no fixed order."""
        windows = cut_windows(examples, self.tokenizer, self.reading)
        return stream_logits(self._engine, windows)

    def _answer_all(self, examples: list[Example]) -> Iterator[tuple[str, Answer]]:
        """Yields each answer as soon as the last of its windows has been read."""
        pools: dict[str, SpanPool] = {}
        unread: dict[str, int] = {}
        for logits in self.logits(examples):
            key = logits.window.example.id
            if key not in pools:
                pools[key], unread[key] = SpanPool(self.reading), logits.window.count
            pools[key].add(logits)
            unread[key] -= 1
            if not unread[key]:
                del unread[key]
                yield key, pools.pop(key).best()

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
