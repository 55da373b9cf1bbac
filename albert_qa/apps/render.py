"""Results for people to read, on standard output."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import typer

from albert_qa.apps.terminal import one_line
from albert_qa.records import Answer, Scores
from albert_qa.text.words import sentence_around

if TYPE_CHECKING:
    from albert_qa.combine import Comparison

CONTEXT_SOURCE = "--context"


def print_answers(answers: Sequence[Answer], documents: Mapping[str, str]) -> None:
    blocks = [_in_its_sentence(answer, documents) for answer in answers]
    text = "\n\n".join(blocks) or "No answer in this text."
    encoding = sys.stdout.encoding
    typer.echo(text.encode(encoding, "replace").decode(encoding))


def _in_its_sentence(answer: Answer, documents: Mapping[str, str]) -> str:
    source, start, end = answer.source, answer.start, answer.end
    assert source is not None and start is not None and end is not None
    text = documents[source]
    first, last = sentence_around(text, start, end)
    shown = typer.style(one_line(answer.text), bold=True)
    sentence = one_line(text[first:start]) + shown + one_line(text[end:last])
    place = f"{one_line(source)}, " if source != CONTEXT_SOURCE else ""
    return (
        f"{shown}\n  {sentence.strip()}\n"
        f"  {place}characters {start}-{end}, confidence {answer.confidence:.2f}"
    )


def print_scores(scores: Scores) -> None:
    for key, value in scores.items():
        print(f"{key:<13}{value:>8.{0 if key.endswith('total') else 2}f}")


def print_comparison(comparison: "Comparison") -> None:
    print(f"{'EM':>6} {'F1':>6}")
    for name, scores in [*comparison.members, ("ensemble", comparison.ensemble)]:
        print(f"{scores.exact:6.2f} {scores.f1:6.2f}  {one_line(name)}")
    best = max(scores.f1 for _, scores in comparison.members)
    gain = comparison.ensemble.f1 - best
    if gain < 0:
        verdict = f"worse than its best member: {-gain:.2f} F1 below {best:.2f}"
    elif gain > 0:
        verdict = f"better than its best member: {gain:.2f} F1 above {best:.2f}"
    else:
        verdict = "no better than its best member"
    print(f"The ensemble is {verdict}.")
    if comparison.weights_fitted:
        print("Its weights are the F1 scores on these same questions.")
