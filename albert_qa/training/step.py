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

from albert_qa.config import EncoderConfig
from albert_qa.models.variables import named_variables
from albert_qa.records import MODEL_INPUTS
from albert_qa.text.windows import split_by_tokens
from albert_qa.training.batches import LabelledWindow, pack_labelled
from albert_qa.training.loss import span_loss

_CLIP_NORM = 1.0
_BASE_PASS_TOKENS = 2048  # about 2.5 GB of ALBERT-base's activations in bfloat16


def default_strategy() -> tf.distribute.Strategy:
    devices = tf.config.list_logical_devices("GPU")
    devices = devices or tf.config.list_logical_devices("CPU")
    if len(devices) == 1:
        return tf.distribute.get_strategy()
    return tf.distribute.MirroredStrategy([device.name for device in devices])


def default_pass_tokens(encoder: EncoderConfig) -> int:
    """As many tokens as take the memory that they take in ALBERT-base."""
    size = len(encoder.block_order) * encoder.hidden_size
    return max(_BASE_PASS_TOKENS * 12 * 768 // size, 1)


class TrainStep:
    """AdamW, as BERT sets it, on gradients accumulated over several passes."""

    def __init__(
        self,
        model: keras.Model,
        strategy: tf.distribute.Strategy,
        *,
        weight_decay: float,
        pass_tokens: int,
    ) -> None:
        self._model, self._strategy = model, strategy
        self._replicas = strategy.num_replicas_in_sync
        self._pass_tokens = pass_tokens * self._replicas
        self._weights = named_variables(model)
        self._seeds = [v for v in model.variables if v.name == "seed_generator_state"]
        with strategy.scope():
            self._optimizer = keras.optimizers.AdamW(
                weight_decay=weight_decay, epsilon=1e-6
            )
            self._optimizer.exclude_from_weight_decay(
                var_names=["bias", "gamma", "beta"]
            )
            self._optimizer.build(list(self._weights.values()))
            self._sums = [
                tf.Variable(
                    tf.zeros(weight.shape),
                    trainable=False,
                    synchronization=tf.VariableSynchronization.ON_READ,
                    aggregation=tf.VariableAggregation.SUM,
                )
                for weight in self._weights.values()
            ]
        matrix, vector = (
            tf.TensorSpec((None, None), tf.int32),
            tf.TensorSpec((None,), tf.int32),
        )
        signature = [
            dict.fromkeys(MODEL_INPUTS, matrix),
            dict.fromkeys(("start_logits", "end_logits"), vector),
            tf.TensorSpec((None,), tf.float32),
        ]
        self._accumulate = self._on_replicas(self._add_gradients, signature)
        self._update = self._on_replicas(self._apply_gradients, [])

    @property
    def variables(self) -> dict[str, keras.Variable]:
        """All that a resumed run needs, by lasting names."""
        optimizer = self._optimizer
        groups = {
            "weights": self._weights.values(),
            "adam_m": optimizer._momentums,
            "adam_v": optimizer._velocities,
        }
        return {
            f"{group}/{name}": variable
            for group, variables in groups.items()
            for name, variable in zip(self._weights, variables, strict=True)
        }

    def resume_at(self, step: int) -> None:
        self._optimizer._iterations.assign(step)

    def __call__(
        self, batch: Sequence[LabelledWindow], rate: float, seed: Sequence[int]
    ) -> float:
        """Learns from a batch sorted by length. Returns the loss, or NaN."""
        self._seed_dropout(seed)
        self._optimizer.learning_rate = rate
        loss = 0.0
        for part in split_by_tokens([len(item) for item in batch], self._pass_tokens):
            rows = list(batch[part])
            # Rows that weigh nothing fill the pass, so that no replica is empty.
            filler = -len(rows) % self._replicas
            shares = np.array([1 / len(batch)] * len(rows) + [0] * filler, np.float32)
            loss += float(
                self._accumulate(*pack_labelled(rows + rows[:1] * filler), shares)
            )
        return loss if math.isfinite(self._update()) else math.nan

    def _seed_dropout(self, seed: Sequence[int]) -> None:
        """Masks follow from the step, so a resumed run repeats them."""
        rng = np.random.default_rng(seed)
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
            loss = tf.reduce_sum(span_loss(targets, logits) * shares)
        gradients = tape.gradient(loss, [w.value for w in self._weights.values()])
        for total, gradient in zip(self._sums, gradients, strict=True):
            total.assign_add(gradient)
        return loss

    def _apply_gradients(self) -> Any:
        context = tf.distribute.get_replica_context()
        gradients = context.all_reduce("SUM", [total.value() for total in self._sums])
        gradients, norm = tf.clip_by_global_norm(gradients, _CLIP_NORM)
        # Keras sums over the replicas once more.
        self._optimizer.apply(
            [gradient / self._replicas for gradient in gradients],
            list(self._weights.values()),
        )
        for total in self._sums:
            total.assign(tf.zeros(total.shape))
        return norm
