"""T5's tokenizer: plain SentencePiece, and a hundred sentinels."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceProcessor

from albert_qa.errors import InputError
from albert_qa.text.tokenizer import Tokenizer

SENTINELS = 100
PAD, END = 0, 1  # PAD also starts the decoder
_SENTINEL = re.compile(r"\s*<extra_id_([1-9]?\d)>")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class PieceTokenizer(Tokenizer):
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = dict(files)
        try:
            self._pieces: Any = SentencePieceProcessor(
                model_proto=files["spiece.model"]
            )
        except RuntimeError as error:
            raise InputError(f"cannot read the SentencePiece model: {error}") from error
        if self._pieces.id_to_piece([PAD, END]) != ["<pad>", "</s>"]:
            raise InputError("a T5 vocabulary must begin with <pad> and </s>")
        self.cls_id, self.pad_id, self.sep_id = PAD, PAD, END
        self.unknown_id = self._pieces.unk_id()
        self.question_start = self._pieces.encode("question:")
        self.question_end = self._pieces.encode("context:")
        # mT5's sentinels are its last pieces. T5's are the rows after its pieces.
        first = self._pieces.piece_to_id("\u2581<extra_id_0>")
        beyond = self.vocab_size + SENTINELS - 1
        self.first_sentinel: int = beyond if first == self.unknown_id else first

    @classmethod
    def find(cls, folder: Path) -> "PieceTokenizer | None":
        paths = [*folder.glob("spiece.model"), *folder.glob("sentencepiece.model")]
        return cls({"spiece.model": paths[0].read_bytes()}) if paths else None

    @property
    def vocab_size(self) -> int:
        return int(self._pieces.get_piece_size())

    def sentinel(self, number: int) -> int:
        return self.first_sentinel - number

    def rows_beyond(self, model_rows: int) -> list[int]:
        """The sentinels that have rows in the model but are no pieces, as in T5."""
        if self.vocab_size <= self.first_sentinel < model_rows:
            return sorted(map(self.sentinel, range(SENTINELS)))
        return []

    def ids(self, text: str) -> list[int]:
        """Of a prompt or a target, where `<extra_id_0>` is a sentinel. Ends in END."""
        ids: list[int] = []
        for index, part in enumerate(_SENTINEL.split(_SURROGATE.sub(" ", text))):
            ids += (
                [self.sentinel(int(part))] if index % 2 else self._pieces.encode(part)
            )
        return [*ids, END]

    def decode(self, ids: Iterable[int]) -> str:
        """With its sentinels, so that filled blanks can be told apart."""
        parts: list[str] = []
        run: list[int] = []
        for token in map(int, ids):
            if 0 <= (number := self.first_sentinel - token) < SENTINELS:
                parts += [self._pieces.decode(run), f"<extra_id_{number}>"]
                run = []
            elif token < self.vocab_size:  # a model has some spare rows
                run.append(token)
        return " ".join(filter(None, [*parts, self._pieces.decode(run)]))

    def _encode_chunk(self, text: str) -> tuple[Any, Any]:
        encoding = self._pieces.encode(text, return_type="offset_mapping")
        return encoding["ids"], encoding["offsets"]
