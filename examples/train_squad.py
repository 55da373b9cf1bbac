"""Fine-tunes ALBERT on SQuAD and scores it. Run it again to resume.

python examples/train_squad.py train-v2.0.json dev-v2.0.json runs/squad
"""

import argparse
import logging

from albert_qa import evaluate, read_examples, train

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("dev")
parser.add_argument("out")
parser.add_argument("--model", default="albert/albert-base-v2")
parser.add_argument("--epochs", type=int, default=2)
parser.add_argument("--max-examples", type=int)
args = parser.parse_args()

logging.basicConfig(format="%(message)s")
logging.getLogger("albert_qa").setLevel(logging.INFO)

dev = read_examples(args.dev)
reader = train(
    args.train,
    model=args.model,
    out=args.out,
    epochs=args.epochs,
    max_examples=args.max_examples,
)
scores = evaluate(dev, reader.predict(dev, show_progress=True))
print(f"EM {scores.exact:.2f}, F1 {scores.f1:.2f}")
