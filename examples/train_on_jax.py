"""Trains on Keras's JAX backend, with the batches and the loss of `albert_qa.train`.

    python examples/train_on_jax.py data/sample-train.json runs/jax

It needs JAX. The folder loads like any other.
"""

import argparse
import os

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np

from albert_qa import Reader, ReadingConfig, build_model, load_tokenizer, read_examples
from albert_qa.training.batches import label_windows, pack_labelled, shuffled_batches
from albert_qa.training.loss import span_loss

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("out")
parser.add_argument("--model", default="albert/albert-base-v2")
parser.add_argument("--epochs", type=int, default=2)
args = parser.parse_args()

model = build_model(args.model, head="linear")
tokenizer = load_tokenizer(args.model)
windows = label_windows(read_examples(args.train), tokenizer, ReadingConfig())


class Trainer(keras.Model):
    def __init__(self, reader):
        super().__init__()
        self.reader = reader

    def call(self, inputs, training=False):
        return self.reader(inputs, training=training)

    def compute_loss(self, x, y, y_pred, sample_weight=None, training=True):
        return keras.ops.mean(span_loss(y, y_pred))


def widened(rows):
    """JAX compiles once for each shape, so lengths are rounded up."""
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % 64)))


optimizer = keras.optimizers.AdamW(5e-5, weight_decay=0.01, global_clipnorm=1.0)
optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
trainer = Trainer(model)
trainer.compile(optimizer)
for epoch in range(args.epochs):
    trainer.reset_metrics()
    for batch in shuffled_batches(windows, batch_size=16, seed=epoch):
        loss = trainer.train_on_batch(
            *keras.tree.map_structure(widened, pack_labelled(batch))
        )
    print(f"Epoch {epoch + 1}: loss {loss:.3f}")

Reader(model, tokenizer).save(args.out)
