"""Results for people to read, on standard output."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import typer

from albert_qa.apps.terminal import one_line
from albert_qa.errors import list_some
from albert_qa.records import Answer, Scores
from albert_qa.text.sentences import in_sentence

if TYPE_CHECKING:
    from albert_qa.answers.analysis import Difference
    from albert_qa.answers.calibration import Fitted
    from albert_qa.combine import Comparison
    from albert_qa.datasets.check import Checked
    from albert_qa.optimizing import Optimized
    from albert_qa.pruning import Pruned

CONTEXT_SOURCE = "--context"


def print_answers(answers: Sequence[Answer], documents: Mapping[str, str]) -> None:
    blocks = [_in_its_sentence(answer, documents) for answer in answers]
    echo("\n\n".join(blocks) or "No answer in this text.")


def echo(text: str) -> None:
    """Prints what the terminal's encoding has of the text."""
    encoding = sys.stdout.encoding
    typer.echo(text.encode(encoding, "replace").decode(encoding))


def _in_its_sentence(answer: Answer, documents: Mapping[str, str]) -> str:
    source, start, end = answer.source, answer.start, answer.end
    assert source is not None
    before, _, after = map(one_line, in_sentence(answer, documents[source]))
    shown = typer.style(one_line(answer.text), bold=True)
    sentence = before + shown + after
    place = f"{one_line(source)}, " if source != CONTEXT_SOURCE else ""
    return (
        f"{shown}\n  {sentence.strip()}\n"
        f"  {place}characters {start}-{end}, confidence {answer.confidence:.2f}"
    )


def print_scores(scores: Scores, paired: "Difference | None" = None) -> None:
    for key, value in scores.items():
        print(f"{key:<13}{value:>8.{0 if key.endswith('total') else 2}f}")
    if paired:
        f1 = paired.f1
        print(
            f"F1 less the other system's: {f1.value:+.2f} "
            f"(95% interval {f1.low:+.2f} to {f1.high:+.2f}, p = {paired.p_value:.4f})"
        )


def print_findings(checked: "Checked", meanings: Mapping[str, str]) -> None:
    print(f"{checked.questions} questions, {len(checked.sound)} of them usable.")
    for kind, ids in checked.findings.items():
        if ids:
            echo(f"{len(ids):>6}  {meanings[kind]}: {one_line(list_some(ids, 10))}")
    if not any(checked.findings.values()):
        print("Nothing is wrong with the labels.")


def print_fit(fitted: "Fitted") -> None:
    print(
        f"On these {fitted.questions} questions it now answers {fitted.answered}, with "
        f"precision {fitted.precision:.3f}. "
        f"F1 went from {fitted.f1_before:.2f} to {fitted.f1_after:.2f}."
    )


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


def print_pruned(pruned: "Pruned") -> None:
    before, after = (size / 1e6 for size in pruned.bytes)
    print(
        f"Kept {pruned.pieces[1]:,} of {pruned.pieces[0]:,} pieces: "
        f"from {before:.1f} MB to {after:.1f} MB."
    )
    if pruned.same_lines is None:
        print("The corpus has too few lines to hold some out and check on them.")
    else:
        print(
            f"Of {pruned.held_out_lines:,} lines that were not counted, "
            f"{pruned.same_lines:.1%} tokenize as before; "
            f"they take {pruned.more_pieces:.2%} more pieces."
        )
    if lost := len(pruned.lost_characters):
        print(f"{lost:,} characters become unknown; pruning.json lists them.")


def print_trials(optimized: "Optimized") -> None:
    truth = "their labels" if optimized.labelled else "the original's answers"
    print(f"On {optimized.questions:,} questions not tuned on, against {truth}:")
    print(f"{'F1':>6} {'A second':>9}")
    for trial in optimized.trials:
        verdict = "" if trial.allowed else " (may lose too much)"
        print(f"{trial.f1:6.2f} {trial.per_second:9.1f}  {trial.name}{verdict}")
    original, chosen = optimized.trials[0], optimized.chosen
    if chosen is original:
        print("No faster form kept the F1, so the original was saved as it is.")
    else:
        ratio = chosen.per_second / original.per_second
        print(f"Saved: {chosen.name}, {ratio:.2f} times as fast.")
