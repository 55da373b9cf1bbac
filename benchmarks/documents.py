"""Times one question over a folder of long documents, with BM25 and without.

python benchmarks/documents.py covid-qa.json
"""

import argparse
from functools import partial

import ours
from racing import apart, race

import albert_qa


def searcher(model, max_windows):
    reader = albert_qa.Reader.load(model, max_windows=max_windows)
    return lambda work: reader.search(*work)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--model", default="shipped")
    args = parser.parse_args()
    examples = albert_qa.read_examples(args.data)
    texts = list(dict.fromkeys(example.context for example in examples))
    question = examples[0].question
    apart(ours.prepare, args.model)
    print("| Text | Windows read | Seconds | Peak GB | Answer |\n" + "|---" * 5 + "|")
    for copies, max_windows in ((1, None), (10, None), (1, 0)):
        # Each copy differs, or it would be tokenized only once.
        documents = {
            f"{copy}-{index}": f"{copy} {text}"
            for copy in range(copies)
            for index, text in enumerate(texts)
        }
        warm_up = question, {"": texts[0][:999]}
        factories = {"": partial(searcher, args.model, max_windows)}
        seconds, peak, (answers,) = race(factories, warm_up, [(question, documents)])[
            ""
        ]
        size = sum(map(len, documents.values()))
        print(
            f"| {len(documents)} documents, {size:,} characters "
            f"| {'all' if max_windows == 0 else 'by BM25'} | {seconds:.1f} "
            f"| {peak:.2f} | {answers[0].text if answers else ''} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
