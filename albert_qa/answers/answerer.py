"""What a reader and an ensemble share: examples in, answers out."""

import logging
import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from albert_qa.datasets.documents import read_documents
from albert_qa.errors import InputError, list_some
from albert_qa.files import PathLike
from albert_qa.records import (
    NOTHING_TO_READ,
    Answer,
    Example,
    is_blank,
    require_question,
)
from albert_qa.text.sentences import in_sentence

log = logging.getLogger(__name__)


class Answerer(ABC):
    def answer(self, question: str, context: str) -> Answer:
        """The best answer in the context, or an abstention."""
        require_question(question)
        return self.predict([Example("", question, context)])[""]

    def predict(
        self, examples: Iterable[Example], *, show_progress: bool = False
    ) -> dict[str, Answer]:
        """An answer for each example, by id, in their order."""
        examples = list(examples)
        ids = Counter(example.id for example in examples)
        if repeated := [key for key, count in ids.items() if count > 1]:
            raise InputError(f"several questions have the id {list_some(repeated)}")
        if blank := [e.id for e in examples if is_blank(e.question)]:
            log.warning("Not answered, being blank: questions %s", list_some(blank))
        answers = dict.fromkeys(ids, NOTHING_TO_READ)
        answers.update(self._answer_each(examples, show_progress))
        return answers

    def search(
        self,
        question: str,
        documents: Mapping[str, str] | PathLike | Iterable[PathLike],
        top_k: int = 1,
        *,
        show_progress: bool = False,
    ) -> list[Answer]:
        """The best distinct answers in files, folders, or texts by name.

        The list is empty on an abstention.
        """
        require_question(question)
        if top_k < 1:
            raise InputError(f"--top-k must be at least 1, got {top_k}")
        if isinstance(documents, str | os.PathLike):
            documents = [documents]
        if not isinstance(documents, Mapping):
            documents = read_documents(map(Path, documents))
        examples = [Example(name, question, text) for name, text in documents.items()]
        return [
            replace(
                answer,
                sentence="".join(in_sentence(answer, documents[answer.source or ""])),
            )
            for answer in self._answer_together(examples, top_k, show_progress)
        ]

    def keep_loaded(self) -> None:
        """Gets ready for many small calls."""
        self.answer("Who?", "Nobody.")

    @abstractmethod
    def _answer_each(
        self, examples: list[Example], show_progress: bool
    ) -> Iterable[tuple[str, Answer]]:
        """Ids and answers, in any order. Examples with no text may be left out."""

    @abstractmethod
    def _answer_together(
        self, examples: list[Example], top_k: int, show_progress: bool
    ) -> list[Answer]:
        """The best answers in all the contexts, with the example's id as `source`."""
