"""Times prediction and training beside Transformers on PyTorch.

    python benchmarks/against_transformers.py dev.json

Each library runs in a process of its own, so that its memory is its own. They take
turns on the same work, so that a machine that slows down slows both.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache

import ours
import peer

import albert_qa
from albert_qa.training.batches import label_windows, shuffled_batches

BATCH_SIZE = 16


@cache
def prepared(factory, folder):
    return factory(folder)


def timed(factory, folder, work):
    run = prepared(factory, folder)
    started = time.perf_counter()
    result = run(work)
    seconds = time.perf_counter() - started
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, result


def race(factories, folder, warm_up, rounds):
    """For each factory: its seconds over all rounds, peak gigabytes, and results."""
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        pools = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in factories]
        turns = [
            [
                pool.submit(timed, factory, folder, work).result()
                for pool, factory in zip(pools, factories, strict=True)
            ]
            for work in (warm_up, *rounds)
        ]
    return [
        (sum(turn[0] for turn in own), own[-1][1], [turn[2] for turn in own])
        for own in zip(*turns[1:], strict=True)
    ]


def report(task, amount, results, notes=("", "")):
    (our_seconds, our_peak, _), (peer_seconds, peer_peak, _) = results
    print(
        f"| {task} | {amount / our_seconds:.1f}/s, {our_peak:.1f} GB{notes[0]} "
        f"| {amount / peer_seconds:.1f}/s, {peer_peak:.1f} GB{notes[1]} "
        f"| {peer_seconds / our_seconds:.2f}x |",
        flush=True,
    )


def spread(items, count):
    return items[:: max(len(items) // count, 1)][:count]


def time_prediction(folder, examples, count):
    factories = ours.predictor, peer.predictor
    chosen = spread(examples, count)
    results = race(factories, folder, examples[:8], [chosen[i::3] for i in range(3)])
    notes = []
    for _, _, parts in results:
        answers = {key: text for part in parts for key, text in part.items()}
        notes.append(f", F1 {albert_qa.evaluate(chosen, answers).f1:.1f}")
    report(f"Answer {len(chosen):,} questions", len(chosen), results, notes)


def time_training(folder, examples, steps):
    tokenizer = albert_qa.load_tokenizer(folder)
    windows = label_windows(examples, tokenizer, albert_qa.ReadingConfig())
    by_length = sorted(
        shuffled_batches(windows, BATCH_SIZE, seed=0), key=lambda batch: len(batch[-1])
    )
    warm_up, *batches = spread(by_length, steps + 1)
    results = race((ours.trainer, peer.trainer), folder, warm_up, batches[::-1])
    count = sum(map(len, batches))
    report(f"Train on {count:,} windows", count, results)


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
        # In a process of its own: a child starts with its parent's peak memory.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(ours.export, args.model, folder).result()
        print("| Task | albert_qa | Transformers | Ratio |\n|---|---|---|---|")
        if args.questions:
            time_prediction(folder, examples, args.questions)
        if args.steps:
            time_training(folder, examples, args.steps)


if __name__ == "__main__":
    main()
