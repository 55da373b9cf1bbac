"""Chooses the pieces of a SentencePiece vocabulary that a corpus needs."""

import re
import string
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sentencepiece import sentencepiece_model_pb2

from albert_qa.errors import InputError

_HELD_OUT_EVERY = 20  # lines
_HELD_OUT_CHARACTERS = 500_000  # of each source
_SENTINEL = re.compile(r"\u2581?<extra_id_\d+>")

Encode = Callable[[str], Any]  # a line's piece ids


@dataclass(frozen=True, slots=True, eq=False)
class Counts:
    """Each piece's share of the text, with every source weighing the same."""

    all: Any
    without_held_out: Any
    held_out: list[str]


class Vocabulary:
    def __init__(self, serialized: bytes) -> None:
        self._proto = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
        self._proto.ParseFromString(serialized)
        if self._proto.trainer_spec.model_type != self._proto.trainer_spec.UNIGRAM:
            raise InputError("only a unigram SentencePiece model can be pruned")
        entries = self._proto.pieces
        self.pieces: list[str] = [entry.piece for entry in entries]
        self._scores = np.array([entry.score for entry in entries])
        self._has_bytes = self._proto.trainer_spec.byte_fallback
        self._is_special = np.array(
            [e.type != e.NORMAL or bool(_SENTINEL.fullmatch(e.piece)) for e in entries]
        )

    def count(self, sources: Iterable[Iterable[str]], encode: Encode) -> Counts:
        """Of each source's lines, in memory that does not grow with them."""
        shares, held_out = np.zeros((2, len(self.pieces))), []
        for lines in sources:
            own, room = np.zeros_like(shares), _HELD_OUT_CHARACTERS  # all; held out
            for number, line in enumerate(lines, 1):
                ids = np.asarray(encode(line), int)
                np.add.at(own[0], ids, 1)
                if number % _HELD_OUT_EVERY == 0 and room > 0:
                    np.add.at(own[1], ids, 1)
                    held_out.append(line)
                    room -= len(line)
            shares += own / max(own[0].sum(), 1)
        if not shares.any():
            raise InputError("the corpus has no text")
        return Counts(shares[0], (shares[0] - shares[1]).round(15), held_out)

    def choose(self, shares: Any, keep: int | None) -> list[int]:
        """The old ids to keep, in their old order.

        First come special, byte and sentinel pieces; then the characters of ASCII and
        of the corpus; its pieces; other characters, unless bytes can spell them; and,
        only to fill `keep`, the pieces that the vocabulary itself finds likeliest.
        """
        if keep is not None and keep <= (needed := int(self._is_special.sum())):
            raise InputError(f"--keep must be above the {needed} special pieces")
        letters = dict.fromkeys(string.printable + "\u2581", 1e-12)
        for index in np.flatnonzero((shares > 0) & ~self._is_special):
            for letter in self.pieces[index]:
                letters[letter] = letters.get(letter, 0) + shares[index]
        letter_shares = np.array([letters.get(piece, 0) for piece in self.pieces])
        is_letter = np.array([len(piece) == 1 for piece in self.pieces])
        ranks = [
            self._is_special,
            letter_shares > 0,
            shares > 0,
            is_letter & (not self._has_bytes),
        ]
        rank = np.select(ranks, range(len(ranks)), len(ranks))
        order = np.lexsort((-self._scores, -np.maximum(shares, letter_shares), rank))
        return sorted(order[: keep or int((rank < len(ranks)).sum())].tolist())

    def lost_characters(self, kept: list[int]) -> str:
        """Those that become unknown."""
        lost = set(self.pieces) - {self.pieces[index] for index in kept}
        return (
            "" if self._has_bytes else "".join(sorted(p for p in lost if len(p) == 1))
        )

    def serialized(self, kept: list[int]) -> bytes:
        """The smaller model. Its pieces keep their scores, so text splits as before."""
        proto = type(self._proto)()
        proto.CopyFrom(self._proto)
        del proto.pieces[:]
        proto.pieces.extend(self._proto.pieces[index] for index in kept)
        proto.trainer_spec.vocab_size = len(kept)
        proto.DiscardUnknownFields()  # such as self-tests on the pieces now gone
        return bytes(proto.SerializeToString())
