"""Builds Tables 1 and 2 of "Ensemble ALBERT on SQuAD 2.0". Run it again to resume.

With the paper's settings, which takes days on a GPU:
    python examples/reproduce_paper.py train.json dev.json runs/paper

Within a budget, each head on the same encoder, and bidaf for one epoch:
    python examples/reproduce_paper.py train.json dev.json runs/paper --budget 5000

On a small CPU, add --frozen to train the heads alone, and --excerpts 0.85 for bidaf.

As in the paper, the best epoch and the voting weights are chosen on the dev questions.
"""

import argparse
import json
import logging
from functools import cache
from pathlib import Path

from albert_qa import Answer, Ensemble, evaluate, read_examples, train
from albert_qa.answers.analysis import outcomes_of, row_of
from albert_qa.config import TrainingConfig
from albert_qa.members import Member
from albert_qa.training.plan import sample

TABLE_1 = {  # head, size, and the paper's EM and F1
    "linear": ("linear", "base", 79.91, 82.03),
    "highway": ("highway", "base", 79.88, 82.19),
    "lstm_attention": ("lstm_attention", "base", 79.17, 81.57),
    "gru_highway": ("gru_highway", "base", 78.22, 80.65),
    "gru_self_attention": ("gru_self_attention", "base", 78.63, 81.04),
    "xlarge": ("linear", "xlarge", 83.71, 86.05),
    "xxlarge": ("linear", "xxlarge", 85.57, 88.43),
    "bidaf": ("bidaf", "base", 57.99, 61.23),
}
TABLE_2 = {
    "mean-logits": (86.84, 89.62),
    "weighted-voting": (87.02, 89.73),
    "voting-with-mean-logits": (86.94, 89.69),
}

parser = argparse.ArgumentParser(
    description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
)
parser.add_argument("train")
parser.add_argument("dev")
parser.add_argument("out", type=Path)
parser.add_argument("--budget", type=int, help="training questions for each head")
parser.add_argument("--model", default="shipped", help="the encoder, with --budget")
parser.add_argument("--frozen", action="store_true", help="with --budget")
parser.add_argument("--excerpts", type=float, help="as for train, with --budget")
parser.add_argument("--rows", nargs="+", choices=TABLE_1, default=list(TABLE_1))
parser.add_argument("--glove", help="word vectors for bidaf")
args = parser.parse_args()

logging.basicConfig(format="%(message)s")
logging.getLogger("albert_qa").setLevel(logging.INFO)
dev = read_examples(args.dev)


@cache
def frozen():
    """The encoder, and the questions that every head learns from."""
    from frozen_encoder import FrozenEncoder

    questions = sample(
        read_examples(args.train), TrainingConfig(max_examples=args.budget, seed=1)
    )
    return FrozenEncoder(args.model, args.out / "states.h5"), questions


def trained(row, seed=0):
    """The row's model, and its answers, which are kept in its folder."""
    head, size, *_ = TABLE_1[row]
    options = {"word_vectors": args.glove} if head == "bidaf" else {}
    if not args.budget:
        options |= {"preset": f"paper-{size}", "dev": dev}
    elif head == "bidaf":
        options |= {"epochs": 1, "batch_size": 64, "excerpts": args.excerpts}
    else:
        options |= {"epochs": 1, "model": args.model, "max_examples": args.budget}
        options |= {"excerpts": args.excerpts}
    folder = args.out / f"{row}-{seed}"
    if args.frozen and args.budget and head != "bidaf":
        encoder, questions = frozen()
        model = reader = encoder.reader(head, questions, folder)
    else:
        reader = train(args.train, head=head, out=folder, seed=seed, **options)
        model = folder  # so that an ensemble holds one member at a time
    saved = folder / "dev-answers.json"
    texts = json.loads(saved.read_text()) if saved.exists() else {}
    if texts.keys() != {example.id for example in dev}:
        results = Member(reader).run(dev, show_progress=True)  # caches the logits
        texts = {e.id: r.pool.best().text for e, r in zip(dev, results, strict=True)}
        saved.write_text(json.dumps(texts))
    return model, texts


def table_row(name, paper, texts):
    """Our EM and F1, with a 95% bootstrap interval over paragraphs."""
    ours = "not run | not run"
    if texts:
        answers = {key: Answer(text, None, None, 1.0) for key, text in texts.items()}
        row = row_of(name, outcomes_of(dev, answers))
        f1 = row.f1
        ours = f"{row.exact.value:.2f} | {f1.value:.2f} ({f1.low:.1f} to {f1.high:.1f})"
    return f"| {name} | {paper[0]:.2f} | {paper[1]:.2f} | {ours} |"


rows = [row for row in args.rows if not args.budget or TABLE_1[row][1] == "base"]
models = {row: trained(row) for row in rows}

# The paper combines four xxlarge models. Without them, the heads above stand in.
if "xxlarge" in models:
    members = [trained("xxlarge", seed) for seed in range(4)]
else:
    members = [model for row, model in models.items() if row != "bidaf"]
ensembles = {}
if len(members) > 1:
    readers = [reader for reader, _ in members]
    f1s = [evaluate(dev, texts).f1 or 1e-9 for _, texts in members]
    for method in TABLE_2:
        weights = None if method == "mean-logits" else f1s
        if method == "voting-with-mean-logits":
            weights = [*f1s, evaluate(dev, ensembles["mean-logits"]).f1]
        answers = Ensemble(readers, method, weights).predict(dev, show_progress=True)
        ensembles[method] = {key: answer.text for key, answer in answers.items()}

header = "| Paper EM | Paper F1 | EM | F1 (95% interval) |\n|---|---|---|---|---|"
print(f"| Model {header}")
for row, (_, _, *paper) in TABLE_1.items():
    print(table_row(row, paper, models[row][1] if row in models else None))
print(f"\n| Ensemble {header}")
for method, paper in TABLE_2.items():
    print(table_row(method, paper, ensembles.get(method)))
