"""One update, with the same result on any number of devices.

Keras's `fit` cannot be used: it clips on each replica, weighs uneven batches wrongly
and cannot accumulate gradients under `MirroredStrategy`.
"""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from albert_qa.config import Backbone, EncoderConfig, T5Config, TrainingConfig
from albert_qa.models.variables import named_variables
from albert_qa.text.windows import split_by_tokens
from albert_qa.training.batches import LabelledWindow, pack_labelled
from albert_qa.training.loss import span_loss
from albert_qa.training.optimizer import Optimizer
from albert_qa.training.sequences import TokenPair, pack_pairs, token_loss

_BASE_PASS_TOKENS = 2048  # about 2.5 GB of ALBERT-base's activations in bfloat16


def default_pass_tokens(encoder: Backbone) -> int:
    """As many tokens as take the memory that they take in ALBERT-base."""
    if isinstance(encoder, T5Config):
        return _BASE_PASS_TOKENS
    if not isinstance(encoder, EncoderConfig):
        return 4 * _BASE_PASS_TOKENS
    size = len(encoder.block_order) * encoder.hidden_size
    # Past a point the head and the attention scores take the memory.
    return min(_BASE_PASS_TOKENS * 12 * 768 // size, 4 * _BASE_PASS_TOKENS)


class TrainStep:
    """Accumulates gradients over several passes, clips them and applies them."""

    def __init__(
        self,
        model: keras.Model,
        strategy: tf.distribute.Strategy,
        config: TrainingConfig,
        pass_tokens: int | None = None,
    ) -> None:
        self._model, self._strategy, self._config = model, strategy, config
        self._replicas = strategy.num_replicas_in_sync
        encoder = model.get_layer("encoder").config
        usual = default_pass_tokens(encoder)
        self._pass_tokens = (pass_tokens or usual) * self._replicas
        self._weights = {n: v for n, v in named_variables(model).items() if v.trainable}
        self._seeds = [v for v in model.variables if v.name == "seed_generator_state"]
        with strategy.scope():
            self.optimizer = Optimizer(self._weights, config)
            self._sums = [
                tf.Variable(
                    tf.zeros(weight.shape),
                    trainable=False,
                    synchronization=tf.VariableSynchronization.ON_READ,
                    aggregation=tf.VariableAggregation.SUM,
                )
                for weight in self._weights.values()
            ]
        matrix, shares = (
            tf.TensorSpec((None, None), t) for t in (tf.int32, tf.float32)
        )
        self._pack: Any
        if isinstance(encoder, T5Config):
            self._pack, self._loss, targets = pack_pairs, token_loss, {"ids": matrix}
        else:
            self._pack, self._loss = pack_labelled, span_loss
            targets = dict.fromkeys(("start_logits", "end_logits"), shares)
        inputs = {port.name: matrix for port in model.inputs}
        signature = [inputs, targets, tf.TensorSpec((None,), tf.float32)]
        self._accumulate = self._on_replicas(self._add_gradients, signature)
        self._update = self._on_replicas(self._apply_gradients, [])

    def __call__(
        self, batch: Sequence[LabelledWindow | TokenPair], step: int, rate_share: float
    ) -> float:
        """Learns from a batch sorted by length. Returns the loss, or NaN."""
        self._seed_dropout(step)
        self.optimizer.prepare(step, rate_share)
        loss, terms = 0.0, sum(item.terms for item in batch)
        for part in split_by_tokens([len(item) for item in batch], self._pass_tokens):
            rows = list(batch[part])
            # Rows that weigh nothing fill the pass, so that no replica is empty.
            filler = -len(rows) % self._replicas
            shares = np.array([1 / terms] * len(rows) + [0] * filler, np.float32)
            loss += float(
                self._accumulate(*self._pack(rows + rows[:1] * filler), shares)
            )
        norm = self._update()
        self.optimizer.update_averages(step)
        return loss if math.isfinite(norm) else math.nan

    def _seed_dropout(self, step: int) -> None:
        """Masks follow from the step, so a resumed run repeats them."""
        rng = np.random.default_rng((self._config.seed, step))
        for state in self._seeds:
            for copy in self._strategy.experimental_local_results(state.value):
                copy.assign([rng.integers(2**31), 0])

    def _on_replicas(self, function: Any, signature: list[Any]) -> Any:
        def summed(*args: Any) -> Any:
            return self._strategy.reduce(
                "SUM", self._strategy.run(function, args), None
            )

        return tf.function(summed, input_signature=signature, autograph=False)

    def _add_gradients(self, *batch: Any) -> Any:
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        inputs, targets, shares = tf.nest.map_structure(
            lambda rows: rows[replica :: self._replicas], batch
        )
        with tf.GradientTape() as tape:
            logits = self._model(inputs, training=True)
            loss = tf.reduce_sum(self._loss(targets, logits) * shares)
        gradients = tape.gradient(loss, [w.value for w in self._weights.values()])
        for total, gradient in zip(self._sums, gradients, strict=True):
            total.assign_add(gradient)
        return loss

    def _apply_gradients(self) -> Any:
        context = tf.distribute.get_replica_context()
        # The product gives each a device, which a reduction over workers needs.
        gradients = context.all_reduce("SUM", [total * 1.0 for total in self._sums])
        gradients, norm = tf.clip_by_global_norm(gradients, self._config.clip_norm)
        # Keras sums over the replicas once more.
        shares = [gradient / self._replicas for gradient in gradients]
        self.optimizer.apply(dict(zip(self._weights, shares, strict=True)))
        for total in self._sums:
            total.assign(tf.zeros(total.shape))
        return norm
