"""Users' files in, Examples out."""

from albert_qa.datasets.labels import repair_labels
from albert_qa.datasets.squad import parse_squad
from albert_qa.errors import located
from albert_qa.files import PathLike, read_json
from albert_qa.records import Example


def read_examples(path: PathLike) -> list[Example]:
    """The questions of a SQuAD 1.1 or 2.0 file, gzipped or not.

    Each label is checked against its context, and a wrong offset is repaired.
    """
    content = read_json(path)
    with located(path):
        return repair_labels(parse_squad(content))
