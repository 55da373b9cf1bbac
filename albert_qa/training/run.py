"""`train`: from labelled questions to a model folder."""

import logging
import os
from collections.abc import Iterable
from dataclasses import asdict, fields, replace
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
from albert_qa.errors import InputError, list_some, located
from albert_qa.files import PathLike
from albert_qa.models.build import assemble
from albert_qa.models.start import new_baseline, with_head
from albert_qa.reader import Reader
from albert_qa.records import Example, examples_digest
from albert_qa.training.batches import label_windows, usual_answer_length
from albert_qa.training.loop import Loop
from albert_qa.training.presets import preset_settings
from albert_qa.training.state import RunFolder
from albert_qa.training.step import TrainStep, default_strategy
from albert_qa.weights.checkpoint import Checkpoint, arrays_digest
from albert_qa.weights.sources import load_checkpoint

log = logging.getLogger(__name__)

Data: TypeAlias = PathLike | Iterable[Example]

_READING_OPTIONS = ("max_length", "stride", "max_answer_length")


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
) -> Reader:
    """Fine-tunes `model` into the folder `out`. The same call again resumes.

    Args:
        data: A file of labelled questions, or examples.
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
        settings: `max_length`, `stride`, `max_answer_length`, and the fields of
            `TrainingConfig`, such as `epochs` and `seed`.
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
    examples = _sample(_labelled_examples(data), config)
    dev_examples = [] if dev is None else _labelled_examples(dev)

    start = _start(model or usual_model, head, examples, word_vectors)
    kind = head or (start.head or HeadConfig()).kind
    start = with_head(start, kind, causal=causal, character_vectors=character_vectors)
    tokenizer, reading = start.require_tokenizer(), start.reading_with(**options)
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
        return Reader.from_checkpoint(load_checkpoint(run.path), dtype)

    with located(_name_of(data)):
        windows = label_windows(examples, tokenizer, reading)
    if options["max_answer_length"] is None:
        longest = max(reading.max_answer_length, usual_answer_length(windows))
        reading = replace(reading, max_answer_length=longest)

    strategy = strategy or default_strategy()
    keras.utils.set_random_seed(config.seed)
    with strategy.scope():
        network = assemble(start, dtype)
    log.info(
        "Training on %d windows of %d questions, in %s on %d device(s)",
        len(windows),
        len({id(item.window.example) for item in windows}),
        network.get_layer("encoder").compute_dtype,
        strategy.num_replicas_in_sync,
    )
    step = TrainStep(network, strategy, config, pass_tokens)
    # Made on first use, when the head is no longer untrained.
    reader = cache(lambda: Reader(network, tokenizer, reading))
    with run.claimed():
        Loop(reader, step, run, config, windows, dev_examples).run(save_every)
    return Reader.from_checkpoint(load_checkpoint(run.path), dtype)


def _start(
    model: PathLike | None,
    head: str | None,
    examples: list[Example],
    word_vectors: PathLike | None,
) -> Checkpoint:
    if model or head != "bidaf":
        source = model or DEFAULT_BACKBONE
        checkpoint = load_checkpoint(source)
        with located(source):
            checkpoint.require_tokenizer()
        if head != "bidaf" or checkpoint.encoder.architecture == "words":
            if word_vectors:
                raise InputError("--word-vectors needs a new bidaf head")
            return checkpoint
        log.warning("bidaf has no encoder, so it takes nothing from %s", source)
    texts = (text for e in examples for text in (e.question, e.context))
    return new_baseline(texts, word_vectors)


def _name_of(data: Data) -> object:
    return data if isinstance(data, str | os.PathLike) else "the examples"


def _labelled_examples(data: Data) -> list[Example]:
    examples = (
        read_examples(data)
        if isinstance(data, str | os.PathLike)
        else repair_labels(data)
    )
    with located(_name_of(data)):
        return labelled(examples)


def _sample(examples: list[Example], config: TrainingConfig) -> list[Example]:
    """A random `max_examples` of them, in their order."""
    order = np.random.default_rng(config.seed).permutation(len(examples))
    return [examples[index] for index in np.sort(order[: config.max_examples])]
