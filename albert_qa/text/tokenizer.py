"""SentencePiece, WordPiece and byte pairs, with offsets into the user's own string."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import models, processors

from albert_qa.errors import InputError
from albert_qa.files import atomic_file
from albert_qa.records import Tokens
from albert_qa.text.backends import build_backend

FILE_NAMES = (
    "tokenizer.json",
    "spiece.model",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "tokenizer_config.json",
)

_SPECIAL = {
    "cls_token": ("[CLS]", "<s>"),
    "sep_token": ("[SEP]", "</s>"),
    "pad_token": ("[PAD]", "<pad>"),
    "unk_token": ("[UNK]", "<unk>"),
}
# The library refuses lone surrogates, and shifts offsets after a leading control code.
_UNREADABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_WORD_MARK = re.compile("^(\u2581|\u0120|##)")
# Encoding takes hundreds of bytes a character, so long text goes in chunks.
_CHUNK_CHARACTERS = 50_000
_LAST_WORD_END = re.compile(r".*\S(?=\s)", re.DOTALL)


class Tokenizer:
    """Built from a checkpoint's tokenizer files, by name."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = dict(files)
        try:
            self._backend = build_backend(self.files)
        except Exception as error:  # the library raises nothing narrower
            raise InputError(f"cannot read {', '.join(files)}: {error}") from error
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True
        self.special_tokens = {
            role: self._spelling(spellings) for role, spellings in _SPECIAL.items()
        }
        self.cls_id, self.sep_id, self.pad_id, self.unknown_id = (
            int(self._backend.token_to_id(token))
            for token in self.special_tokens.values()
        )
        self.question_start = [self.cls_id]
        # RoBERTa has two separators after the question.
        self.question_end = [self.sep_id] * (
            1 + (self.special_tokens["sep_token"] == "</s>")
        )
        if "tokenizer.json" not in files:
            self.files["tokenizer.json"] = self._as_json()

    @staticmethod
    def has_files(folder: Path) -> bool:
        return bool(_paths_in(folder).keys() - {"tokenizer_config.json"})

    @classmethod
    def find(cls, folder: Path) -> "Tokenizer | None":
        """The tokenizer whose files lie in the folder, if there is one."""
        if not cls.has_files(folder):
            return None
        return cls({name: p.read_bytes() for name, p in _paths_in(folder).items()})

    def save(self, folder: Path) -> None:
        for name, content in self.files.items():
            with atomic_file(folder / name) as draft:
                draft.write_bytes(content)

    @property
    def vocab_size(self) -> int:
        return int(self._backend.get_vocab_size())

    @property
    def is_wordpiece(self) -> bool:
        return isinstance(self._backend.model, models.WordPiece)

    def spellings(self) -> list[str]:
        """Each id's piece without its word mark. Special tokens have no spelling."""
        special = {*self.special_tokens.values(), "[MASK]", "<mask>"}
        pieces = map(self._backend.id_to_token, range(self.vocab_size))
        return [
            "" if piece in special else _WORD_MARK.sub("", piece or "")
            for piece in pieces
        ]

    def encode(self, text: str) -> Tokens:
        """The tokens of plain text: a "[SEP]" in it is never the separator."""
        id_chunks, span_chunks = [], []
        for offset, chunk in _chunks(_UNREADABLE.sub(" ", text)):
            own_ids, offsets = self._encode_chunk(chunk)
            id_chunks.append(np.array(own_ids, np.int32))
            spans = np.array(offsets, np.int32).reshape(-1, 2)
            span_chunks.append(spans + offset)
        ids, spans = np.concatenate(id_chunks), np.concatenate(span_chunks)
        for reserved in (self.cls_id, self.sep_id, self.pad_id):
            ids[ids == reserved] = self.unknown_id
        return Tokens(ids, spans[:, 0], spans[:, 1])

    def _encode_chunk(self, text: str) -> tuple[Any, Any]:
        encoding = self._backend.encode(text, add_special_tokens=False)
        return encoding.ids, encoding.offsets

    def _as_json(self) -> bytes:
        """A file with which other programs pack a question and a context as we do."""
        cls, sep = map(self._backend.id_to_token, (self.cls_id, self.sep_id))
        doubled = len(self.question_end) == 2
        packing = processors.RobertaProcessing if doubled else processors.BertProcessing
        self._backend.post_processor = packing((sep, self.sep_id), (cls, self.cls_id))
        return str(self._backend.to_str()).encode()

    def _spelling(self, spellings: tuple[str, ...]) -> str:
        for spelling in spellings:
            if self._backend.token_to_id(spelling) is not None:
                return spelling
        raise InputError(f"the vocabulary has no {' or '.join(spellings)} token")


def _paths_in(folder: Path) -> dict[str, Path]:
    paths = {name: folder / name for name in FILE_NAMES if (folder / name).exists()}
    # Google's releases name them 30k-clean.model and vocab_chinese.txt.
    for name, pattern in (
        ("spiece.model", "*-clean.model"),
        ("vocab.txt", "vocab*.txt"),
    ):
        for path in sorted(folder.glob(pattern)):
            paths.setdefault(name, path)
    return paths


def _chunks(text: str) -> Iterator[tuple[int, str]]:
    start = 0
    while (limit := start + _CHUNK_CHARACTERS) < len(text):
        word = _LAST_WORD_END.match(text, start, limit)
        end = word.end() if word else limit
        yield start, text[start:end]
        start = end
    yield start, text[start:]
