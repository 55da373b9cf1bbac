"""Writes titles for Chinese abstracts, with the settings of the mT5 results on CSL.

    python examples/csl_titles.py train.tsv dev.tsv runs/csl --model google/mt5-small

Without mT5's weights, a small random model of its shape shows that the pipeline learns:

    python examples/csl_titles.py train.tsv dev.tsv runs/csl --vocabulary xlm-r.model

The files have no header, and their last two columns are the abstract and the title.
"""

import argparse
import json
import logging
from pathlib import Path

from sentencepiece import sentencepiece_model_pb2

from albert_qa import Generator, TextPair, build_model, prune, train
from albert_qa.text.pieces import PieceTokenizer

parser = argparse.ArgumentParser(
    description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
)
parser.add_argument("train", type=Path)
parser.add_argument("dev", type=Path)
parser.add_argument("out", type=Path)
start = parser.add_mutually_exclusive_group(required=True)
start.add_argument("--model", help="mT5, which is first pruned to the training file")
start.add_argument("--vocabulary", type=Path, help="a SentencePiece model")
parser.add_argument("--epochs", type=int, default=40)
parser.add_argument("--learning-rate", type=float, default=2e-4)
args = parser.parse_args()
logging.basicConfig(format="%(message)s")
logging.getLogger("albert_qa").setLevel(logging.INFO)


def read_pairs(path):
    lines = path.read_text("utf-8").split("\n")
    return [TextPair(*line.split("\t")[-2:]) for line in lines if line]


def save_random_model(vocabulary, folder):
    proto = sentencepiece_model_pb2.ModelProto.FromString(vocabulary.read_bytes())
    for entry, piece in zip(proto.pieces, ("<pad>", "</s>", "<unk>"), strict=False):
        entry.piece = piece  # in T5's order
        entry.type = entry.UNKNOWN if piece == "<unk>" else entry.CONTROL
    tokenizer = PieceTokenizer({"spiece.model": proto.SerializeToString()})
    config = {
        "vocab_size": tokenizer.vocab_size + 100,
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_attention_heads": 2,
        "num_hidden_layers": 2,
        "hidden_act": ["gelu", "linear"],
    }
    (config_path := args.out / "t5_config.json").write_text(json.dumps(config))
    model = build_model(config_path=config_path, model="mt5.1.1")
    Generator(model, tokenizer).save(folder)


args.out.mkdir(parents=True, exist_ok=True)
if not (first := args.out / "start").exists():
    if args.model:
        prune([args.train], model=args.model, out=first, keep=32_000)
    else:
        save_random_model(args.vocabulary, first)

dev = read_pairs(args.dev)
generator = train(
    read_pairs(args.train),
    model=first,
    dev=dev,
    out=args.out / "titles",
    epochs=args.epochs,
    max_length=256,
    max_answer_length=32,
    learning_rate=args.learning_rate,
    schedule="constant",
    warmup=0.0,
    weight_decay=0.0,
)
print("Title:", dev[0].target)
print("Ours: ", generator.generate(dev[0].source, max_new_tokens=32))
