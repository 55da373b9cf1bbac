"""Splits labelled questions into three files that share no document.

    python examples/split_by_document.py covid-qa.json covid

Questions on one document are alike, so a split by question would flatter the scores.
"""

import argparse
import random
from pathlib import Path

from albert_qa import read_examples
from albert_qa.datasets.check import as_squad
from albert_qa.files import atomic_folder, write_json

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("out", type=Path)
args = parser.parse_args()

documents = {}
for example in read_examples(args.data):
    if example.answers is not None:
        documents.setdefault(example.context, []).append(example)
shuffled = random.Random(0).sample(list(documents.values()), len(documents))
test, fit = len(shuffled) // 6, len(shuffled) // 3
parts = {"test": shuffled[:test], "fit": shuffled[test:fit], "train": shuffled[fit:]}

with atomic_folder(args.out) as folder:
    for name, own in parts.items():
        questions = [example for document in own for example in document]
        write_json(folder / f"{name}.json", as_squad(questions))
        print(f"{name}.json: {len(questions)} questions on {len(own)} documents")
