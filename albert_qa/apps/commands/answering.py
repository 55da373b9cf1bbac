"""`ask`, `predict`, `generate` and `serve`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import albert_qa
from albert_qa.apps import render
from albert_qa.apps.commands.options import (
    AsJson,
    Data,
    Dtype,
    MaxAnswerLength,
    MaxLength,
    MaxWindows,
    Model,
    Stride,
)
from albert_qa.apps.terminal import one_line
from albert_qa.datasets import predictions as prediction_files
from albert_qa.datasets.documents import read_documents
from albert_qa.errors import InputError, import_extra
from albert_qa.files import atomic_file, require_apart
from albert_qa.records import answer_fields, require_question

_WORTH_A_BAR = 100_000  # characters


def ask(
    question: Annotated[str, Argument()],
    files: Annotated[
        list[Path] | None,
        Argument(help="Text, Markdown or PDF files, or folders of them."),
    ] = None,
    context: Annotated[str | None, Option(help="Text to read.")] = None,
    model: Model = None,
    top_k: Annotated[int, Option(min=1, help="How many answers to give.")] = 1,
    as_json: AsJson = False,
    max_length: MaxLength = None,
    stride: Stride = None,
    max_answer_length: MaxAnswerLength = None,
    max_windows: MaxWindows = None,
    dtype: Dtype = "auto",
) -> None:
    """Answer one question from files or from --context."""
    require_question(question)
    documents = read_documents(files or [])
    if context is not None:
        documents[render.CONTEXT_SOURCE] = context
    if not documents:
        raise InputError("give a file, a folder or --context to read")
    reader = albert_qa.Reader.load(
        model,
        dtype=dtype,
        max_length=max_length,
        stride=stride,
        max_answer_length=max_answer_length,
        max_windows=max_windows,
    )
    is_long = sum(map(len, documents.values())) > _WORTH_A_BAR
    answers = reader.search(question, documents, top_k, show_progress=is_long)
    if as_json:
        rows = [answer_fields(a) | {"source": a.source} for a in answers]
        print(json.dumps(rows, indent=2))
    else:
        render.print_answers(answers, documents)


def predict(
    data: Data,
    out: Annotated[Path, Option(help="The official {id: text} file to write.")],
    model: Model = None,
    details: Annotated[
        Path | None, Option(help="Also write offsets and confidences, as JSON lines.")
    ] = None,
    max_length: MaxLength = None,
    stride: Stride = None,
    max_answer_length: MaxAnswerLength = None,
    max_windows: MaxWindows = None,
    dtype: Dtype = "auto",
) -> None:
    """Answer every question of a file."""
    from albert_qa.weights.sources import SHIPPED, files_of

    examples = albert_qa.read_examples(data)
    require_apart(filter(None, (out, details)), [data, *files_of(model or SHIPPED)])
    with ExitStack() as outputs:  # opened first, so that a bad path costs no work
        draft = outputs.enter_context(atomic_file(out))
        details_draft = details and outputs.enter_context(atomic_file(details))
        reader = albert_qa.Reader.load(
            model,
            dtype=dtype,
            max_length=max_length,
            stride=stride,
            max_answer_length=max_answer_length,
            max_windows=max_windows,
        )
        answers = reader.predict(examples, show_progress=True)
        prediction_files.write_predictions(draft, answers)
        if details_draft:
            prediction_files.write_details(details_draft, answers)


def generate(
    texts: Annotated[
        list[str], Argument(help="<extra_id_0> in one is a blank to fill.")
    ],
    model: Annotated[str, Option(help="A T5 or mT5 model.")],
    max_new_tokens: int = 64,
    beams: Annotated[int, Option(help="1 is greedy search.")] = 1,
    dtype: Dtype = "auto",
) -> None:
    """Print a T5 model's output for each text."""
    generator = albert_qa.Generator.load(model, dtype=dtype)
    for output in generator.generate(texts, max_new_tokens=max_new_tokens, beams=beams):
        render.echo(one_line(output))


def serve(
    model: Model = None,
    host: Annotated[
        str, Option(help="There is no login: put a proxy before others.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    dtype: Dtype = "auto",
) -> None:
    """Answer over HTTP, and on a page."""
    server = import_extra("albert_qa.apps.server", "serve")
    server.serve(albert_qa.Reader.load(model, dtype=dtype), host, port)
