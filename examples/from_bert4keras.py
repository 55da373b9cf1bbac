"""Brings a bert4keras ALBERT over, and fine-tunes it as a reader.

python examples/from_bert4keras.py albert_base/best.h5 data/sample-train.json runs/mine

The weights are a TF1 checkpoint, or a file from `model.save_weights("best.h5")`.
Keep albert_config.json and the vocabulary beside them, as in Google's releases.
"""

import argparse
from pathlib import Path

from albert_qa import build_model, train

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("weights", type=Path)
parser.add_argument("train")
parser.add_argument("out", type=Path)
args = parser.parse_args()

# The same keywords as bert4keras's build_transformer_model.
encoder = build_model(
    config_path=args.weights.parent / "albert_config.json",
    checkpoint_path=args.weights,
    model="albert",
    head=None,
)
print(f"{encoder.count_params():,} parameters, output {encoder.output_shape}")

reader = train(args.train, model=args.weights, out=args.out / "reader", epochs=1)

# And back: bert4keras loads this folder's albert_config.json and model.ckpt.
reader.export(args.out / "bert4keras", format="bert4keras")
print(f"Wrote {args.out / 'reader'} and {args.out / 'bert4keras'}")
