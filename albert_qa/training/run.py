"""`train`: from labelled questions to a model folder."""

import logging
import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from albert_qa.answers.metrics import labelled
from albert_qa.config import DEFAULT_BACKBONE, TrainingConfig
from albert_qa.datasets import read_examples
from albert_qa.datasets.labels import repair_labels
from albert_qa.errors import InputError, located
from albert_qa.files import PathLike
from albert_qa.models.build import assemble
from albert_qa.reader import Reader
from albert_qa.records import Example
from albert_qa.training.batches import label_windows, usual_answer_length
from albert_qa.training.loop import Loop
from albert_qa.training.state import RunFolder, examples_digest
from albert_qa.training.step import TrainStep, default_pass_tokens, default_strategy
from albert_qa.weights.checkpoint import arrays_digest
from albert_qa.weights.sources import load_checkpoint

log = logging.getLogger(__name__)

Data: TypeAlias = PathLike | Iterable[Example]


def train(
    data: Data,
    *,
    out: PathLike,
    model: PathLike = DEFAULT_BACKBONE,
    head: str | None = None,
    dev: Data | None = None,
    max_length: int | None = None,
    stride: int | None = None,
    max_answer_length: int | None = None,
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
        model: Any MODEL. A trained head is kept and trained further.
        head: By default the model's own, or else "linear".
        dev: Questions to score after each epoch. The best model is kept.
        max_length: The window, in tokens. By default the model's own.
        stride: The step between windows. By default the model's own.
        max_answer_length: By default long enough for 99% of the labels.
        dtype: "auto", "float32" or "bfloat16".
        pass_tokens: The most tokens that a device takes at once. Larger batches
            accumulate gradients, so this changes memory but not the result.
        save_every: Seconds between saves of the state.
        strategy: By default, mirrored over all visible GPUs.
        settings: The fields of `TrainingConfig`, such as `epochs` and `seed`.
    """
    config = TrainingConfig(**settings)
    if pass_tokens is not None and pass_tokens < 1:
        raise InputError(f"--pass-tokens must be at least 1, got {pass_tokens}")
    examples = _sample(_labelled_examples(data), config)
    dev_examples = [] if dev is None else _labelled_examples(dev)
    checkpoint = load_checkpoint(model)
    head = head or checkpoint.head or "linear"
    with located(model):
        tokenizer = checkpoint.require_tokenizer()
    options = {
        "max_length": max_length,
        "stride": stride,
        "max_answer_length": max_answer_length,
    }
    reading = checkpoint.reading_with(**options)
    config = replace(config, learning_rate=config.peak_rate(checkpoint.encoder))
    identity = {
        "data": examples_digest(examples),
        "dev": examples_digest(dev_examples),
        "model": arrays_digest(checkpoint.arrays),
        "head": head,
    }
    run = RunFolder(Path(out), identity | asdict(reading) | asdict(config))
    if run.finished:
        log.info("%s: this run has already finished", out)
        return Reader.load(run.path, dtype=dtype)

    with located(_name_of(data)):
        windows = label_windows(examples, tokenizer, reading)
    if max_answer_length is None:
        longest = max(reading.max_answer_length, usual_answer_length(windows))
        reading = replace(reading, max_answer_length=longest)

    strategy = strategy or default_strategy()
    keras.utils.set_random_seed(config.seed)
    with strategy.scope(), located(model):
        network = assemble(checkpoint, head, dtype)
    log.info(
        "Training on %d windows of %d questions, in %s on %d device(s)",
        len(windows),
        len({id(item.window.example) for item in windows}),
        network.get_layer("encoder").compute_dtype,
        strategy.num_replicas_in_sync,
    )
    step = TrainStep(
        network,
        strategy,
        weight_decay=config.weight_decay,
        pass_tokens=pass_tokens or default_pass_tokens(checkpoint.encoder),
    )
    # Made on first use, when the head is no longer untrained.
    reader = cache(lambda: Reader(network, tokenizer, reading))
    with run.claimed():
        Loop(reader, step, run, config, windows, dev_examples).run(save_every)
    return Reader.load(run.path, dtype=dtype)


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
