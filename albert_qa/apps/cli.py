"""`albert-qa`. TensorFlow is imported only by the commands that run a model."""

import json
import re
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn

import typer
from typer import Argument, Option

import albert_qa
from albert_qa.answers.metrics import labelled
from albert_qa.apps import render
from albert_qa.apps.terminal import import_tensorflow_quietly, one_line, show_log
from albert_qa.config import DEFAULT_BACKBONE, HEAD_KINDS, TrainingConfig
from albert_qa.datasets import predictions as prediction_files
from albert_qa.datasets.documents import read_documents
from albert_qa.errors import InputError, TrainingError, located
from albert_qa.files import atomic_file, require_apart, require_unused_folder
from albert_qa.records import Example, require_question
from albert_qa.training.presets import PRESETS

if TYPE_CHECKING:
    from albert_qa.ensemble import Ensemble
    from albert_qa.reader import Reader

app = typer.Typer(
    help=albert_qa.__doc__,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_DEFAULTS = TrainingConfig()
_WORTH_A_BAR = 100_000  # characters
_MODEL_HELP = "A model folder, an export, a Hugging Face name or a checkpoint."

Data = Annotated[Path, Argument(help="SQuAD 1.1 or 2.0 JSON, gzipped or not.")]
Model = Annotated[str | None, Option(help=f"{_MODEL_HELP} [default: shipped]")]
Dtype = Annotated[
    Literal["auto", "float32", "bfloat16"],
    Option(help="auto is bfloat16 where the hardware has it."),
]
MaxLength = Annotated[int | None, Option(help="Tokens in a window.")]
Stride = Annotated[
    int | None,
    Option(help="The step between windows, in tokens. [default: overlap by 128]"),
]
MaxAnswerLength = Annotated[int | None, Option(help="The most tokens in an answer.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def _load_reader(model: str | None, **options: Any) -> "Reader | Ensemble":
    import_tensorflow_quietly()
    return albert_qa.Reader.load(model, **options)


def _read_labelled(path: Path) -> list[Example]:
    examples = albert_qa.read_examples(path)
    with located(path):
        return labelled(examples)


@app.command()
def ask(
    question: Annotated[str, Argument()],
    files: Annotated[
        list[Path] | None, Argument(help="Text files, or folders of them.")
    ] = None,
    context: Annotated[str | None, Option(help="Text to read.")] = None,
    model: Model = None,
    top_k: Annotated[int, Option(min=1, help="How many answers to give.")] = 1,
    as_json: AsJson = False,
    max_length: MaxLength = None,
    stride: Stride = None,
    max_answer_length: MaxAnswerLength = None,
    dtype: Dtype = "auto",
) -> None:
    """Answer one question from files or from --context."""
    require_question(question)
    documents = read_documents(files or [])
    if context is not None:
        documents[render.CONTEXT_SOURCE] = context
    if not documents:
        raise InputError("give a file, a folder or --context to read")
    reader = _load_reader(
        model,
        dtype=dtype,
        max_length=max_length,
        stride=stride,
        max_answer_length=max_answer_length,
    )
    is_long = sum(map(len, documents.values())) > _WORTH_A_BAR
    answers = reader.search(question, documents, top_k, show_progress=is_long)
    if as_json:
        print(json.dumps([asdict(answer) for answer in answers], indent=2))
    else:
        render.print_answers(answers, documents)


@app.command()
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
    dtype: Dtype = "auto",
) -> None:
    """Answer every question of a file."""
    from albert_qa.weights.sources import SHIPPED, files_of

    examples = albert_qa.read_examples(data)
    require_apart(filter(None, (out, details)), [data, *files_of(model or SHIPPED)])
    with ExitStack() as outputs:  # opened first, so that a bad path costs no work
        draft = outputs.enter_context(atomic_file(out))
        details_draft = details and outputs.enter_context(atomic_file(details))
        reader = _load_reader(
            model,
            dtype=dtype,
            max_length=max_length,
            stride=stride,
            max_answer_length=max_answer_length,
        )
        answers = reader.predict(examples, show_progress=True)
        prediction_files.write_predictions(draft, answers)
        if details_draft:
            prediction_files.write_details(details_draft, answers)


@app.command()
def evaluate(
    data: Data,
    predictions: Annotated[Path | None, Option(help="A file from predict.")] = None,
    model: Model = None,
    as_json: AsJson = False,
    dtype: Dtype = "auto",
) -> None:
    """Score a prediction file or a model, as the official SQuAD 2.0 scorer does."""
    if predictions and model:
        raise InputError("give either --predictions or --model, not both")
    examples = _read_labelled(data)
    if predictions:
        texts = prediction_files.read_predictions(predictions)
        with located(predictions):
            scores = albert_qa.evaluate(examples, texts)
    else:
        answers = _load_reader(model, dtype=dtype).predict(examples, show_progress=True)
        scores = albert_qa.evaluate(examples, answers)
    if as_json:
        print(json.dumps(dict(scores), indent=2))
    else:
        render.print_scores(scores)


@app.command()
def train(
    invocation: typer.Context,
    data: Data,
    out: Annotated[Path, Option(help="The model folder to write.")],
    model: Annotated[
        str | None,
        Option(help=f'{_MODEL_HELP} Or "shipped". [default: {DEFAULT_BACKBONE}]'),
    ] = None,
    head: Annotated[
        str | None,
        Option(help=f"{', '.join(HEAD_KINDS)}. [default: the model's, or linear]"),
    ] = None,
    dev: Annotated[
        Path | None, Option(help="Questions to score; the best model is kept.")
    ] = None,
    preset: Annotated[
        str | None, Option(help=f"The paper's settings: {', '.join(PRESETS)}.")
    ] = None,
    epochs: Annotated[int | None, Option(help=f"[default: {_DEFAULTS.epochs}]")] = None,
    max_examples: Annotated[
        int | None, Option(help="Train on a random sample of this many questions.")
    ] = None,
    batch_size: Annotated[
        int | None,
        Option(help=f"Windows in one update. [default: {_DEFAULTS.batch_size}]"),
    ] = None,
    learning_rate: Annotated[
        float | None, Option(help="The peak. [default: 5e-5; above base size 1e-5]")
    ] = None,
    head_learning_rate: Annotated[
        float | None, Option(help="[default: for a new head, 10 times the rate]")
    ] = None,
    warmup: Annotated[
        float | None,
        Option(help=f"The share of steps that warm up. [default: {_DEFAULTS.warmup}]"),
    ] = None,
    weight_decay: Annotated[
        float | None, Option(help=f"[default: {_DEFAULTS.weight_decay}]")
    ] = None,
    character_vectors: Annotated[
        Path | None, Option(help="A file in GloVe's format, for a new head.")
    ] = None,
    word_vectors: Annotated[Path | None, Option(help="GloVe, for bidaf.")] = None,
    causal: Annotated[
        bool, Option(help="Whether gru_self_attention looks only backwards.")
    ] = True,
    eval_every: Annotated[
        int | None, Option(help="Steps between dev scores. [default: an epoch]")
    ] = None,
    pass_tokens: Annotated[
        int | None,
        Option(help="The most tokens on a device at once; gradients accumulate."),
    ] = None,
    seed: int = _DEFAULTS.seed,
    max_length: MaxLength = None,
    stride: Stride = None,
    max_answer_length: MaxAnswerLength = None,
    dtype: Dtype = "auto",
) -> None:
    """Fine-tune a reader. The same command again resumes."""
    import_tensorflow_quietly()
    albert_qa.train(**invocation.params)
    print(out)


@app.command()
def ensemble(
    members: Annotated[list[str], Argument(help="Models, or prediction files.")],
    out: Annotated[
        Path, Option(help="The new folder or, from prediction files, the voted file.")
    ],
    method: Literal[
        "mean-logits", "weighted-voting", "voting-with-mean-logits"
    ] = "mean-logits",
    dev: Annotated[
        Path | None, Option(help="Questions to score. Voters weigh their F1 on them.")
    ] = None,
    weights: Annotated[
        list[float] | None, Option(help="One for each member.", metavar="W...")
    ] = None,
    dtype: Dtype = "auto",
) -> None:
    """Combine readers into one."""
    from albert_qa.combine import combine, is_prediction_file

    require_apart([out], [Path(path) for path in (*members, dev) if path])
    examples = _read_labelled(dev) if dev else []
    if not all(map(is_prediction_file, members)):
        import_tensorflow_quietly()
    if comparison := combine(members, method, out, examples, weights, dtype):
        render.print_comparison(comparison)
    else:
        print(out)


@app.command()
def export(
    out: Annotated[Path, Option(help="The new folder to write.")],
    format: Literal["savedmodel", "huggingface", "bert4keras"] = "savedmodel",
    model: Model = None,
    dtype: Annotated[
        Literal["auto", "float32", "bfloat16"],
        Option(help="What a SavedModel computes in, wherever it is served."),
    ] = "float32",
) -> None:
    """Write a reader in another program's format."""
    require_unused_folder(out)
    _load_reader(model, dtype="float32").export(out, format, dtype=dtype)
    print(out)


def _spread_weights(args: list[str]) -> list[str]:
    """Typer gives an option one value, so `--weights 1 2` repeats the option."""
    spread: list[str] = []
    for arg in args:
        if spread[-2:-1] == ["--weights"] and re.fullmatch(r"-?[\d.]+(e-?\d+)?", arg):
            spread.append("--weights")
        spread.append(arg)
    return spread


def _fail(message: str, status: int) -> NoReturn:
    print(f"albert-qa: {one_line(message)}", file=sys.stderr)
    sys.exit(status)


def main() -> None:
    show_log()
    try:
        status = app(
            _spread_weights(sys.argv[1:]) or ["--help"],
            "albert-qa",
            standalone_mode=False,
        )
    except InputError as error:
        _fail(str(error), 2)
    except TrainingError as error:
        _fail(str(error), 1)
    except OSError as error:
        _fail(
            f"{error.filename}: {error.strerror}" if error.filename else str(error), 2
        )
    except typer.TyperException as error:
        _fail(error.format_message(), 2)
    sys.exit(status)
