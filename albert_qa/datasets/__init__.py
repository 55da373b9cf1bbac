"""Users' files in, Examples out."""

from collections import Counter

from albert_qa.datasets.labels import repair_labels
from albert_qa.datasets.questions import read_questions
from albert_qa.errors import InputError, list_some
from albert_qa.files import PathLike
from albert_qa.records import Example


def read_examples(path: PathLike) -> list[Example]:
    """The questions of a SQuAD file, an annotation tool's export or a spreadsheet.

    Each label is checked against its context, and a wrong offset is repaired.
    """
    examples = read_questions(path)
    ids = Counter(example.id for example in examples)
    if repeated := [key for key, count in ids.items() if count > 1]:
        raise InputError(
            f"{path}: question {list_some(repeated)}: another question has the same "
            "id; albert-qa check --out renames them"
        )
    return repair_labels(examples)
