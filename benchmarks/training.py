"""Times training steps beside Transformers on PyTorch.

python benchmarks/training.py dev.json
"""

import argparse
import tempfile
from functools import partial

import ours
import peer
from racing import apart, race, spread

import albert_qa
from albert_qa.training.batches import label_windows, shuffled_batches

BATCH_SIZE = 16


def time_training(folder, examples, steps):
    tokenizer = albert_qa.load_tokenizer(folder)
    windows = label_windows(examples, tokenizer, albert_qa.ReadingConfig())
    by_length = sorted(
        shuffled_batches(windows, BATCH_SIZE, seed=0), key=lambda batch: len(batch[-1])
    )
    warm_up, *batches = spread(by_length, steps + 1)
    trainers = {"albert_qa": ours.trainer, "Transformers": peer.trainer}
    factories = {name: partial(own, folder) for name, own in trainers.items()}
    print("| Library | Windows a second | Peak GB |\n|---|---|---|")
    for name, (seconds, peak, _) in race(factories, warm_up, batches[::-1]).items():
        print(f"| {name} | {sum(map(len, batches)) / seconds:.1f} | {peak:.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--model", help="by default the shipped reader")
    parser.add_argument("--steps", type=int, default=24)
    args = parser.parse_args()
    examples = albert_qa.read_examples(args.data)
    with tempfile.TemporaryDirectory() as scratch:
        folder = f"{scratch}/model"
        apart(ours.export, args.model, folder)
        time_training(folder, examples, args.steps)


if __name__ == "__main__":
    main()
