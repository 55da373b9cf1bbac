"""Applies gradients: one rate for the encoder, one for the head, and an average."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras

from albert_qa.config import TrainingConfig
from albert_qa.layers.tensors import Tensor

_SLOTS = {  # the name in a saved state: Keras's attribute
    "adamw": {"adam_m": "_momentums", "adam_v": "_velocities"},
    "adadelta": {
        "adadelta_gradient": "_accumulated_grads",
        "adadelta_update": "_accumulated_delta_vars",
    },
}


def _keras_optimizer(config: TrainingConfig) -> keras.Optimizer:
    """With BERT's epsilon and decay, and PyTorch's Adadelta, which the paper used."""
    options = {"epsilon": 1e-6, "weight_decay": config.weight_decay}
    if config.optimizer == "adadelta":
        optimizer = keras.optimizers.Adadelta(rho=0.9, **options)
    else:
        optimizer = keras.optimizers.AdamW(**options)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer


class Optimizer:
    """Create it in the strategy's scope."""

    def __init__(
        self, weights: dict[str, keras.Variable], config: TrainingConfig
    ) -> None:
        self._weights, self._config = weights, config
        self._groups = []
        peaks = {False: config.learning_rate, True: config.head_learning_rate}
        for is_head, peak in peaks.items():
            if group := {
                n: w for n, w in weights.items() if n.startswith("head/") == is_head
            }:
                optimizer = _keras_optimizer(config)
                optimizer.build(list(group.values()))
                self._groups.append((optimizer, group, peak or 0.0))
        self._averages = {
            name: keras.Variable(weight.numpy(), trainable=False)
            for name, weight in weights.items()
            if config.average_decay
        }

    @property
    def variables(self) -> dict[str, keras.Variable]:
        """All that a resumed run needs, by lasting names."""
        variables = {f"weights/{name}": w for name, w in self._weights.items()}
        variables |= {f"average/{name}": a for name, a in self._averages.items()}
        for optimizer, group, _ in self._groups:
            for slot, attribute in _SLOTS[self._config.optimizer].items():
                names = (f"{slot}/{name}" for name in group)
                variables |= zip(names, getattr(optimizer, attribute), strict=True)
        return variables

    def prepare(self, step: int, rate_share: float) -> None:
        for optimizer, _, peak in self._groups:
            optimizer.learning_rate = peak * rate_share
            optimizer._iterations.assign(step - 1)

    def apply(self, gradients: dict[str, Tensor]) -> None:
        for optimizer, group, _ in self._groups:
            optimizer.apply([gradients[name] for name in group], list(group.values()))

    def update_averages(self, step: int) -> None:
        # Early on, the average forgets faster, so that it leaves the random start.
        decay = min(self._config.average_decay, (1 + step) / (10 + step))
        for name, average in self._averages.items():
            average.assign(decay * average + (1 - decay) * self._weights[name])

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Inside, the model holds its averaged weights, if it has any."""
        live = {name: self._weights[name].numpy() for name in self._averages}
        try:
            for name, average in self._averages.items():
                self._weights[name].assign(average)
            yield
        finally:
            for name, array in live.items():
                self._weights[name].assign(array)
