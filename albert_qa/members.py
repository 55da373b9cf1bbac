"""An ensemble's members: each runs alone, and its logits are kept on disk."""

import gc
import hashlib
import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from albert_qa.config import ReadingConfig
from albert_qa.errors import InputError
from albert_qa.files import PathLike
from albert_qa.records import Example, Floats, SpanLogits, examples_digest
from albert_qa.text.tokenizer import Tokenizer
from albert_qa.text.windows import cut_windows
from albert_qa.weights import folder, hdf5
from albert_qa.weights.checkpoint import Checkpoint, arrays_digest
from albert_qa.weights.sources import load_reader_checkpoint

if TYPE_CHECKING:
    from albert_qa.reader import Reader

log = logging.getLogger(__name__)

_FEWEST_CACHED = 100  # questions; fewer are quicker to answer again than to keep


@dataclass(frozen=True, slots=True, eq=False)
class MemberLogits:
    """What is left of a member once it has run: 8 bytes for each token."""

    tokenizer: Tokenizer
    reading: ReadingConfig
    table: Floats  # [start or end, the positions of all windows in order]

    def by_example(self, examples: Sequence[Example]) -> Iterator[list[SpanLogits]]:
        """For each example in turn, its windows' logits."""
        windows = cut_windows(examples, self.tokenizer, self.reading, quiet=True)
        groups = groupby(windows, key=lambda window: window.example)
        owner, own = next(groups, (None, iter(())))
        used = 0
        for example in examples:
            logits = []
            if example is owner:
                for window in own:
                    start, end = self.table[:, used : (used := used + len(window))]
                    logits.append(SpanLogits(window, start, end))
                owner, own = next(groups, (None, iter(())))
            yield logits


class Member:
    """A `Reader`, or a MODEL that is loaded only while it runs."""

    def __init__(
        self, source: "Reader | PathLike", dtype: str = "auto", **options: int | None
    ) -> None:
        self._source, self._dtype, self._options = source, dtype, options

    def checkpoint(self) -> Checkpoint:
        if isinstance(self._source, str | os.PathLike):
            return load_reader_checkpoint(self._source, **self._options)
        return self._source.checkpoint()

    def run(self, examples: Sequence[Example], show_progress: bool) -> MemberLogits:
        from albert_qa.models.precision import policy_for
        from albert_qa.reader import Reader

        reader = self._source if isinstance(self._source, Reader) else None
        if reader and len(examples) < _FEWEST_CACHED:
            table = _table(reader, examples, show_progress)
            return MemberLogits(reader.tokenizer, reader.reading, table)
        checkpoint = self.checkpoint()
        tokenizer, reading = checkpoint.require_tokenizer(), checkpoint.reading_with()
        path = None
        if len(examples) >= _FEWEST_CACHED:
            encoder = reader and reader.model.get_layer("encoder")
            policy = encoder.dtype_policy.name if encoder else policy_for(self._dtype)
            path = _cache_file(checkpoint, examples, policy)
            with suppress(InputError):  # absent or damaged: compute it again
                return MemberLogits(
                    tokenizer, reading, hdf5.read_arrays(path)[0]["logits"]
                )
        reader = reader or Reader.from_checkpoint(checkpoint, self._dtype)
        table = _table(reader, examples, show_progress)
        del reader, checkpoint
        gc.collect()  # a Keras model is freed only with its cycles
        if path:
            _keep(path, table)
        return MemberLogits(tokenizer, reading, table)


def _table(
    reader: "Reader", examples: Sequence[Example], show_progress: bool
) -> Floats:
    order = {example.id: index for index, example in enumerate(examples)}
    parts = {
        (order[s.window.example.id], s.window.index): np.stack([s.start, s.end])
        for s in reader.logits(examples, show_progress=show_progress)
    }
    empty = np.zeros((2, 0), np.float32)
    return np.concatenate([empty, *(parts[key] for key in sorted(parts))], axis=1)


def _cache_file(
    checkpoint: Checkpoint, examples: Sequence[Example], policy: str
) -> Path:
    reading = checkpoint.reading_with()
    settings: list[Any] = [
        folder.FORMAT_VERSION,
        arrays_digest(checkpoint.arrays),
        asdict(checkpoint.encoder),
        checkpoint.head and asdict(checkpoint.head),
        hashlib.sha256(
            checkpoint.require_tokenizer().files["tokenizer.json"]
        ).hexdigest(),
        (reading.max_length, reading.stride, policy),
        examples_digest(examples),
    ]
    fingerprint = hashlib.sha256(json.dumps(settings).encode()).hexdigest()
    cache = os.environ.get("ALBERT_QA_CACHE") or "~/.cache/albert_qa"
    return Path(cache).expanduser() / "logits" / f"{fingerprint}.h5"


def _keep(path: Path, table: Floats) -> None:
    try:
        hdf5.write_arrays(path, {"logits": table}, format_version=folder.FORMAT_VERSION)
    except OSError as error:
        log.warning("%s: the logits were not cached: %s", path.parent, error.strerror)
