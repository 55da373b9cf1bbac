"""Times prediction and training beside Transformers on PyTorch and on OpenVINO.

python benchmarks/against_transformers.py dev.json
"""

import argparse
import tempfile

import ours
import peer
from racing import apart, race, spread

import albert_qa
from albert_qa.training.batches import label_windows, shuffled_batches

BATCH_SIZE = 16


def report(task, amount, names, results, notes=("", "", "")):
    for name, (seconds, peak, _), note in zip(names, results, notes, strict=False):
        figures = f"{amount / seconds:.1f} | {seconds / results[0][0]:.2f} | {peak:.1f}"
        print(f"| {task} | {name} | {figures} | {note} |", flush=True)


def time_prediction(folder, examples, count):
    factories = {
        "albert_qa": ours.predictor,
        "Transformers": peer.predictor,
        "OpenVINO": peer.openvino_predictor,
    }
    chosen = spread(examples, count)
    results = race(
        factories.values(), folder, examples[:8], [chosen[::2], chosen[1::2]]
    )
    notes = []
    for _, _, parts in results:
        answers = {key: text for part in parts for key, text in part.items()}
        notes.append(f"{albert_qa.evaluate(chosen, answers).f1:.1f}")
    report(f"Answer {len(chosen):,} questions", len(chosen), factories, results, notes)


def time_training(folder, examples, steps):
    tokenizer = albert_qa.load_tokenizer(folder)
    windows = label_windows(examples, tokenizer, albert_qa.ReadingConfig())
    by_length = sorted(
        shuffled_batches(windows, BATCH_SIZE, seed=0), key=lambda batch: len(batch[-1])
    )
    warm_up, *batches = spread(by_length, steps + 1)
    results = race((ours.trainer, peer.trainer), folder, warm_up, batches[::-1])
    count = sum(map(len, batches))
    report(f"Train on {count:,} windows", count, ("albert_qa", "Transformers"), results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--model", help="by default the shipped reader")
    parser.add_argument("--questions", type=int, default=1200)
    parser.add_argument("--steps", type=int, default=24)
    args = parser.parse_args()
    examples = albert_qa.read_examples(args.data)
    with tempfile.TemporaryDirectory() as scratch:
        folder = f"{scratch}/model"
        apart(ours.export, args.model, folder)
        print("| Task | Library | A second | Time over ours | Peak GB | F1 |")
        print("|---" * 6 + "|")
        if args.questions:
            time_prediction(folder, examples, args.questions)
        if args.steps:
            time_training(folder, examples, args.steps)


if __name__ == "__main__":
    main()
