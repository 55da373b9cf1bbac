"""ALBERT's SentencePiece and WordPiece, with offsets into the user's own string."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers, processors

from albert_qa.errors import InputError
from albert_qa.files import atomic_file
from albert_qa.records import Tokens

FILE_NAMES = ("tokenizer.json", "spiece.model", "vocab.txt", "tokenizer_config.json")

_SPECIAL = {
    "cls_token": ("[CLS]",),
    "sep_token": ("[SEP]",),
    "pad_token": ("[PAD]", "<pad>"),
    "unk_token": ("[UNK]", "<unk>"),
}
# The library refuses lone surrogates, and shifts offsets after a leading control code.
_UNREADABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
# Encoding takes hundreds of bytes a character, so long text goes in chunks.
_CHUNK_CHARACTERS = 50_000
_LAST_WORD_END = re.compile(r".*\S(?=\s)", re.DOTALL)


class Tokenizer:
    """Built from a checkpoint's tokenizer files, by name."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = dict(files)
        try:
            self._backend = _build_backend(self.files)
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

    def encode(self, text: str) -> Tokens:
        """The tokens of plain text: a "[SEP]" in it is never the separator."""
        id_chunks, span_chunks = [], []
        for offset, chunk in _chunks(_UNREADABLE.sub(" ", text)):
            encoding = self._backend.encode(chunk, add_special_tokens=False)
            id_chunks.append(np.array(encoding.ids, np.int32))
            spans = np.array(encoding.offsets, np.int32).reshape(-1, 2)
            span_chunks.append(spans + offset)
        ids, spans = np.concatenate(id_chunks), np.concatenate(span_chunks)
        for reserved in (self.cls_id, self.sep_id, self.pad_id):
            ids[ids == reserved] = self.unknown_id
        return Tokens(ids, spans[:, 0], spans[:, 1])

    def _as_json(self) -> bytes:
        """A file with which other programs pack a question and a context as we do."""
        cls, sep = map(self._backend.id_to_token, (self.cls_id, self.sep_id))
        self._backend.post_processor = processors.BertProcessing(
            (sep, self.sep_id), (cls, self.cls_id)
        )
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


def _build_backend(files: Mapping[str, bytes]) -> tokenizers.Tokenizer:
    if "tokenizer.json" in files:
        return tokenizers.Tokenizer.from_buffer(files["tokenizer.json"])
    options = json.loads(files.get("tokenizer_config.json", b"{}"))
    lowercase = options.get("do_lower_case", True)
    if "spiece.model" in files:
        keep_accents = options.get("keep_accents", False)
        return _sentencepiece(files["spiece.model"], lowercase, keep_accents)
    return _wordpiece(files["vocab.txt"], lowercase, options.get("strip_accents"))


def _sentencepiece(
    serialized: bytes, lowercase: bool, keep_accents: bool
) -> tokenizers.Tokenizer:
    from sentencepiece import sentencepiece_model_pb2

    proto = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
    proto.ParseFromString(serialized)
    # ALBERT parts a comma from the digit before it; a low score rules such pieces out.
    pieces = [
        (entry.piece, entry.score - 100 * bool(re.search(r"\d,$", entry.piece)))
        for entry in proto.pieces
    ]
    steps = [normalizers.Replace("``", '"'), normalizers.Replace("''", '"')]
    if not keep_accents:
        steps += [normalizers.NFKD(), normalizers.StripAccents()]
    if lowercase:
        steps.append(normalizers.Lowercase())
    if character_map := proto.normalizer_spec.precompiled_charsmap:
        steps.append(normalizers.Precompiled(character_map))
    backend = tokenizers.Tokenizer(models.Unigram(pieces, proto.trainer_spec.unk_id))
    backend.normalizer = normalizers.Sequence(steps)
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    return backend


def _wordpiece(
    vocabulary: bytes, lowercase: bool, strip_accents: bool | None
) -> tokenizers.Tokenizer:
    # Split as bytes: to `str`, the Chinese vocabulary's piece U+2028 is a line end.
    lines = (line.decode("utf-8-sig") for line in vocabulary.splitlines())
    ids = {piece: index for index, piece in enumerate(lines)}
    backend = tokenizers.Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    backend.normalizer = normalizers.BertNormalizer(
        lowercase=lowercase, strip_accents=strip_accents
    )
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return backend
