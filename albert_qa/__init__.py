"""Answers questions from text, or says that the text has no answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from albert_qa.answers.metrics import evaluate
from albert_qa.config import ReadingConfig
from albert_qa.datasets import read_examples
from albert_qa.errors import InputError, TrainingError
from albert_qa.records import Answer, Example, Label, Scores, TextPair

if TYPE_CHECKING:
    from albert_qa.calibrating import calibrate
    from albert_qa.ensemble import Ensemble
    from albert_qa.generator import Generator
    from albert_qa.models.build import build_model
    from albert_qa.optimizing import optimize
    from albert_qa.pruning import prune
    from albert_qa.reader import Reader
    from albert_qa.training.run import train
    from albert_qa.weights.sources import load_tokenizer

__all__ = [
    "Answer",
    "Ensemble",
    "Example",
    "Generator",
    "InputError",
    "Label",
    "Reader",
    "ReadingConfig",
    "Scores",
    "TextPair",
    "TrainingError",
    "build_model",
    "calibrate",
    "evaluate",
    "load_tokenizer",
    "optimize",
    "prune",
    "read_examples",
    "train",
]

# Imported on first use, so that reading and scoring files never loads TensorFlow.
_LAZY = {
    "Ensemble": "albert_qa.ensemble",
    "Generator": "albert_qa.generator",
    "Reader": "albert_qa.reader",
    "build_model": "albert_qa.models.build",
    "calibrate": "albert_qa.calibrating",
    "load_tokenizer": "albert_qa.weights.sources",
    "optimize": "albert_qa.optimizing",
    "prune": "albert_qa.pruning",
    "train": "albert_qa.training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'albert_qa' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
