"""What a run learns from, and how its dev data is scored."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from albert_qa.answers.metrics import evaluate
from albert_qa.answers.overlap import score_texts
from albert_qa.config import ReadingConfig, TrainingConfig
from albert_qa.errors import InputError
from albert_qa.generator import Generator
from albert_qa.records import Example, TextPair
from albert_qa.text.pieces import END, PieceTokenizer
from albert_qa.text.tokenizer import Tokenizer
from albert_qa.training.batches import (
    label_windows,
    sampled,
    unrelated_pairs,
    usual_answer_length,
)
from albert_qa.training.distillation import (
    beliefs_of,
    softened_windows,
    with_teachers_labels,
)
from albert_qa.training.excerpts import excerpt
from albert_qa.training.sequences import TokenPair, as_pair, corrupted
from albert_qa.weights.checkpoint import Checkpoint

log = logging.getLogger(__name__)


class DevScore(NamedTuple):
    main: float  # the best model has the highest
    all: Mapping[str, float]
    summary: str


class Task(ABC):
    description: str
    reading: ReadingConfig
    dev: Sequence[Any]

    @abstractmethod
    def epoch(self, config: TrainingConfig, seed: Sequence[int]) -> list[Any]:
        """Items that have a length. Every epoch has as many."""

    def prepared(self, item: Any, shorten: bool) -> Any:
        """The item as the model learns from it."""
        return item

    @abstractmethod
    def score(self, trained: Any) -> DevScore: ...


class Questions(Task):
    def __init__(
        self,
        examples: Sequence[Example],
        dev: Sequence[Example],
        tokenizer: Tokenizer,
        reading: ReadingConfig,
        fit_answer_length: bool,
        teacher: Any = None,
    ) -> None:
        if teacher:
            beliefs = beliefs_of(teacher, examples)
            examples = with_teachers_labels(examples, beliefs)
        self._windows = label_windows(examples, tokenizer, reading)
        if teacher:
            self._windows = softened_windows(self._windows, beliefs)
        self._writes = isinstance(tokenizer, PieceTokenizer)
        if fit_answer_length:
            longest = max(reading.max_answer_length, usual_answer_length(self._windows))
            reading = replace(reading, max_answer_length=longest)
        questions = len({id(item.window.example) for item in self._windows})
        self.description = f"{len(self._windows)} windows of {questions} questions"
        self.dev, self.reading = dev, reading

    def epoch(self, config: TrainingConfig, seed: Sequence[int]) -> list[Any]:
        windows = sampled(self._windows, config.max_empty_windows, seed)
        return windows + unrelated_pairs(windows, config.unrelated or 0, seed)

    def prepared(self, item: Any, shorten: bool) -> Any:
        item = excerpt(item) if shorten else item
        return as_pair(item) if self._writes else item

    def score(self, trained: Any) -> DevScore:
        scores = evaluate(self.dev, trained.predict(self.dev, show_progress=True))
        # Abstaining on everything scores well overall, so the two kinds are shown.
        kinds = {"answerable": "HasAns_f1", "unanswerable": "NoAns_f1"}
        split = ", ".join(
            f"{n} {scores[k]:.2f}" for n, k in kinds.items() if k in scores
        )
        percentages = {
            key: value for key, value in scores.items() if "total" not in key
        }
        return DevScore(
            scores.f1,
            percentages,
            f"EM {scores.exact:.2f}, F1 {scores.f1:.2f} ({split})",
        )


class Pairs(Task):
    """Sources are cut to `max_length` tokens, and targets to `longest_target`."""

    def __init__(
        self,
        pairs: Sequence[TextPair],
        dev: Sequence[TextPair],
        tokenizer: PieceTokenizer,
        reading: ReadingConfig,
        longest_target: int,
    ) -> None:
        limits, cut = (reading.max_length, longest_target), 0

        def encoded(pair: TextPair) -> TokenPair:
            nonlocal cut
            both = [tokenizer.ids(text) for text in (pair.source, pair.target)]
            cut += any(len(ids) > most for ids, most in zip(both, limits, strict=True))
            return TokenPair(
                *(
                    [*ids[:-1][: most - 1], END]
                    for ids, most in zip(both, limits, strict=True)
                )
            )

        self._pairs, self.dev = list(map(encoded, pairs)), list(map(encoded, dev))
        self._targets = [pair.target for pair in dev]
        self.description, self.reading = f"{len(pairs)} pairs", reading
        if cut:
            log.warning("Pairs cut to %d source and %d target tokens: %d", *limits, cut)

    def epoch(self, config: TrainingConfig, seed: Sequence[int]) -> list[Any]:
        return self._pairs

    def score(self, trained: Generator) -> DevScore:
        return _generation_score(trained, self.dev, self._targets)


class PlainText(Task):
    """Span corruption, with other spans in each epoch."""

    def __init__(
        self,
        texts: Sequence[str],
        dev: Sequence[str],
        start: Checkpoint,
        reading: ReadingConfig,
        config: TrainingConfig,
    ) -> None:
        assert isinstance(start.tokenizer, PieceTokenizer)
        self._tokenizer, self.reading = start.tokenizer, reading
        if self._tokenizer.first_sentinel >= start.encoder.vocab_size:
            raise InputError("plain text needs a model that has sentinels")
        if not (stretches := self._stretches(texts)):
            raise InputError("there is no text to train on")
        order = np.random.default_rng(config.seed).permutation(len(stretches))
        self._own = [stretches[index] for index in order[: config.max_examples]]
        self.dev = self._corrupted(self._stretches(dev), [0])
        self.description = f"{len(self._own)} stretches of text"

    def epoch(self, config: TrainingConfig, seed: Sequence[int]) -> list[Any]:
        return self._corrupted(self._own, seed)

    def score(self, trained: Generator) -> DevScore:
        targets = [self._tokenizer.decode(pair.target) for pair in self.dev]
        return _generation_score(trained, self.dev, targets)

    def _stretches(self, texts: Sequence[str]) -> list[list[int]]:
        size = self.reading.max_length - 1
        every = (self._tokenizer.encode(text).ids for text in texts)
        return [
            ids[at : at + size].tolist()
            for ids in every
            for at in range(0, len(ids) - 1, size)
        ]

    def _corrupted(
        self, stretches: list[list[int]], seed: Sequence[int]
    ) -> list[TokenPair]:
        rng = np.random.default_rng(seed)
        return [corrupted(ids, self._tokenizer, rng) for ids in stretches]


def _generation_score(
    trained: Generator, dev: Sequence[TokenPair], targets: Sequence[str]
) -> DevScore:
    longest = max(len(pair.target) for pair in dev)
    outputs = trained.generate_ids(
        [pair.source for pair in dev], longest, show_progress=True
    )
    scores = score_texts(list(map(trained.tokenizer.decode, outputs)), targets)
    summary = ", ".join(
        f"{n.upper().replace('_', '-')} {v:.2f}" for n, v in scores.items()
    )
    return DevScore(scores["bleu"], scores, summary)
