"""`check`, `evaluate` and `calibrate`."""

import json
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

import albert_qa
from albert_qa.answers.analysis import difference, outcomes_of
from albert_qa.apps import render
from albert_qa.apps.commands.options import (
    AsJson,
    Data,
    Dtype,
    MaxAnswerLength,
    MaxLength,
    MaxWindows,
    Model,
    NewFolder,
    Stride,
    read_labelled,
)
from albert_qa.datasets.predictions import read_predictions
from albert_qa.datasets.questions import read_questions
from albert_qa.errors import InputError, import_extra, located
from albert_qa.files import atomic_file, require_apart, write_json


def check(
    data: Data,
    out: Annotated[
        Path | None, Option(help="Write the usable questions, repaired, as SQuAD 2.0.")
    ] = None,
    dev: Annotated[
        Path | None, Option(help="Look for questions shared with it.")
    ] = None,
    model: Model = None,
    as_json: AsJson = False,
    max_length: MaxLength = None,
    stride: Stride = None,
) -> None:
    """Say what is wrong with a file's labels, and repair them."""
    from albert_qa.datasets import check as checking
    from albert_qa.weights.sources import SHIPPED, files_of, load_checkpoint

    inputs = [data, *filter(None, [dev]), *files_of(model or SHIPPED)]
    require_apart(filter(None, [out]), inputs)
    given, shared = read_questions(data), read_questions(dev) if dev else []
    checkpoint = load_checkpoint(model or SHIPPED)
    reading = checkpoint.reading_with(max_length=max_length, stride=stride)
    checked = checking.check(given, checkpoint.require_tokenizer(), reading, shared)
    if out and not checked.sound:
        raise InputError(f"{data}: no question has a usable label, so none was written")
    if out:
        write_json(out, checking.as_squad(checked.sound))
    if as_json:
        counts = {"questions": checked.questions, "usable": len(checked.sound)}
        print(json.dumps(counts | checked.findings, indent=2))
    else:
        render.print_findings(checked, checking.FINDINGS)


def evaluate(
    data: Data,
    predictions: Annotated[
        Path | None, Option(help="A file from predict, or from its --details.")
    ] = None,
    model: Model = None,
    as_json: AsJson = False,
    report: Annotated[
        Path | None, Option(help="Write an error analysis, in HTML.")
    ] = None,
    against: Annotated[
        Path | None, Option(help="Another system's predictions, for a paired test.")
    ] = None,
    max_length: MaxLength = None,
    stride: Stride = None,
    max_answer_length: MaxAnswerLength = None,
    max_windows: MaxWindows = None,
    dtype: Dtype = "auto",
) -> None:
    """Score a prediction file or a model, as the official SQuAD 2.0 scorer does."""
    if predictions and model:
        raise InputError("give either --predictions or --model, not both")
    examples = read_labelled(data)
    systems, file_scores = [], []
    for path in filter(None, (predictions, against)):
        systems.append((path.name, answers := read_predictions(path)))
        with located(path):
            file_scores.append(albert_qa.evaluate(examples, answers))
    with ExitStack() as outputs:  # opened first, so that a bad path costs no work
        if report:
            from albert_qa.weights.sources import SHIPPED, files_of

            inputs = filter(None, (data, predictions, against))
            require_apart([report], [*inputs, *files_of(model or SHIPPED)])
            write_report = import_extra("albert_qa.apps.report", "report").write_report
            draft = outputs.enter_context(atomic_file(report))
        if not predictions:
            reader = albert_qa.Reader.load(
                model,
                dtype=dtype,
                max_length=max_length,
                stride=stride,
                max_answer_length=max_answer_length,
                max_windows=max_windows,
            )
            answers = reader.predict(examples, show_progress=True)
            systems.insert(0, (Path(model or "The shipped reader").name, answers))
        if report or against:
            outcomes = [(name, outcomes_of(examples, own)) for name, own in systems]
        if report:
            write_report(draft, data.name, outcomes)
    scores = file_scores[0] if predictions else albert_qa.evaluate(examples, answers)
    paired = difference(outcomes[0][1], outcomes[1][1]) if against else None
    if as_json:
        extra = {"against": asdict(paired)} if paired else {}
        print(json.dumps({**scores, **extra}, indent=2))
    else:
        render.print_scores(scores, paired)


def calibrate(
    data: Data,
    out: NewFolder,
    model: Model = None,
    precision: Annotated[
        float | None,
        Option(help="The share of answers that must be right. [default: the best F1]"),
    ] = None,
    dtype: Dtype = "auto",
) -> None:
    """Fit a model's confidence and threshold, on questions that are new to it."""
    examples = read_labelled(data)
    fitted = albert_qa.calibrate(
        examples, out=out, model=model, precision=precision, dtype=dtype
    )
    render.print_fit(fitted)
