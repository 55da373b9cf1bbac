"""Runs every benchmark, and prints the tables of docs/speed.md.

python benchmarks/everything.py dev.json --train train.json --papers covid-qa.json
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import albert_qa
from albert_qa.datasets.check import as_squad

PARTS = ("readers", "features", "training", "serving", "documents", "generation")


def run(*args):
    subprocess.run([sys.executable, *map(str, args)], check=True)


def halves(data, folder):
    """Articles 1, 3, 5, … to optimize on, and the others to time and score."""
    examples = albert_qa.read_examples(data)
    titles = list(dict.fromkeys(example.title for example in examples))
    paths = folder / "odd.json", folder / "even.json"
    for first, path in enumerate(paths):
        own = set(titles[first::2])
        path.write_text(json.dumps(as_squad([e for e in examples if e.title in own])))
    return paths


def optimized(model, data, folder):
    out = folder / f"{Path(model).name}-optimized"
    if not out.exists():
        run("-m", "albert_qa", "optimize", data, "--model", model, "--out", out)
    return out


def arguments(part, args, odd, even):
    if part == "readers":
        pairs = [("--pair", m, optimized(m, odd, args.work)) for m in args.models]
        # NNCF's int8 ruins ALBERT, and Transformers is no rival to OpenVINO.
        skip = "--skip", "shipped OpenVINO, NNCF", "squad2 Transformers"
        plot = "--plot", args.work / "speed.svg"
        return [even, *sum(pairs, ()), "--questions", 600, *skip, *plot]
    if part == "documents":
        model = optimized(args.models[0], odd, args.work)
        return [args.papers or args.data, "--model", model]
    return {
        "features": [args.data],
        "training": [args.train or args.data],
        "serving": [args.data, "--questions", 160],
        "generation": [args.data, "--corpus", args.train or odd, "--prompts", 192],
    }[part]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="SQuAD's dev questions")
    parser.add_argument("--train", help="its training questions")
    parser.add_argument("--papers", help="questions on long documents")
    parser.add_argument(
        "--models", nargs="+", default=["shipped", "deepset/tinyroberta-squad2"]
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("runs/benchmarks"),
        help="keeps the plot, and the optimized models for the next run",
    )
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    odd, even = halves(args.data, args.work)
    for part in args.only:
        print(f"\n## {part.capitalize()}\n", flush=True)
        run(Path(__file__).with_name(f"{part}.py"), *arguments(part, args, odd, even))


if __name__ == "__main__":
    main()
