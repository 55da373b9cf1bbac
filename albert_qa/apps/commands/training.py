"""`train`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import albert_qa
from albert_qa.apps.commands.options import (
    MODEL_HELP,
    Dtype,
    MaxAnswerLength,
    MaxLength,
    MaxWindows,
    Stride,
)
from albert_qa.config import DEFAULT_BACKBONE, HEAD_KINDS, TrainingConfig
from albert_qa.hardware import import_tensorflow
from albert_qa.training.presets import PRESETS

_DEFAULTS = TrainingConfig()


def train(
    invocation: typer.Context,
    data: Annotated[
        Path,
        Argument(
            help="Labelled questions. For T5 also source and target columns, or text."
        ),
    ],
    out: Annotated[Path, Option(help="The model folder to write.")],
    model: Annotated[
        str | None,
        Option(help=f'{MODEL_HELP} Or "shipped". [default: {DEFAULT_BACKBONE}]'),
    ] = None,
    head: Annotated[
        str | None,
        Option(help=f"{', '.join(HEAD_KINDS)}. [default: the model's, or linear]"),
    ] = None,
    dev: Annotated[
        Path | None, Option(help="Questions to score; the best model is kept.")
    ] = None,
    teacher: Annotated[
        str | None,
        Option(help="A reader or an ensemble to learn from. Questions need no label."),
    ] = None,
    preset: Annotated[
        str | None, Option(help=f"The paper's settings: {', '.join(PRESETS)}.")
    ] = None,
    epochs: Annotated[int | None, Option(help=f"[default: {_DEFAULTS.epochs}]")] = None,
    max_examples: Annotated[
        int | None, Option(help="Train on a random sample of this many questions.")
    ] = None,
    batch_size: Annotated[
        int | None,
        Option(help=f"Windows in one update. [default: {_DEFAULTS.batch_size}]"),
    ] = None,
    learning_rate: Annotated[
        float | None,
        Option(help="The peak. [default: 5e-5; above base size 1e-5; T5 3e-4]"),
    ] = None,
    head_learning_rate: Annotated[
        float | None, Option(help="[default: for a new head, 10 times the rate]")
    ] = None,
    warmup: Annotated[
        float | None,
        Option(help=f"The share of steps that warm up. [default: {_DEFAULTS.warmup}]"),
    ] = None,
    weight_decay: Annotated[
        float | None, Option(help=f"[default: {_DEFAULTS.weight_decay}]")
    ] = None,
    max_empty_windows: Annotated[
        int | None,
        Option(
            help="Of a question's windows without its answer, how many to sample. "
            f"[default: {_DEFAULTS.max_empty_windows}]"
        ),
    ] = None,
    excerpts: Annotated[
        float | None,
        Option(
            help="The share of steps, the first, that read short excerpts only. "
            "[default: up to 0.85, for over 2,000 questions]"
        ),
    ] = None,
    unrelated: Annotated[
        float | None,
        Option(
            help="The share of questions also asked of another context. "
            "[default: 0.03, for over 2,000 questions]"
        ),
    ] = None,
    character_vectors: Annotated[
        Path | None, Option(help="A file in GloVe's format, for a new head.")
    ] = None,
    word_vectors: Annotated[Path | None, Option(help="GloVe, for bidaf.")] = None,
    causal: Annotated[
        bool, Option(help="Whether gru_self_attention looks only backwards.")
    ] = True,
    eval_every: Annotated[
        int | None, Option(help="Steps between dev scores. [default: an epoch]")
    ] = None,
    pass_tokens: Annotated[
        int | None,
        Option(help="The most tokens on a device at once; gradients accumulate."),
    ] = None,
    seed: int = _DEFAULTS.seed,
    max_length: MaxLength = None,
    stride: Stride = None,
    max_answer_length: MaxAnswerLength = None,
    max_windows: MaxWindows = None,
    dtype: Dtype = "auto",
) -> None:
    """Fine-tune a model. The same command again resumes."""
    import_tensorflow()
    albert_qa.train(**invocation.params)
    print(out)
