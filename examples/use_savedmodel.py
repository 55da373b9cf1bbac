"""Answers from an exported SavedModel without albert_qa.

albert-qa export --out exported
python examples/use_savedmodel.py exported "Who designed the tower?" data/sample.txt

It needs TensorFlow for the model, and "tokenizers<1" for the tokenizer.json.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import tensorflow as tf
from tokenizers import Tokenizer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("export", type=Path)
parser.add_argument("question")
parser.add_argument("file", type=Path)
args = parser.parse_args()

context = args.file.read_text(encoding="utf-8")
reading = json.loads((args.export / "config.json").read_text())["reading"]
model = tf.saved_model.load(args.export)
serve = model.signatures["serving_default"]

tokenizer = Tokenizer.from_file(str(args.export / "tokenizer.json"))
overlap = min(128, reading["max_length"] // 4)
tokenizer.enable_truncation(
    reading["max_length"], stride=overlap, strategy="only_second"
)
first = tokenizer.encode(args.question, context)

best_score, best_text, null_score = -np.inf, "", np.inf
for window in [first, *first.overflowing]:
    logits = serve(
        input_ids=tf.constant([window.ids]),
        token_type_ids=tf.constant([window.type_ids]),
        attention_mask=tf.constant([window.attention_mask]),
    )
    # scores[i, j] is the span from token i to token j. The model masks the question.
    scores = logits["start_logits"][0].numpy()[:, None] + logits["end_logits"].numpy()
    null_score = min(null_score, scores[0, 0])
    i, j = np.indices(scores.shape)
    scores[(i == 0) | (j < i) | (j - i >= reading["max_answer_length"])] = -np.inf
    start, end = np.unravel_index(scores.argmax(), scores.shape)
    if scores[start, end] > best_score:
        best_score = scores[start, end]
        best_text = context[window.offsets[start][0] : window.offsets[end][1]]

abstains = null_score - best_score > reading["threshold"]
print("No answer in this text." if abstains else best_text.strip())
