"""Trains a model from `build_model` with your own Keras code, on one device.

python examples/custom_training.py data/sample-train.json runs/custom

On several devices use `albert_qa.train`: under `MirroredStrategy`, Keras clips
gradients on each replica and weighs an uneven batch wrongly.
"""

import argparse

import keras

from albert_qa import Reader, ReadingConfig, build_model, load_tokenizer, read_examples
from albert_qa.training.batches import label_windows, pack_labelled, shuffled_batches

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("out")
parser.add_argument("--model", default="albert/albert-base-v2")
parser.add_argument("--epochs", type=int, default=2)
args = parser.parse_args()

model = build_model(args.model, head="linear", dtype="auto")
tokenizer = load_tokenizer(args.model)
reading = ReadingConfig(max_length=256)
windows = label_windows(read_examples(args.train), tokenizer, reading)

optimizer = keras.optimizers.AdamW(3e-5, weight_decay=0.01, global_clipnorm=1.0)
optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
loss = keras.losses.CategoricalCrossentropy(from_logits=True)
model.compile(optimizer, {"start_logits": loss, "end_logits": loss}, jit_compile=False)

for epoch in range(args.epochs):
    model.reset_metrics()
    for batch in shuffled_batches(windows, batch_size=8, seed=epoch):
        losses = model.train_on_batch(*pack_labelled(batch), return_dict=True)
    print(f"Epoch {epoch + 1}: loss {losses['loss']:.3f}")

Reader(model, tokenizer, reading).save(args.out)
print(f"Saved the reader in {args.out}")
