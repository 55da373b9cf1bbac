"""A T5 model as a reader. It can write only a span of the context, or nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from albert_qa.answers.answerer import Answerer
from albert_qa.answers.decoding import Span, SpanPool
from albert_qa.engines.stream import batches_of
from albert_qa.generator import BATCH_TOKENS, Generator
from albert_qa.progress import Progress
from albert_qa.records import Answer, Example, Floats, Ints, Window
from albert_qa.text.passages import windows_to_read
from albert_qa.text.pieces import END, PAD
from albert_qa.text.windows import pack
from albert_qa.text.words import widen


@dataclass(slots=True)
class _Copy:
    """A text being written, and the tokens of the context at which it stands."""

    window: Window
    starts: Ints
    length: int
    score: float  # the log probability so far
    is_open: bool

    @property
    def last_token(self) -> int:
        ids = self.window.context.ids
        return int(ids[self.starts[0] + self.length - 1]) if self.is_open else PAD

    def extend(self, log_probs: Floats, most_tokens: int) -> None:
        """By the likeliest of the tokens that follow it in the context, or ends."""
        ids = self.window.context.ids
        starts = self.starts[self.starts + self.length < len(ids)]
        options = ids[starts + self.length] if self.length < most_tokens else ids[:0]
        token = max([END, *options.tolist()], key=log_probs.__getitem__)
        self.score += float(log_probs[token])
        if token == END:
            self.is_open = False
        else:
            self.starts, self.length = starts[options == token], self.length + 1

    def spans(self) -> list[Span]:
        tokens, example = self.window.context, self.window.example
        for first in self.starts[:1]:
            bounds = (
                int(tokens.starts[first]),
                int(tokens.ends[first + self.length - 1]),
            )
            start, end = widen(example.context, *bounds)
            if start < end:
                return [
                    Span(example.context[start:end], start, end, self.score, example.id)
                ]
        return []


class GenerativeReader(Generator, Answerer):
    """A span's score is its log probability, and "no answer" is the empty text's."""

    def pools(
        self,
        examples: Sequence[Example],
        show_progress: bool,
        top_k: int = 1,
        together: bool = False,
    ) -> list[SpanPool]:
        """Each example's candidates."""
        pools = {example.id: SpanPool(self.reading, top_k) for example in examples}
        windows = windows_to_read(examples, self.tokenizer, self.reading, together)
        # Several first tokens may lead to the same words.
        width = 1 if top_k == 1 else 2 * top_k
        with Progress("Reading", len(examples), shown=show_progress) as progress:
            for batch in batches_of(windows, BATCH_TOKENS // width):
                for window, spans, null_score in self._read(batch, width):
                    pools[window.example.id].offer(spans, null_score)
                    progress.add(1 / window.count)
        return list(pools.values())

    def _answer_each(
        self, examples: list[Example], show_progress: bool
    ) -> Iterator[tuple[str, Answer]]:
        for example, pool in zip(
            examples, self.pools(examples, show_progress), strict=True
        ):
            yield example.id, pool.best()

    def _answer_together(
        self, examples: list[Example], top_k: int, show_progress: bool
    ) -> list[Answer]:
        total = SpanPool(self.reading, top_k)
        for pool in self.pools(examples, show_progress, top_k, together=True):
            total.offer(pool.candidates, pool.null_score)
        return total.answers()

    def _read(
        self, batch: list[Window], width: int
    ) -> Iterator[tuple[Window, list[Span], float]]:
        """Goes on greedily from each of a window's `width` likeliest first tokens."""
        step = self.engine(pack(batch)["input_ids"])
        rows = np.arange(len(batch) * width, dtype=np.int32)
        first = step(rows[: len(batch)] * 0, rows[: len(batch)], 1)["log_probs"].copy()
        copies = []
        for window, log_probs in zip(batch, first, strict=True):
            ids = window.context.ids
            ranked = sorted(set(ids.tolist()), key=lambda token: -log_probs[token])
            for token in (ranked + [PAD] * width)[:width]:
                starts = np.flatnonzero(ids == token).astype(np.int32)
                copies.append(
                    _Copy(window, starts, 1, float(log_probs[token]), len(starts) > 0)
                )
        parents = rows // width
        while any(copy.is_open for copy in copies):
            tokens = np.array([copy.last_token for copy in copies], np.int32)
            for copy, log_probs in zip(
                copies, step(tokens, parents, 1)["log_probs"], strict=True
            ):
                if copy.is_open:
                    copy.extend(log_probs, self.reading.max_answer_length)
            parents = rows
        for index, window in enumerate(batch):
            own = copies[index * width : (index + 1) * width]
            yield (
                window,
                [span for copy in own for span in copy.spans()],
                float(first[index, END]),
            )
