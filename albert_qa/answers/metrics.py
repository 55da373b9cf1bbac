"""SQuAD's exact match and F1 (Rajpurkar et al., 2016 and 2018)."""

import logging
import re
import string
from collections import Counter
from collections.abc import Iterable, Mapping
from statistics import fmean

from albert_qa.errors import InputError, list_some
from albert_qa.records import Answer, Example, Scores

log = logging.getLogger(__name__)

RIGHT_F1 = 0.5  # an answer with at least this F1 counts as right
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")


def normalized_words(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()


def overlap_f1(predicted: list[str], gold: list[str]) -> float:
    if not predicted or not gold:
        return float(predicted == gold)
    shared = (Counter(predicted) & Counter(gold)).total()
    return 2 * shared / (len(predicted) + len(gold))


def score_answer(example: Example, text: str) -> tuple[float, float]:
    """Exact match and F1, from 0 to 1, against the best of the gold answers."""
    predicted = normalized_words(text)
    golds = [normalized_words(label.text) for label in example.answers or ()]
    golds = [gold for gold in golds if gold] or [[]]
    return float(predicted in golds), max(overlap_f1(predicted, g) for g in golds)


def labelled(examples: Iterable[Example]) -> list[Example]:
    """The examples that can be scored or learned from. Names the others."""
    examples = list(examples)
    unlabelled = [example.id for example in examples if example.answers is None]
    if len(unlabelled) == len(examples):
        raise InputError("no question has a label")
    if unlabelled:
        log.warning("Left out, having no label: questions %s", list_some(unlabelled))
    return [example for example in examples if example.answers is not None]


def evaluate(
    examples: Iterable[Example], answers: Mapping[str, Answer | str]
) -> Scores:
    """Scores answers, or their texts, by question id, as the official scorer does."""
    examples = labelled(examples)
    texts = {
        str(key): answer if isinstance(answer, str) else answer.text
        for key, answer in answers.items()
    }
    if missing := [e.id for e in examples if e.id not in texts]:
        raise InputError(f"no prediction for questions {list_some(missing)}")
    groups: dict[str, list[tuple[float, float]]] = {"": [], "HasAns_": [], "NoAns_": []}
    for example in examples:
        result = score_answer(example, texts[example.id])
        groups[""].append(result)
        groups["HasAns_" if example.answers else "NoAns_"].append(result)
    values: dict[str, float] = {}
    for prefix, results in groups.items():
        if results:
            values[f"{prefix}exact"] = 100 * fmean(exact for exact, _ in results)
            values[f"{prefix}f1"] = 100 * fmean(f1 for _, f1 in results)
            values[f"{prefix}total"] = len(results)
    return Scores(values)
