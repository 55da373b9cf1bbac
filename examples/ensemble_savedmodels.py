"""Combines exported SavedModels in each of the paper's three ways.

python examples/ensemble_savedmodels.py dev.json exported-1 exported-2 exported-3
"""

import argparse

from albert_qa import Ensemble, evaluate, read_examples

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dev")
parser.add_argument("exports", nargs="+")
args = parser.parse_args()

# The weights are fitted on one half of the questions and scored on the other.
examples = read_examples(args.dev)
fitting, held_out = examples[: len(examples) // 2], examples[len(examples) // 2 :]

# Given by path, members are loaded one at a time, and their logits are cached.
voices = dict(Ensemble(args.exports, "voting-with-mean-logits").voices(fitting))
*member_f1, mean_f1 = (
    evaluate(fitting, dict(zip(voices, own, strict=True))).f1 or 1e-9
    for own in zip(*voices.values(), strict=True)
)

for method, weights in {
    "mean-logits": None,
    "weighted-voting": member_f1,
    "voting-with-mean-logits": [*member_f1, mean_f1],
}.items():
    scores = evaluate(
        held_out, Ensemble(args.exports, method, weights).predict(held_out)
    )
    print(f"{method}: EM {scores.exact:.2f}, F1 {scores.f1:.2f}")
