"""From a user's arguments to what a run starts with, and learns from."""

import logging
import os
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from albert_qa.answers.metrics import labelled
from albert_qa.config import DEFAULT_BACKBONE, ReadingConfig, TrainingConfig
from albert_qa.datasets import read_examples
from albert_qa.datasets.labels import repair_labels
from albert_qa.datasets.pairs import read_for_t5
from albert_qa.errors import InputError, located
from albert_qa.files import PathLike
from albert_qa.models.start import new_baseline
from albert_qa.records import Example, TextPair
from albert_qa.text.pieces import PieceTokenizer
from albert_qa.training.tasks import Pairs, PlainText, Questions, Task
from albert_qa.weights.checkpoint import Checkpoint
from albert_qa.weights.sources import load_checkpoint

log = logging.getLogger(__name__)

Data: TypeAlias = PathLike | Iterable[Example] | Iterable[TextPair] | Iterable[str]


def load_start(source: PathLike) -> Checkpoint:
    checkpoint = load_checkpoint(source)
    with located(source):
        checkpoint.require_tokenizer()
    return checkpoint.unoptimized()


def choose_start(
    given: Checkpoint | None,
    head: str | None,
    examples: list[Example],
    word_vectors: PathLike | None,
) -> Checkpoint:
    if head != "bidaf" or (given and given.encoder.architecture in ("words", "t5")):
        if word_vectors:
            raise InputError("--word-vectors needs a new bidaf head")
        return given or load_start(DEFAULT_BACKBONE)
    if given:
        log.warning("bidaf has no encoder, so it takes nothing from --model")
    texts = (text for e in examples for text in (e.question, e.context))
    return new_baseline(texts, word_vectors)


def name_of(data: Data) -> object:
    return data if isinstance(data, str | os.PathLike) else "the examples"


def read_items(data: Data, is_t5: bool, unlabelled: bool = False) -> list[Any]:
    """Labelled questions or, for T5, pairs or texts."""
    items: Any
    if isinstance(data, str | os.PathLike):
        items = read_for_t5(data) if is_t5 else read_examples(data)
    else:
        items = list(data)
        if all(isinstance(item, Example) for item in items):
            items = repair_labels(items)
    with located(name_of(data)):
        if not items or isinstance(items[0], Example):
            return list(items) if unlabelled and items else labelled(items)
        if not is_t5:
            raise InputError("only a T5 model trains on pairs or on plain text")
    return list(items)


def sample(examples: list[Any], config: TrainingConfig) -> list[Any]:
    """A random `max_examples` of them, in their order."""
    order = np.random.default_rng(config.seed).permutation(len(examples))
    return [examples[index] for index in np.sort(order[: config.max_examples])]


def task_for(
    items: list[Any],
    dev: list[Any],
    start: Checkpoint,
    reading: ReadingConfig,
    config: TrainingConfig,
    longest_answer: int | None,
    teacher: Any,
) -> Task:
    tokenizer = start.require_tokenizer()
    if dev and type(dev[0]) is not type(items[0]):
        raise InputError("--dev holds another kind of data")
    if isinstance(items[0], Example):
        return Questions(items, dev, tokenizer, reading, not longest_answer, teacher)
    if teacher:
        raise InputError("--teacher needs questions")
    if isinstance(items[0], str):
        return PlainText(items, dev, start, reading, config)
    assert isinstance(tokenizer, PieceTokenizer)
    return Pairs(items, dev, tokenizer, reading, longest_answer or reading.max_length)
