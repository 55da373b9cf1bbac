"""Builds the `tokenizers` pipeline for each kind of vocabulary file."""

import json
import re
from collections.abc import Iterable, Mapping

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors

WORD_SPECIALS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]")


def build_backend(files: Mapping[str, bytes]) -> tokenizers.Tokenizer:
    if "tokenizer.json" in files:
        return tokenizers.Tokenizer.from_buffer(files["tokenizer.json"])
    options = json.loads(files.get("tokenizer_config.json", b"{}"))
    lowercase = options.get("do_lower_case", True)
    if "spiece.model" in files:
        keep_accents = options.get("keep_accents", False)
        return _sentencepiece(files["spiece.model"], lowercase, keep_accents)
    if "merges.txt" in files:
        return _byte_pairs(files["vocab.json"], files["merges.txt"])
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


def _byte_pairs(vocabulary: bytes, merges: bytes) -> tokenizers.Tokenizer:
    lines = [line for line in merges.splitlines() if not line.startswith(b"#version")]
    pairs = [tuple(line.decode().split(" ")) for line in lines if line]
    backend = tokenizers.Tokenizer(models.BPE(json.loads(vocabulary), pairs))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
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


def whole_words(words: Iterable[str]) -> tokenizers.Tokenizer:
    """Lower-case words and punctuation marks, for the baseline without ALBERT."""
    ids = {word: index for index, word in enumerate([*WORD_SPECIALS, *words])}
    backend = tokenizers.Tokenizer(models.WordLevel(ids, unk_token="[UNK]"))
    backend.normalizer = normalizers.BertNormalizer()
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    backend.post_processor = processors.BertProcessing(
        ("[SEP]", ids["[SEP]"]), ("[CLS]", ids["[CLS]"])
    )
    return backend
