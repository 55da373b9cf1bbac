"""A T5 model with its tokenizer: text in, text out."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from typing import overload

import numpy as np

from albert_qa.answers import beams as beam_search
from albert_qa.config import T5Config
from albert_qa.engines import compiled, stepping
from albert_qa.errors import InputError, located
from albert_qa.files import PathLike
from albert_qa.progress import Progress
from albert_qa.records import is_blank
from albert_qa.stored import StoredModel
from albert_qa.text.pieces import END, PieceTokenizer
from albert_qa.text.windows import padded, split_by_tokens
from albert_qa.weights.sources import load_checkpoint

MAX_BEAMS = 64
BATCH_TOKENS = 8192  # of the input, or of the output times the beams
_SENTINEL = re.compile(r"<extra_id_(\d+)>")


class Generator(StoredModel):
    """`Generator.load` reads one from disk."""

    tokenizer: PieceTokenizer

    @classmethod
    def load(cls, model: PathLike, *, dtype: str = "auto") -> "Generator":
        checkpoint = load_checkpoint(model)
        with located(model):
            if not isinstance(checkpoint.encoder, T5Config):
                raise InputError("only a T5 model generates text")
            generator = cls.from_checkpoint(checkpoint, dtype)
            _ = generator.engine  # made now, so that a wrong weight is named now
        return generator

    @cached_property
    def engine(self) -> stepping.Stepper:
        if self._model is None and compiled.is_best_here():
            return stepping.compiled_stepper(self._stored, self.dtype)
        return stepping.graph_stepper(self.model)

    @overload
    def generate(  # type: ignore[overload-overlap]
        self,
        texts: str,
        *,
        max_new_tokens: int = ...,
        beams: int = ...,
        show_progress: bool = ...,
    ) -> str: ...

    @overload
    def generate(
        self,
        texts: Iterable[str],
        *,
        max_new_tokens: int = ...,
        beams: int = ...,
        show_progress: bool = ...,
    ) -> list[str]: ...

    def generate(
        self,
        texts: str | Iterable[str],
        *,
        max_new_tokens: int = 64,
        beams: int = 1,
        show_progress: bool = False,
    ) -> str | list[str]:
        """The output for a text, or for each of several. One beam is greedy search."""
        given = [texts] if isinstance(texts, str) else list(texts)
        prompts = []
        for number, text in enumerate(given, 1):
            with located("the text" if len(given) == 1 else f"text {number}"):
                prompts.append(self._prompt(text))
        outputs = self.generate_ids(prompts, max_new_tokens, beams, show_progress)
        results = list(map(self.tokenizer.decode, outputs))
        return results[0] if isinstance(texts, str) else results

    def fill(self, text: str, *, max_new_tokens: int = 64, beams: int = 1) -> str:
        """The text, with the model's words for `<extra_id_0>`, `<extra_id_1>`, ..."""
        output = self.generate(text, max_new_tokens=max_new_tokens, beams=beams)
        _, *parts = _SENTINEL.split(output)
        words = dict(reversed(list(zip(parts[::2], parts[1::2], strict=True))))
        return _SENTINEL.sub(
            lambda blank: words.get(blank[1], "").strip() or blank[0], text
        )

    def generate_ids(
        self,
        prompts: Sequence[Sequence[int]],
        max_new_tokens: int,
        beams: int = 1,
        show_progress: bool = False,
    ) -> list[list[int]]:
        """Without the start and end tokens."""
        encoder = self._stored.encoder
        for name, value, most in (
            ("--max-new-tokens", max_new_tokens, encoder.position_limit),
            ("--beams", beams, min(MAX_BEAMS, encoder.vocab_size // 2)),
        ):
            if not 1 <= value <= most:
                raise InputError(f"{name} must be from 1 to {most}, got {value}")
        order = sorted(range(len(prompts)), key=lambda index: len(prompts[index]))
        sizes = [max(len(prompts[index]), beams * max_new_tokens) for index in order]
        outputs: list[list[int]] = [[] for _ in prompts]
        with Progress("Generating", len(prompts), shown=show_progress) as progress:
            for part in split_by_tokens(sizes, BATCH_TOKENS):
                step = self.engine(padded([prompts[index] for index in order[part]]))
                search = beam_search.begin(np, len(order[part]), beams)
                while search.is_open.any():
                    best = step(search.tokens[:, -1], search.parents, 2 * beams)
                    if not np.isfinite(best["top"]).all():
                        raise InputError("the model gives scores that are not finite")
                    search = beam_search.advance(
                        np, search, best["top"], best["top_ids"], max_new_tokens
                    )
                for index, row in zip(order[part], search.best.tolist(), strict=True):
                    outputs[index] = list(
                        takewhile(lambda token: token != END, row[1:])
                    )
                progress.add(len(order[part]))
        return outputs

    def _prompt(self, text: str) -> list[int]:
        encoder, ids = self._stored.encoder, self.tokenizer.ids(text)
        if is_blank(text):
            raise InputError("it is blank")
        if len(ids) > encoder.position_limit:
            raise InputError(
                f"{len(ids):,} tokens are past the limit, {encoder.position_limit:,}"
            )
        if max(ids) >= encoder.vocab_size:
            raise InputError("it has a sentinel, but the model has none")
        return ids
