"""`optimize`: the fastest form of a reader that keeps its F1."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from albert_qa.answers.metrics import evaluate
from albert_qa.config import EncoderConfig
from albert_qa.engines import compiled, quantization
from albert_qa.errors import InputError, located
from albert_qa.files import PathLike, require_unused_folder
from albert_qa.reader import Reader
from albert_qa.records import Answer, Example, Label
from albert_qa.text.passages import windows_to_read
from albert_qa.text.windows import pack
from albert_qa.weights.checkpoint import Arrays, Checkpoint
from albert_qa.weights.sources import SHIPPED, load_reader_checkpoint

FEWEST_QUESTIONS = 40
_MOST_TUNED, _MOST_SCORED = 64, 2000  # questions
_SECONDS_TO_SCORE = 240  # for each form, so that a large model is done in 20 minutes


@dataclass(frozen=True, slots=True)
class Trial:
    name: str
    f1: float
    per_second: float


@dataclass(frozen=True, slots=True)
class Optimized:
    """The first trial is the original, which is chosen if no other will do."""

    trials: list[Trial]
    chosen: Trial
    questions: int  # that were scored, and not tuned on
    labelled: bool  # or else scored against the original's answers


def optimize(
    examples: Iterable[Example],
    *,
    out: PathLike,
    model: PathLike | None = None,
    max_f1_drop: float = 1.0,
    dtype: str = "auto",
) -> Optimized:
    """Tries int8 on some of the questions, checks it on others, and writes a folder."""
    examples = list(examples)
    if not max_f1_drop >= 0:
        raise InputError(f"--max-f1-drop must be at least 0, got {max_f1_drop}")
    if len(examples) < FEWEST_QUESTIONS:
        raise InputError(
            f"{len(examples)} questions are too few; give {FEWEST_QUESTIONS}"
        )
    if not compiled.is_best_here():
        raise InputError("optimize is for CPUs that run OpenVINO")
    require_unused_folder(out)
    original = replace(load_reader_checkpoint(source := model or SHIPPED), ranges={})
    with located(source):
        if not isinstance(original.encoder, EncoderConfig):
            raise InputError("only an ALBERT, BERT or RoBERTa reader can be optimized")
        order = np.random.default_rng(0).permutation(len(examples))
        shuffled = (examples[index] for index in order)
        tuned = list(islice(shuffled, min(len(examples) // 4, _MOST_TUNED)))
        ranges, seconds = _ranges(original, tuned, dtype)
    affordable = int(_SECONDS_TO_SCORE * len(tuned) / seconds)
    scored = list(
        islice(shuffled, min(max(affordable, FEWEST_QUESTIONS), _MOST_SCORED))
    )

    narrow = {name: r for name, r in ranges.items() if not name.endswith("project")}
    forms = {
        "original": original,
        "int8 but for the feed-forward output": replace(original, ranges=narrow),
        "int8": replace(original, ranges=ranges),
    }
    runs = {name: _timed(form, scored, dtype) for name, form in forms.items()}
    if not (labelled := all(example.answers is not None for example in scored)):
        texts = {key: answer.text for key, answer in runs["original"][0].items()}
        scored = [
            replace(e, answers=(Label(texts[e.id]),) if texts[e.id] else ())
            for e in scored
        ]
    trials = [
        Trial(name, evaluate(scored, answers).f1, len(scored) / seconds)
        for name, (answers, seconds) in runs.items()
    ]
    allowed = [trial for trial in trials if trial.f1 >= trials[0].f1 - max_f1_drop]
    chosen = max(allowed, key=lambda trial: trial.per_second)
    Reader.from_checkpoint(forms[chosen.name], dtype).save(out)
    return Optimized(trials, chosen, len(scored), labelled)


def _ranges(
    checkpoint: Checkpoint, examples: Sequence[Example], dtype: str
) -> tuple[Arrays, float]:
    """What each product's input ranges over, and the seconds that reading took."""
    graph = quantization.range_graph(
        compiled.import_openvino(), compiled.reader_graph(checkpoint)
    )
    model, started = compiled.compiled(graph, dtype), time.perf_counter()
    windows = windows_to_read(
        examples, checkpoint.require_tokenizer(), checkpoint.reading_with()
    )
    ranges = quantization.ranges_over(model, (pack([window]) for window in windows))
    if not ranges:
        raise InputError("the questions have no text to read")
    return ranges, time.perf_counter() - started


def _timed(
    checkpoint: Checkpoint, examples: Sequence[Example], dtype: str
) -> tuple[dict[str, Answer], float]:
    reader = Reader.from_checkpoint(checkpoint, dtype)
    reader.keep_loaded()
    started = time.perf_counter()
    return reader.predict(examples, show_progress=True), time.perf_counter() - started
