"""Times training steps beside Transformers on PyTorch.

python benchmarks/training.py train.json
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
    # From the middle of each equal share, or the shortest batch would count too much.
    batches = spread(by_length[len(by_length) // steps // 2 :], steps)
    trainers = {
        "albert_qa, excerpts": partial(ours.trainer, excerpts=True),
        "albert_qa, whole windows": ours.trainer,
        "Transformers": peer.trainer,
    }
    factories = {name: partial(own, folder) for name, own in trainers.items()}
    results = race(factories, by_length[len(by_length) // 2], batches)
    print("| Step | Windows a second | Over Transformers | Peak GB |")
    print("|---" * 4 + "|")
    for name, (seconds, peak, _) in results.items():
        rate = sum(map(len, batches)) / seconds
        ratio = results["Transformers"].seconds / seconds
        print(f"| {name} | {rate:.1f} | {ratio:.2f} | {peak:.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--model", help="by default the shipped reader")
    parser.add_argument("--steps", type=int, default=10)
    args = parser.parse_args()
    examples = spread(albert_qa.read_examples(args.data), 8192)
    with tempfile.TemporaryDirectory() as scratch:
        folder = f"{scratch}/model"
        apart(ours.export, args.model, folder)
        time_training(folder, examples, args.steps)


if __name__ == "__main__":
    main()
