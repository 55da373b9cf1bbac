"""Checkpoints from which a new head, or the baseline, starts to learn."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from albert_qa.config import CHARACTER_HEADS, HeadConfig, WordsConfig
from albert_qa.datasets.vectors import read_vectors
from albert_qa.errors import InputError
from albert_qa.files import PathLike
from albert_qa.models.heads import SPELLED_CHARACTERS
from albert_qa.records import Floats
from albert_qa.text.backends import WORD_SPECIALS, whole_words
from albert_qa.text.tokenizer import Tokenizer
from albert_qa.weights.checkpoint import Checkpoint

SPELLING = "head/embedding/spelling"
WORD_VECTORS = "encoder/table"
_CHARACTER_VECTORS = "head/embedding/characters/table"
_COMMON_WORDS = 100_000  # of a file of vectors, which lists them first


def without_head(checkpoint: Checkpoint) -> Checkpoint:
    checkpoint = checkpoint.unoptimized()
    arrays = {n: a for n, a in checkpoint.arrays.items() if not n.startswith("head/")}
    return replace(checkpoint, arrays=arrays, head=None)


def with_head(
    checkpoint: Checkpoint,
    kind: str,
    *,
    causal: bool = True,
    character_vectors: PathLike | None = None,
) -> Checkpoint:
    """The checkpoint if it has this head, and otherwise its encoder under a new one."""
    if checkpoint.encoder.architecture == "t5":
        raise InputError("a T5 model writes its answers, and takes no head")
    head = HeadConfig(kind=kind, causal=causal)
    kept = checkpoint.head is not None and checkpoint.head.kind == kind
    if character_vectors and (kept or kind not in CHARACTER_HEADS):
        raise InputError(
            f"--character-vectors needs a new head, one of {', '.join(CHARACTER_HEADS)}"
        )
    if not causal and (kept or kind != "gru_self_attention"):
        raise InputError("--no-causal needs a new gru_self_attention head")
    if kept:
        return checkpoint
    if isinstance(checkpoint.encoder, WordsConfig) and kind != "bidaf":
        raise InputError(f"a bidaf reader has no encoder for the head {kind}")
    if kind == "bidaf":  # which takes nothing but the vocabulary
        encoder = WordsConfig(vocab_size=checkpoint.encoder.vocab_size)
        return Checkpoint(encoder, {}, head, checkpoint.tokenizer, untrained=("",))
    start = without_head(checkpoint)
    if kind in CHARACTER_HEADS:
        head, arrays = _with_characters(checkpoint, head, character_vectors)
        start = replace(start, arrays=start.arrays | arrays)
    reading = start.reading and start.reading.uncalibrated()
    return replace(
        start, head=head, reading=reading, untrained=(*start.untrained, "head/")
    )


def _with_characters(
    checkpoint: Checkpoint, head: HeadConfig, path: PathLike | None
) -> tuple[HeadConfig, dict[str, Any]]:
    pieces = [
        p[:SPELLED_CHARACTERS] for p in checkpoint.require_tokenizer().spellings()
    ]
    alphabet = ["", *sorted(set("".join(pieces)))]  # 0 is padding
    ids = {character: index for index, character in enumerate(alphabet)}
    spelling = np.zeros((checkpoint.encoder.vocab_size, SPELLED_CHARACTERS), np.int32)
    for row, piece in zip(spelling, pieces, strict=False):
        row[: len(piece)] = [ids[character] for character in piece]
    head = replace(head, alphabet_size=len(alphabet))
    if path is None:
        return head, {SPELLING: spelling}
    table = _table(alphabet, read_vectors(path, lambda _, name: name in ids))
    arrays = {SPELLING: spelling, _CHARACTER_VECTORS: table}
    return replace(head, character_width=table.shape[1]), arrays


def new_baseline(texts: Iterable[str], word_vectors: PathLike | None) -> Checkpoint:
    """BiDAF over the words of a GloVe file, or over those that repeat in the texts."""
    splitter = whole_words([])
    counts: Counter[str] = Counter()
    for text, repeats in Counter(texts).items():
        plain = splitter.normalizer.normalize_str(
            text.encode(errors="replace").decode()
        )
        for word, _ in splitter.pre_tokenizer.pre_tokenize_str(plain):
            counts[word] += repeats
    if word_vectors is None:
        # Words seen once stay unknown, so that the unknown word is learned too.
        words = sorted(word for word, count in counts.items() if count > 1)
        arrays, shape = {}, {}
    else:
        vectors: dict[str, Floats] = {}
        for name, vector in read_vectors(
            word_vectors,
            lambda rank, name: rank < _COMMON_WORDS or name.lower() in counts,
        ).items():
            vectors.setdefault(name.lower(), vector)
        words = list(vectors)
        arrays = {WORD_VECTORS: _table([*WORD_SPECIALS, *words], vectors)}
        shape = {"embedding_size": arrays[WORD_VECTORS].shape[1], "frozen": True}
    tokenizer = Tokenizer({"tokenizer.json": whole_words(words).to_str().encode()})
    encoder = WordsConfig(vocab_size=tokenizer.vocab_size, **shape)
    return Checkpoint(
        encoder, arrays, HeadConfig(kind="bidaf"), tokenizer, untrained=("",)
    )


def _table(names: list[str], vectors: dict[str, Floats]) -> Floats:
    """A row for each name. One that has no vector gets a random one of like size."""
    known = np.stack(list(vectors.values()))
    table = np.random.default_rng(0).normal(
        0, known.std(), (len(names), known.shape[1])
    )
    for row, name in zip(table, names, strict=True):
        row[:] = vectors.get(name, row)
    return table.astype(np.float32)
