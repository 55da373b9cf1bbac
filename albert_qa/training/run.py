"""`train`: from data to a model folder."""

import logging
import os
from collections.abc import Callable
from dataclasses import asdict, fields
from functools import cache
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from albert_qa.config import HeadConfig, TrainingConfig
from albert_qa.ensemble import Ensemble
from albert_qa.errors import InputError, list_some, located
from albert_qa.files import PathLike
from albert_qa.generative_reader import GenerativeReader
from albert_qa.models.build import assemble
from albert_qa.models.start import with_head
from albert_qa.reader import Reader, reader_of
from albert_qa.records import examples_digest
from albert_qa.stored import StoredModel
from albert_qa.training import plan
from albert_qa.training.cluster import Cluster, default_strategy
from albert_qa.training.loop import Loop
from albert_qa.training.plan import Data
from albert_qa.training.presets import preset_settings
from albert_qa.training.recipe import with_recipe
from albert_qa.training.state import RunFolder, recorded_settings
from albert_qa.training.step import TrainStep
from albert_qa.training.tasks import Task
from albert_qa.weights.checkpoint import Checkpoint, arrays_digest
from albert_qa.weights.sources import load_checkpoint

log = logging.getLogger(__name__)

_READING_OPTIONS = ("max_length", "stride", "max_answer_length", "max_windows")


def train(
    data: Data,
    *,
    out: PathLike,
    model: PathLike | None = None,
    head: str | None = None,
    dev: Data | None = None,
    teacher: PathLike | Reader | GenerativeReader | Ensemble | None = None,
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
        teacher: A reader or an ensemble to learn from. Questions then need no label.
        preset: The paper's settings, such as "paper-base". Given settings win.
        causal: Whether a new `gru_self_attention` head looks only backwards.
        character_vectors: A file in GloVe's format, for a new head's characters.
        word_vectors: A GloVe file, for a new `bidaf`.
        dtype: "auto", "float32" or "bfloat16".
        pass_tokens: The most tokens that a device takes at once. Larger batches
            accumulate gradients, so this changes memory but not the result.
        save_every: Seconds between saves of the state.
        strategy: By default, mirrored over all visible GPUs, and over the workers
            that TF_CONFIG names.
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
    strategy = strategy or default_strategy()  # a cluster must precede all other work
    source = model or usual_model
    given_start = plan.load_start(source) if source else None
    is_t5 = given_start is not None and given_start.encoder.architecture == "t5"
    items = plan.sample(plan.read_items(data, is_t5, unlabelled=bool(teacher)), config)
    dev_items = [] if dev is None else plan.read_items(dev, is_t5)

    start = plan.choose_start(given_start, head, items, word_vectors)
    if kind := head or (None if is_t5 else (start.head or HeadConfig()).kind):
        start = with_head(
            start, kind, causal=causal, character_vectors=character_vectors
        )
    reading = start.reading_with(**options).uncalibrated()
    config = config.with_rates(start.encoder, new_head=bool(start.untrained))
    if isinstance(teacher, str | os.PathLike):
        teacher = Reader.load(teacher, dtype=dtype)
    inputs = {
        "data": examples_digest(items),
        "dev": examples_digest(dev_items),
        "model": arrays_digest(start.arrays),
        "teacher": teacher and teacher.digest(),
        "head": kind,
        "causal": causal,
    }
    cluster = Cluster(strategy)
    with cluster.folder(Path(out)) as path:
        config = with_recipe(config, start.encoder, len(items), recorded_settings(path))
        identity = asdict(reading) | asdict(config) | inputs
        cluster.require_same(identity)
        run = RunFolder(path, identity)
        if run.finished:
            log.info("%s: this run has already finished", out)
        else:
            longest = options["max_answer_length"]
            with located(plan.name_of(data)):
                task = plan.task_for(
                    items, dev_items, start, reading, config, longest, teacher
                )
            step, trained = _built(start, task, config, strategy, dtype, pass_tokens)
            with run.claimed():
                Loop(trained, step, run, config, task, cluster.is_chief).run(save_every)
            cluster.copy_run(path)
        return reader_of(load_checkpoint(path), dtype)


def _built(
    start: Checkpoint,
    task: Task,
    config: TrainingConfig,
    strategy: tf.distribute.Strategy,
    dtype: str,
    pass_tokens: int | None,
) -> tuple[TrainStep, Callable[[], StoredModel]]:
    keras.utils.set_random_seed(config.seed)
    with strategy.scope():
        network = assemble(start, dtype)
    is_t5 = start.encoder.architecture == "t5"
    model = network.model if is_t5 else network
    log.info(
        "Training on %s, in %s on %d device(s)",
        task.description,
        model.get_layer("encoder").compute_dtype,
        strategy.num_replicas_in_sync,
    )
    holder = GenerativeReader if is_t5 else Reader
    # Made on first use, when the head is no longer untrained.
    trained = cache(lambda: holder(network, start.require_tokenizer(), task.reading))
    return TrainStep(model, strategy, config, pass_tokens), trained
