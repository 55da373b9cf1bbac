"""`optimize`: the fastest form of a reader that keeps its F1."""

import logging
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from albert_qa.answers.metrics import score_answer
from albert_qa.config import CHARACTER_HEADS, EncoderConfig
from albert_qa.engines import compiled, tracing
from albert_qa.errors import InputError, located
from albert_qa.files import PathLike, require_unused_folder
from albert_qa.hardware import import_tensorflow
from albert_qa.reader import Reader
from albert_qa.records import Example, Floats, Label, Window
from albert_qa.text.passages import windows_to_read
from albert_qa.weights.checkpoint import Checkpoint
from albert_qa.weights.sources import SHIPPED, load_reader_checkpoint

log = logging.getLogger(__name__)

FEWEST_QUESTIONS = 40
FEWEST_TO_DROP = 400  # questions; with fewer, a loss of one point could not be seen
_MOST_SCORED, _MEASURED = 2000, 48  # questions
# Seconds, so that a large model is done in 20 minutes too.
_TO_SCORE, _TO_TRACE = 200, 120
# Of the context, in the mean over the layers. Three are tried, by halving.
_SHARES_READ = (0.75, 0.66, 0.59, 0.53, 0.49, 0.45, 0.41)


@dataclass(frozen=True, slots=True)
class Trial:
    name: str
    f1: float
    per_second: float
    allowed: bool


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
    """Tunes on half of the questions, checks on the others, and writes a folder."""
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
    original = load_reader_checkpoint(source := model or SHIPPED).unoptimized()
    tuned, others = _halves(examples)
    with located(source):
        if not isinstance(original.encoder, EncoderConfig):
            raise InputError("only an ALBERT, BERT or RoBERTa reader can be optimized")
        ranges = tracing.ranges(original, _windows(original, tuned[:_MEASURED]), dtype)
        if not ranges:
            raise InputError("the questions have no text to read")
    judge = _Judge(original, others[:_MOST_SCORED], max_f1_drop, dtype)
    int8 = replace(original, ranges=ranges)
    base, name = (int8, "int8, ") if judge.allows("int8", int8) else (original, "")
    # A recurrent head would read the gaps that dropping leaves.
    recurrent = original.head and original.head.kind in CHARACTER_HEADS
    if len(examples) < FEWEST_TO_DROP:
        log.info("Tokens are dropped only with %d questions or more", FEWEST_TO_DROP)
    elif not recurrent and len(original.encoder.block_order) > 1:
        _try_dropping(judge, base, name, tuned, dtype)
    chosen = max((t for t in judge.forms if t.allowed), key=lambda t: t.per_second)
    Reader.from_checkpoint(judge.forms[chosen], dtype).save(out)
    return Optimized(list(judge.forms), chosen, len(judge.examples), judge.labelled)


def _halves(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Each in random order. They share one context at most."""
    rng = np.random.default_rng(0)
    place = {example.context: rng.random() for example in examples}
    ordered = sorted(examples, key=lambda example: place[example.context])
    halves = ordered[: len(ordered) // 2], ordered[len(ordered) // 2 :]
    first, second = ([own[i] for i in rng.permutation(len(own))] for own in halves)
    return first, second


def _windows(checkpoint: Checkpoint, examples: Sequence[Example]) -> Iterator[Window]:
    tokenizer, reading = checkpoint.require_tokenizer(), checkpoint.reading_with()
    return windows_to_read(examples, tokenizer, reading, quiet=True)


class _Judge:
    """Times and scores forms of a reader, on as many questions as time allows."""

    def __init__(
        self,
        original: Checkpoint,
        examples: list[Example],
        max_f1_drop: float,
        dtype: str,
    ) -> None:
        self._max_f1_drop, self._dtype = max_f1_drop, dtype
        probe = examples[: FEWEST_QUESTIONS // 2]
        _, per_second = _answered(original, probe, dtype)
        self.examples = examples[: max(int(_TO_SCORE * per_second), len(probe))]
        texts, per_second = _answered(original, self.examples, dtype)
        self.labelled = all(example.answers is not None for example in self.examples)
        if not self.labelled:
            self.examples = [
                replace(example, answers=(Label(text),) if text else ())
                for example, text in zip(self.examples, texts, strict=True)
            ]
        self._before = self._f1s(texts)
        first = Trial("original", float(self._before.mean()), per_second, True)
        self.forms = {first: original}

    def allows(self, name: str, form: Checkpoint, *, margin: bool = False) -> bool:
        """With `margin`, the loss must be a standard error below the limit.

        The boldest of several forms to pass is likely to have been lucky.
        """
        texts, per_second = _answered(form, self.examples, self._dtype)
        f1s = self._f1s(texts)
        losses = self._before - f1s
        error = margin * losses.std() / math.sqrt(len(losses))
        allowed = bool(losses.mean() + error <= self._max_f1_drop)
        self.forms[Trial(name, float(f1s.mean()), per_second, allowed)] = form
        return allowed

    def _f1s(self, texts: Sequence[str]) -> Floats:
        pairs = zip(self.examples, texts, strict=True)
        return np.array([100 * score_answer(e, text)[1] for e, text in pairs])


def _answered(
    checkpoint: Checkpoint, examples: Sequence[Example], dtype: str
) -> tuple[list[str], float]:
    """The answers, and how many came each second."""
    reader = Reader.from_checkpoint(checkpoint, dtype)
    reader.keep_loaded()
    started = time.perf_counter()
    answers = reader.predict(examples, show_progress=True).values()
    return [a.text for a in answers], len(answers) / (time.perf_counter() - started)


def _try_dropping(
    judge: _Judge, base: Checkpoint, name: str, tuned: Sequence[Example], dtype: str
) -> None:
    import_tensorflow()
    from albert_qa.training.probes import Probes, drop_depths

    assert isinstance(base.encoder, EncoderConfig)
    depths, windows = drop_depths(base.encoder), _windows(base, tuned)
    probes = Probes(
        base.encoder, tracing.traces(base, windows, depths, dtype, _TO_TRACE)
    )
    shares: Sequence[float] = _SHARES_READ
    while shares:
        share = shares[middle := len(shares) // 2]
        form, title = probes.added_to(base, share), f"{name}reading {share:.0%}"
        passed = judge.allows(title, form, margin=True)
        shares = shares[middle + 1 :] if passed else shares[:middle]
