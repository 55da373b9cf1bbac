"""What T5 learns from: a source and a target, as token ids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from keras import ops

from albert_qa.layers.tensors import Tensor
from albert_qa.records import Ints
from albert_qa.text.pieces import END, PAD, SENTINELS, PieceTokenizer
from albert_qa.text.windows import pack, padded
from albert_qa.training.batches import LabelledWindow

_NOISE, _MEAN_SPAN = 0.15, 3  # as in T5's pre-training


@dataclass(frozen=True, slots=True)
class TokenPair:
    """Each ends in END."""

    source: list[int]
    target: list[int]

    def __len__(self) -> int:
        return len(self.source) + len(self.target)

    @property
    def terms(self) -> int:
        return len(self.target)

    @property
    def choices(self) -> int:
        return max(*self.source, *self.target) + 1  # near enough the vocabulary's size


def pack_pairs(batch: Sequence[TokenPair]) -> tuple[dict[str, Ints], dict[str, Ints]]:
    inputs = {
        "input_ids": padded([pair.source for pair in batch]),
        "decoder_input_ids": padded([[PAD, *pair.target[:-1]] for pair in batch]),
    }
    return inputs, {"ids": padded([pair.target for pair in batch])}


def token_loss(targets: dict[str, Tensor], logits: Tensor) -> Tensor:
    """For each row, the sum of its real tokens' cross-entropies."""
    ids = targets["ids"]
    losses = ops.sparse_categorical_crossentropy(ids, logits, from_logits=True)
    return ops.sum(ops.where(ids > PAD, losses, 0), axis=1)


def as_pair(item: LabelledWindow) -> TokenPair:
    """The target is the answer's own tokens in the window, or is empty."""
    ids = pack([item.window])["input_ids"][0].tolist()
    return TokenPair(ids, [*ids[item.start : item.end + 1 if item.start else 0], END])


def corrupted(
    ids: list[int], tokenizer: PieceTokenizer, rng: np.random.Generator
) -> TokenPair:
    """Moves spans to the target, behind sentinels. Needs at least two tokens."""
    noise = min(max(round(len(ids) * _NOISE), 1), len(ids) - 1)
    spans = min(max(round(noise / _MEAN_SPAN), 1), SENTINELS)

    def lengths(total: int, parts: int) -> list[int]:
        cuts = np.sort(rng.choice(total - 1, parts - 1, replace=False)) + 1
        return [int(length) for length in np.diff([0, *cuts, total])]

    # The text kept after the last span may be empty, so it is drawn one too long.
    kept = lengths(len(ids) - noise + 1, spans + 1)
    source, target, at = [], [], 0
    for number, (before, removed) in enumerate(
        zip(kept, lengths(noise, spans), strict=False)
    ):
        source += [*ids[at : (at := at + before)], tokenizer.sentinel(number)]
        target += [tokenizer.sentinel(number), *ids[at : (at := at + removed)]]
    return TokenPair([*source, *ids[at:], END], [*target, END])
