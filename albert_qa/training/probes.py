"""Teaches `TokenDropping` layers where a reader finds its answers."""

from collections.abc import Sequence
from dataclasses import replace

import keras
import numpy as np
from keras import ops

from albert_qa.config import EncoderConfig
from albert_qa.engines.tracing import Trace
from albert_qa.layers.dropping import CONTEXT, TokenDropping, roles_of
from albert_qa.layers.tensors import Tensor
from albert_qa.progress import Progress
from albert_qa.records import Floats, Ints
from albert_qa.text.windows import pack
from albert_qa.training.batches import shuffled_batches
from albert_qa.weights.checkpoint import DROPPING, Checkpoint

_EPOCHS, _BATCH_SIZE, _RATE = 4, 16, 5e-3
_TEMPERATURE = 1.5  # so that the reader's second choices teach too


def drop_depths(encoder: EncoderConfig) -> tuple[int, ...]:
    """After each sixth of the layers."""
    depth = len(encoder.block_order)
    return tuple(sorted({depth * sixth // 6 for sixth in range(1, 6)} - {0}))


class Probes:
    """Fitted to a reader's traces at its `drop_depths`."""

    def __init__(self, encoder: EncoderConfig, traces: Sequence[Trace]) -> None:
        keras.utils.set_random_seed(0)
        self._encoder = replace(encoder, drop_depths=drop_depths(encoder))
        self._layers = [
            TokenDropping(name=f"dropping_{depth}")
            for depth in self._encoder.drop_depths
        ]
        self._depths = np.array(self._encoder.drop_depths) / len(encoder.block_order)
        for layer, depth in zip(self._layers, self._depths, strict=True):
            layer.build((None, encoder.hidden_size))
            # Later on, a token has taken from its neighbours what it needs.
            layer.reach.assign([1.2 / depth])
        self._fit(traces)
        needs = [self._needs(b) for b in shuffled_batches(traces, _BATCH_SIZE, 0)]
        self._seen_needs = np.concatenate(needs, axis=1)

    def added_to(self, checkpoint: Checkpoint, read: float) -> Checkpoint:
        """With thresholds at which the layers read about this share of the context.

        It shrinks slowly at first, while the probes know least.
        """
        arrays = dict(checkpoint.arrays)
        curves = np.geomspace(1e-6, 1, 400)[:, None] ** self._depths**2
        means = self._depths[0] + curves @ np.diff(self._depths, append=1)
        shares = curves[np.abs(means - read).argmin()]
        for layer, needs, share in zip(
            self._layers, self._seen_needs, shares, strict=True
        ):
            layer.least_need.assign(np.quantile(needs, [1 - share]))
            for weight in layer.weights:
                arrays[DROPPING + weight.path.split("dropping_")[-1]] = weight.numpy()
        return replace(checkpoint, encoder=self._encoder, arrays=arrays)

    def _fit(self, traces: Sequence[Trace]) -> None:
        batches = [
            batch
            for epoch in range(_EPOCHS)
            for batch in shuffled_batches(traces, _BATCH_SIZE, epoch)
        ]
        model = _Guesses(self._layers)
        rate = keras.optimizers.schedules.CosineDecay(
            0.0, len(batches), warmup_target=_RATE, warmup_steps=len(batches) // 10 + 1
        )
        model.compile(
            keras.optimizers.AdamW(rate, weight_decay=2.0),
            keras.losses.CategoricalCrossentropy(from_logits=True),
            jit_compile=False,
        )
        with Progress("Fitting probes", len(batches)) as progress:
            for batch in batches:
                targets = np.stack([_targets(batch)] * len(self._layers), axis=1)
                model.train_on_batch(_inputs(batch), targets)
                progress.add()

    def _needs(self, batch: Sequence[Trace]) -> Floats:
        """[probe, context token]."""
        states, roles = _inputs(batch)
        positions = np.indices(roles.shape, np.int32)[1]
        needs = [
            layer.need(x.reshape(-1, x.shape[-1]), roles, positions)
            for layer, x in zip(self._layers, states, strict=True)
        ]
        return np.array(needs)[:, roles == CONTEXT]


class _Guesses(keras.Model):
    def __init__(self, probes: list[TokenDropping]) -> None:
        super().__init__(dtype="float32", name="guesses")
        self.probes, self.built = probes, True

    def call(self, inputs: tuple[list[Tensor], Tensor]) -> Tensor:
        states, roles = inputs
        guesses = [
            probe.guess(ops.reshape(x, (-1, x.shape[-1])), roles)
            for probe, x in zip(self.probes, states, strict=True)
        ]
        return ops.stack(guesses, axis=1)


def _inputs(batch: Sequence[Trace]) -> tuple[list[Floats], Ints]:
    packed = pack([trace.logits.window for trace in batch])
    roles = np.array(roles_of(packed["token_type_ids"], packed["attention_mask"]))
    probes, _, width = batch[0].states.shape
    states = np.zeros((probes, *roles.shape, width), np.float32)
    for row, trace in enumerate(batch):
        states[:, row, : len(trace)] = trace.states
    return list(states), roles


def _targets(batch: Sequence[Trace]) -> Floats:
    targets = np.zeros((len(batch), max(map(len, batch))), np.float32)
    for row, trace in zip(targets, batch, strict=True):
        for logits in (trace.logits.start, trace.logits.end):
            weights = np.exp((logits - logits.max()) / _TEMPERATURE)
            row[: len(trace)] += weights / weights.sum() / 2
    return targets
