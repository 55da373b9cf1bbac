"""Commands that make one model from others."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import albert_qa
from albert_qa.apps import render
from albert_qa.apps.commands.options import (
    Data,
    Dtype,
    Model,
    NewFolder,
    read_labelled,
)
from albert_qa.files import require_apart, require_unused_folder
from albert_qa.hardware import import_tensorflow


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
    from albert_qa.combine import combine

    require_apart([out], [Path(path) for path in (*members, dev) if path])
    examples = read_labelled(dev) if dev else []
    if comparison := combine(members, method, out, examples, weights, dtype):
        render.print_comparison(comparison)
    else:
        print(out)


def optimize(
    data: Data,
    out: NewFolder,
    model: Model = None,
    max_f1_drop: Annotated[float, Option(help="The most F1 that may be lost.")] = 1.0,
    dtype: Dtype = "auto",
) -> None:
    """Write the fastest form of a reader that keeps its F1. Labels are optional."""
    examples = albert_qa.read_examples(data)
    render.print_trials(
        albert_qa.optimize(
            examples, out=out, model=model, max_f1_drop=max_f1_drop, dtype=dtype
        )
    )


def export(
    out: NewFolder,
    format: Literal["savedmodel", "huggingface", "bert4keras"] = "savedmodel",
    model: Model = None,
    dtype: Annotated[
        Literal["auto", "float32", "bfloat16"],
        Option(help="What a SavedModel computes in, wherever it is served."),
    ] = "float32",
) -> None:
    """Write a reader in another program's format."""
    require_unused_folder(out)
    import_tensorflow()
    from albert_qa.export import export_model

    export_model(model, out, format, dtype)
    print(out)


def prune(
    corpus: Annotated[list[Path], Argument(help="Text or JSON files, or folders.")],
    out: NewFolder,
    model: Model = None,
    keep: Annotated[
        int | None, Option(help="How many pieces. [default: all that the corpus needs]")
    ] = None,
) -> None:
    """Cut a model's vocabulary down to what a corpus needs."""
    render.print_pruned(albert_qa.prune(corpus, out=out, model=model, keep=keep))
