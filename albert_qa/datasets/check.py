"""What is wrong with a file's labels, and the file without those faults."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from albert_qa.answers.metrics import normalized_words
from albert_qa.config import ReadingConfig
from albert_qa.datasets.labels import is_in_place, locate
from albert_qa.records import Example, Label, is_blank
from albert_qa.text.tokenizer import Tokenizer
from albert_qa.text.windows import NO_ANSWER, cut_windows, gold_positions

FINDINGS = {
    "repaired": "Offset wrong or missing, and repaired",
    "guessed": "No offset, and the answer occurs more than once; the first was taken",
    "not_found": "An answer is not in the context",
    "unlabelled": "No label",
    "blank": "The question or the context is blank",
    "too_long": "No window holds the whole answer",
    "duplicate_ids": "An earlier question has this id",
    "duplicate_questions": "An earlier question asks the same of the same context",
    "shared_with_dev": "The same question and context are in the dev file",
}


@dataclass(frozen=True, slots=True)
class Checked:
    questions: int
    findings: dict[str, list[str]]  # the ids of the questions with each of FINDINGS
    sound: list[Example]  # repaired, with distinct ids, and without unusable ones


def check(
    given: Sequence[Example],
    tokenizer: Tokenizer,
    reading: ReadingConfig,
    dev: Sequence[Example] = (),
) -> Checked:
    findings: dict[str, list[str]] = {kind: [] for kind in FINDINGS}
    in_dev, asked = set(map(_gist, dev)), set()
    ids, uses = {example.id for example in given}, Counter[str]()
    sound = []
    for example in given:
        context, labels = example.context, example.answers or ()
        pairs = [(label, locate(label, context)) for label in labels]
        found = tuple(new for _, new in pairs if new.start is not None)
        moved = [(a, b) for a, b in pairs if b in found and not is_in_place(a, context)]
        gist = _gist(example)
        faults = {
            "repaired": moved,
            "guessed": any(
                a.start is None and context.count(b.text) > 1 for a, b in moved
            ),
            "not_found": len(found) < len(labels),
            "unlabelled": example.answers is None,
            "blank": is_blank(example.question) or is_blank(context),
            "duplicate_ids": uses[example.id],
            "duplicate_questions": gist in asked,
            "shared_with_dev": gist in in_dev,
        }
        for kind in (kind for kind, present in faults.items() if present):
            findings[kind].append(example.id)
        asked.add(gist)
        key = example.id
        uses[key] += 1
        while faults["duplicate_ids"] and key in ids:
            key = f"{key}-{uses[example.id]}"
        ids.add(key)
        if not (faults["unlabelled"] or faults["blank"] or (labels and not found)):
            sound.append(replace(example, id=key, answers=found))
    windows = cut_windows(
        (e for e in sound if e.answers), tokenizer, reading, quiet=True
    )
    findings["too_long"] = [
        key
        for key, own in groupby(windows, key=lambda window: window.example.id)
        if set(gold_positions(list(own))) == {NO_ANSWER}
    ]
    return Checked(len(given), findings, sound)


def _gist(example: Example) -> tuple[str, str]:
    return " ".join(normalized_words(example.question)), example.context.strip()


def as_squad(examples: Sequence[Example]) -> dict[str, Any]:
    """SQuAD 2.0 JSON. Without titles, each context is an article."""

    def answer(label: Label) -> dict[str, Any]:
        return {"text": label.text, "answer_start": label.start}

    def question(example: Example) -> dict[str, Any]:
        return {
            "id": example.id,
            "question": example.question,
            "is_impossible": not example.answers,
            "answers": list(map(answer, example.answers or ())),
        }

    articles = []
    for (title, _), article in groupby(
        examples, lambda e: (e.title, e.title or e.context)
    ):
        paragraphs = [
            {"context": context, "qas": list(map(question, own))}
            for context, own in groupby(article, lambda example: example.context)
        ]
        articles.append({"title": title, "paragraphs": paragraphs})
    return {"version": "v2.0", "data": articles}
