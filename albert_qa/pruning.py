"""`prune`: a model with only the vocabulary that a corpus needs."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from albert_qa.datasets.corpus import lines_of
from albert_qa.errors import InputError, located
from albert_qa.files import (
    PathLike,
    atomic_folder,
    read_bytes,
    require_unused_folder,
    write_json,
)
from albert_qa.text.pieces import PieceTokenizer
from albert_qa.text.pruning import Encode, Vocabulary
from albert_qa.text.tokenizer import Tokenizer
from albert_qa.weights import folder
from albert_qa.weights.checkpoint import Checkpoint
from albert_qa.weights.sources import SHIPPED, load_checkpoint

_PIECES_FILE = "spiece.model"


@dataclass(frozen=True, slots=True)
class Pruned:
    """Sizes are before and after. Without lines to hold out, the shares are None."""

    pieces: tuple[int, int]
    bytes: tuple[int, int]  # of the vocabulary and the float32 weights
    held_out_lines: int
    same_lines: float | None  # the share of those that tokenize as before
    more_pieces: float | None  # the share by which they grow
    lost_characters: str


def prune(
    corpus: Iterable[PathLike],
    *,
    out: PathLike,
    model: PathLike | None = None,
    keep: int | None = None,
) -> Pruned:
    """Writes a model folder or, for a bare SentencePiece file, only the vocabulary.

    The report is of a trial vocabulary that leaves every twentieth line uncounted. The
    one that is written counts them too.
    """
    require_unused_folder(out)
    source = model or SHIPPED
    is_bare = str(source).endswith(".model") and Path(source).is_file()
    checkpoint = None if is_bare else load_checkpoint(source)
    tokenizer = checkpoint.require_tokenizer() if checkpoint else None
    files = tokenizer.files if tokenizer else {_PIECES_FILE: read_bytes(source)}
    with located(source):
        if _PIECES_FILE not in files:
            raise InputError(f"only a model that has a {_PIECES_FILE} can be pruned")
        encode = _encoder(tokenizer, files[_PIECES_FILE])
        vocabulary = Vocabulary(files[_PIECES_FILE])
    counts = vocabulary.count((lines_of(Path(path)) for path in corpus), encode)

    trial = vocabulary.choose(counts.without_held_out, keep)
    encode_trial = _encoder(tokenizer, vocabulary.serialized(trial))
    before = [encode(line) for line in counts.held_out]
    after = [[trial[new] for new in encode_trial(line)] for line in counts.held_out]
    total = sum(map(len, before))

    rows = kept = vocabulary.choose(counts.all, keep)
    serialized = vocabulary.serialized(kept)
    smaller = None
    if checkpoint and tokenizer:
        if isinstance(tokenizer, PieceTokenizer):
            rows = kept + tokenizer.rows_beyond(checkpoint.encoder.vocab_size)
        smaller = replace(
            checkpoint.keeping(rows), tokenizer=_like(tokenizer, serialized)
        )
    report = Pruned(
        (len(vocabulary.pieces), len(kept)),
        (
            len(files[_PIECES_FILE]) + _size(checkpoint),
            len(serialized) + _size(smaller),
        ),
        len(before),
        sum(map(list.__eq__, before, after)) / len(before) if total else None,
        sum(map(len, after)) / total - 1 if total else None,
        vocabulary.lost_characters(kept),
    )
    with atomic_folder(out) as draft:
        write_json(draft / "keep_tokens.json", rows)
        write_json(draft / "pruning.json", asdict(report))
        if smaller:
            folder.write(smaller, draft)
        else:
            (draft / _PIECES_FILE).write_bytes(serialized)
    return report


def _like(tokenizer: Tokenizer, serialized: bytes) -> Tokenizer:
    options = {n: f for n, f in tokenizer.files.items() if n == "tokenizer_config.json"}
    return type(tokenizer)({_PIECES_FILE: serialized, **options})


def _encoder(tokenizer: Tokenizer | None, serialized: bytes) -> Encode:
    if tokenizer:
        own = _like(tokenizer, serialized)
        return lambda line: own.encode(line).ids.tolist()
    try:
        pieces = SentencePieceProcessor(model_proto=serialized)
    except RuntimeError as error:
        raise InputError("not a SentencePiece model") from error
    return lambda line: pieces.encode(line.encode(errors="replace").decode())


def _size(checkpoint: Checkpoint | None) -> int:
    return sum(a.nbytes for a in checkpoint.arrays.values()) if checkpoint else 0
