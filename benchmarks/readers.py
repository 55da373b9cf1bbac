"""Times readers beside OpenVINO and Transformers on the same weights, and scores them.

albert-qa optimize some-articles.json --out fast
python benchmarks/readers.py other-articles.json --pair shipped fast --plot speed.svg
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import ours
import peer
from racing import apart, race, spread

import albert_qa

PEER = "OpenVINO, bfloat16"


def contenders(model, optimized, folder, tuning):
    threshold = apart(ours.export, model, folder)
    apart(ours.prepare, model, optimized)
    theirs = {
        PEER: peer.openvino_predictor,
        "OpenVINO, NNCF int8": partial(peer.openvino_predictor, tuning=tuning),
        "Transformers, bfloat16": peer.predictor,
    }
    return {
        "albert_qa, optimized": partial(ours.predictor, optimized),
        "albert_qa": partial(ours.predictor, model),
        **{name: partial(own, folder, threshold) for name, own in theirs.items()},
    }


def plot(points, path):
    from matplotlib.figure import Figure

    axes = (figure := Figure((7, 4), layout="constrained")).subplots()
    for model, own in points.items():
        axes.scatter(*zip(*own.values(), strict=True), label=model)
        for index, (name, point) in enumerate(own.items()):
            offset = 0, -13 if index % 2 else 7
            axes.annotate(
                name, point, offset, textcoords="offset points", ha="center", size=7
            )
    axes.set(xlabel="Questions a second", ylabel="F1")
    axes.margins(0.15)
    axes.legend(loc="lower right")
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data")
    parser.add_argument(
        "--pair",
        nargs=2,
        action="append",
        required=True,
        metavar=("MODEL", "OPTIMIZED"),
    )
    parser.add_argument("--questions", type=int, default=1200)
    parser.add_argument(
        "--skip",
        nargs="+",
        default=[],
        metavar="WORD",
        help="leave out rows whose model and library have it",
    )
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    examples = albert_qa.read_examples(args.data)
    chosen, warm_up = spread(examples, args.questions), spread(examples[1:], 64)
    print(
        f"| Model | Library | A second | Over {PEER} | Peak GB | F1 |\n"
        + "|---" * 6
        + "|"
    )
    points = {}
    for model, optimized in args.pair:
        with tempfile.TemporaryDirectory() as scratch:
            every = contenders(model, optimized, f"{scratch}/model", warm_up)
            own = {
                n: f
                for n, f in every.items()
                if not any(w in f"{model} {n}" for w in args.skip)
            }
            results = race(own, warm_up, [chosen[::2], chosen[1::2]])
        for name, (seconds, peak, (first, second)) in results.items():
            rate, f1 = (
                len(chosen) / seconds,
                albert_qa.evaluate(chosen, first | second).f1,
            )
            points.setdefault(model, {})[name] = rate, f1
            ratio = results[PEER].seconds / seconds
            figures = f"{rate:.1f} | {ratio:.2f} | {peak:.1f} | {f1:.2f}"
            print(f"| {model} | {name} | {figures} |", flush=True)
    if args.plot:
        plot(points, args.plot)


if __name__ == "__main__":
    main()
