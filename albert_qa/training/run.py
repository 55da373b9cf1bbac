"""`train`: from data to a model folder."""

import logging
import os
from collections.abc import Iterable
from dataclasses import asdict, fields
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from albert_qa.answers.metrics import labelled
from albert_qa.config import DEFAULT_BACKBONE, HeadConfig, TrainingConfig
from albert_qa.datasets import read_examples
from albert_qa.datasets.labels import repair_labels
from albert_qa.datasets.pairs import read_for_t5
from albert_qa.errors import InputError, list_some, located
from albert_qa.files import PathLike
from albert_qa.generative_reader import GenerativeReader
from albert_qa.models.build import assemble
from albert_qa.models.start import new_baseline, with_head
from albert_qa.reader import Reader, reader_of
from albert_qa.records import Example, TextPair, examples_digest
from albert_qa.text.pieces import PieceTokenizer
from albert_qa.training.loop import Loop
from albert_qa.training.presets import preset_settings
from albert_qa.training.state import RunFolder
from albert_qa.training.step import TrainStep, default_strategy
from albert_qa.training.tasks import Pairs, PlainText, Questions, Task
from albert_qa.weights.checkpoint import Checkpoint, arrays_digest
from albert_qa.weights.sources import load_checkpoint

log = logging.getLogger(__name__)

Data: TypeAlias = PathLike | Iterable[Example] | Iterable[TextPair] | Iterable[str]

_READING_OPTIONS = ("max_length", "stride", "max_answer_length", "max_windows")


def train(
    data: Data,
    *,
    out: PathLike,
    model: PathLike | None = None,
    head: str | None = None,
    dev: Data | None = None,
    preset: str | None = None,
    causal: bool = True,
    character_vectors: PathLike | None = None,
    word_vectors: PathLike | None = None,
    dtype: str = "auto",
    pass_tokens: int | None = None,
    save_every: float = 180,
    strategy: tf.distribute.Strategy | None = None,
    **settings: Any,
) -> Reader | GenerativeReader:
    """Fine-tunes `model` into the folder `out`. The same call again resumes.

    Args:
        data: A file of labelled questions, or examples. For T5 also a file with
            source and target columns, `TextPair`s, or plain text.
        out: A new folder, or that of the run to resume.
        model: Any MODEL; by default albert/albert-base-v2.
        head: By default the model's own, or else "linear". Another head starts anew
            on the model's encoder.
        dev: Questions to score after each epoch. The best model is kept.
        preset: The paper's settings, such as "paper-base". Given settings win.
        causal: Whether a new `gru_self_attention` head looks only backwards.
        character_vectors: A file in GloVe's format, for a new head's characters.
        word_vectors: A GloVe file, for a new `bidaf`.
        dtype: "auto", "float32" or "bfloat16".
        pass_tokens: The most tokens that a device takes at once. Larger batches
            accumulate gradients, so this changes memory but not the result.
        save_every: Seconds between saves of the state.
        strategy: By default, mirrored over all visible GPUs.
        settings: `max_length`, `stride`, `max_answer_length`, `max_windows`, and
            the fields of `TrainingConfig`, such as `epochs` and `seed`.
    """
    given = {name: value for name, value in settings.items() if value is not None}
    settings = (preset_settings(preset, head) if preset else {}) | given
    usual_model = settings.pop("model", None)
    options = {name: settings.pop(name, None) for name in _READING_OPTIONS}
    if unknown := settings.keys() - {field.name for field in fields(TrainingConfig)}:
        raise InputError(f"train has no setting {list_some(sorted(unknown))}")
    config = TrainingConfig(**settings)
    if pass_tokens is not None and pass_tokens < 1:
        raise InputError(f"--pass-tokens must be at least 1, got {pass_tokens}")
    source = model or usual_model
    given_start = _load(source) if source else None
    is_t5 = given_start is not None and given_start.encoder.architecture == "t5"
    examples = _sample(_items(data, is_t5), config)
    dev_examples = [] if dev is None else _items(dev, is_t5)
    if dev_examples and type(dev_examples[0]) is not type(examples[0]):
        raise InputError(
            f"{_name_of(dev)}: not the same kind of data as {_name_of(data)}"
        )

    start = _start(given_start, head, examples, word_vectors)
    kind = head or (None if is_t5 else (start.head or HeadConfig()).kind)
    if kind:
        start = with_head(
            start, kind, causal=causal, character_vectors=character_vectors
        )
    tokenizer = start.require_tokenizer()
    reading = start.reading_with(**options).uncalibrated()
    config = config.with_rates(start.encoder, new_head=bool(start.untrained))
    identity = {
        "data": examples_digest(examples),
        "dev": examples_digest(dev_examples),
        "model": arrays_digest(start.arrays),
        "head": kind,
        "causal": causal,
    }
    run = RunFolder(Path(out), identity | asdict(reading) | asdict(config))
    if run.finished:
        log.info("%s: this run has already finished", out)
        return reader_of(load_checkpoint(run.path), dtype)

    with located(_name_of(data)):
        longest = options["max_answer_length"]
        task: Task
        if isinstance(examples[0], Example):
            task = Questions(examples, dev_examples, tokenizer, reading, not longest)
        elif isinstance(examples[0], str):
            task = PlainText(examples, dev_examples, start, reading, config)
        else:
            assert isinstance(tokenizer, PieceTokenizer)
            task = Pairs(
                examples,
                dev_examples,
                tokenizer,
                reading,
                longest or reading.max_length,
            )

    strategy = strategy or default_strategy()
    keras.utils.set_random_seed(config.seed)
    with strategy.scope():
        network = assemble(start, dtype)
    keras_model = network.model if is_t5 else network
    log.info(
        "Training on %s, in %s on %d device(s)",
        task.description,
        keras_model.get_layer("encoder").compute_dtype,
        strategy.num_replicas_in_sync,
    )
    step = TrainStep(keras_model, strategy, config, pass_tokens)
    holder = GenerativeReader if is_t5 else Reader
    # Made on first use, when the head is no longer untrained.
    trained = cache(lambda: holder(network, tokenizer, task.reading))
    with run.claimed():
        Loop(trained, step, run, config, task).run(save_every)
    return reader_of(load_checkpoint(run.path), dtype)


def _load(source: PathLike) -> Checkpoint:
    checkpoint = load_checkpoint(source)
    with located(source):
        checkpoint.require_tokenizer()
    return checkpoint


def _start(
    given: Checkpoint | None,
    head: str | None,
    examples: list[Example],
    word_vectors: PathLike | None,
) -> Checkpoint:
    if head != "bidaf" or (given and given.encoder.architecture in ("words", "t5")):
        if word_vectors:
            raise InputError("--word-vectors needs a new bidaf head")
        return given or _load(DEFAULT_BACKBONE)
    if given:
        log.warning("bidaf has no encoder, so it takes nothing from --model")
    texts = (text for e in examples for text in (e.question, e.context))
    return new_baseline(texts, word_vectors)


def _name_of(data: Data | None) -> object:
    return data if isinstance(data, str | os.PathLike) else "the examples"


def _items(data: Data, is_t5: bool) -> list[Any]:
    """Labelled questions or, for T5, pairs or texts."""
    items: Any
    if isinstance(data, str | os.PathLike):
        items = read_for_t5(data) if is_t5 else read_examples(data)
    else:
        items = list(data)
        if all(isinstance(item, Example) for item in items):
            items = repair_labels(items)
    with located(_name_of(data)):
        if not items or isinstance(items[0], Example):
            return labelled(items)
        if not is_t5:
            raise InputError("only a T5 model trains on pairs or on plain text")
    return list(items)


def _sample(examples: list[Any], config: TrainingConfig) -> list[Any]:
    """A random `max_examples` of them, in their order."""
    order = np.random.default_rng(config.seed).permutation(len(examples))
    return [examples[index] for index in np.sort(order[: config.max_examples])]
