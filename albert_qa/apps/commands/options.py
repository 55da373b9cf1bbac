"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from albert_qa.answers.metrics import labelled
from albert_qa.datasets import read_examples
from albert_qa.errors import located
from albert_qa.records import Example

MODEL_HELP = "A model folder, an export, a Hugging Face name or a checkpoint."

Data = Annotated[
    Path, Argument(help="SQuAD JSON, an annotation tool's export, or a spreadsheet.")
]
Model = Annotated[str | None, Option(help=f"{MODEL_HELP} [default: shipped]")]
NewFolder = Annotated[Path, Option(help="The new folder to write.")]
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
MaxWindows = Annotated[
    int | None,
    Option(
        help="The most windows to read for a question, picked by BM25. 0 reads all."
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def read_labelled(path: Path) -> list[Example]:
    examples = read_examples(path)
    with located(path):
        return labelled(examples)
