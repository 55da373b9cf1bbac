"""Times each feature, through each interface, beside a peer on the same weights.

python benchmarks/features.py dev.json
"""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import ours
import peer
from racing import apart, race, spread

import albert_qa
from albert_qa.config import CHARACTER_HEADS
from albert_qa.datasets.check import as_squad

OURS = [sys.executable, "-m", "albert_qa"]
THEIRS = [sys.executable, peer.__file__]


def command(*start):
    return lambda end: subprocess.run([*start, *end], check=True, capture_output=True)


def one_by_one(factory):
    predict = factory()
    return lambda examples: [predict([example]) for example in examples]


def twice(factory):
    predict = factory()
    return lambda examples: [predict(examples) for _ in range(2)]


def row(task, own, peers_name, theirs, warm_up, *rounds):
    results = race({"own": own, "theirs": theirs}, warm_up, rounds)
    first, second = (result.seconds / len(rounds) for result in results.values())
    figures = f"{first:.2f} | {peers_name} | {second:.2f} | {second / first:.2f}"
    print(f"| {task} | {figures} |", flush=True)


def commands(examples, scratch, folder):
    theirs = "Transformers", partial(command, *THEIRS, folder)
    asked = [examples[0].question, "--context", examples[0].context]
    row("`ask`, start to exit", partial(command, *OURS, "ask"), *theirs, *[asked] * 3)
    for count in (10, 100):
        data = Path(scratch, f"{count}.json")
        data.write_text(json.dumps(as_squad(spread(examples, count))))
        own, rest = partial(command, *OURS, "predict"), [data, "--out", f"{data}.out"]
        row(f"`predict`, {count} questions", own, *theirs, None, rest)


def single_questions(examples, _, folder):
    own = partial(ours.predictor, "shipped")
    theirs = partial(peer.openvino_predictor, folder, lanes=1)
    first, second = (partial(one_by_one, factory) for factory in (own, theirs))
    row("`answer`, 24 calls", first, "OpenVINO", second, *few(examples))
    contexts = list(dict.fromkeys(example.context for example in examples))
    for count in (5, 50):
        text = "\n\n".join(contexts[:count])
        long = [albert_qa.Example("", examples[0].question, text)]
        row(
            f"`answer`, {count} paragraphs", own, "OpenVINO", theirs, examples[:2], long
        )


def heads(examples, scratch, folder):
    """No peer has these heads, so they stand beside the plain one."""
    # Of so few questions, the peer's batches would be mostly padding.
    plain = partial(one_by_one, partial(peer.openvino_predictor, folder, lanes=1))
    work = few(examples)
    for head in ("highway", *CHARACTER_HEADS, "bidaf"):
        apart(ours.with_new_head, head, f"{scratch}/{head}")
        own = partial(ours.predictor, f"{scratch}/{head}")
        row(f"`{head}`, 24 questions", own, "OpenVINO, `linear`", plain, *work)
    own = partial(ours.ensemble_predictor, "shipped", f"{scratch}/highway")
    row(
        "Two as one, 24 questions", own, "OpenVINO, twice", partial(twice, plain), *work
    )


def exports(examples, scratch, folder):
    own, theirs = partial(ours.exporter, scratch), partial(peer.exporter, folder)
    row("`export`", own, "OpenVINO's conversion", theirs, "warm", "timed")
    for dtype in ("float32", "bfloat16"):
        own = partial(ours.savedmodel_predictor, f"{scratch}/{dtype}", dtype)
        theirs = partial(peer.predictor, folder, dtype=dtype)
        task = f"SavedModel in {dtype}, 24 questions"
        row(task, own, f"Transformers, {dtype}", theirs, *few(examples))


def text(examples, _, folder):
    for part in ("tokenizer", "decoder", "scorer"):
        for some in (examples[: len(examples) // 10], examples):
            own = partial(getattr(ours, part), some)
            theirs = partial(getattr(peer, part), folder, some)
            row(
                f"The {part}, {len(some):,} questions",
                own,
                "Transformers",
                theirs,
                0,
                1,
            )


def few(examples):
    """A warm-up, and a round."""
    return examples[:2], spread(examples, 24)


def main():
    groups = {f.__name__: f for f in (commands, single_questions, heads, exports, text)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--only", nargs="+", choices=groups, default=list(groups))
    args = parser.parse_args()
    examples = albert_qa.read_examples(args.data)
    print(
        "| Task | Seconds | Peer | Its seconds | Times as fast |\n" + "|---" * 5 + "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        apart(ours.export, "shipped", folder := f"{scratch}/model")
        for name in args.only:
            groups[name](examples, scratch, folder)


if __name__ == "__main__":
    main()
