"""Several readers that answer as one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from albert_qa.answers.answerer import Answerer
from albert_qa.answers.decoding import SpanPool
from albert_qa.answers.mean_logits import Opinion, mean_pool
from albert_qa.answers.voting import vote
from albert_qa.config import ReadingConfig
from albert_qa.errors import InputError, located
from albert_qa.files import PathLike, atomic_folder, read_json_object, write_json
from albert_qa.members import Member, Result
from albert_qa.records import Answer, Example
from albert_qa.weights import folder

if TYPE_CHECKING:
    from albert_qa.members import AnyReader

MEAN, VOTE, VOTE_WITH_MEAN = "mean-logits", "weighted-voting", "voting-with-mean-logits"
METHODS = (MEAN, VOTE, VOTE_WITH_MEAN)


def checked_weights(
    weights: Sequence[float] | None, members: int, method: str
) -> list[float]:
    """A weight for each member, and then one for the mean-logits answer if it votes."""
    if method not in METHODS:
        raise InputError(
            f"--method must be one of {', '.join(METHODS)}, got {method!r}"
        )
    if members < 2:
        raise InputError(f"an ensemble needs at least two members, got {members}")
    weights = [float(weight) for weight in weights or [1] * members]
    if method == VOTE_WITH_MEAN and len(weights) == members:
        weights.append(max(weights))
    if len(weights) != members + (method == VOTE_WITH_MEAN):
        raise InputError(f"--weights has {len(weights)} values for {members} members")
    if not all(0 <= weight < math.inf for weight in weights) or not any(weights):
        raise InputError(f"--weights must be at least 0, and not all 0, got {weights}")
    return weights


class Ensemble(Answerer):
    """Combines `Reader`s, or MODELs, which are then loaded one at a time.

    `weights` are the members' votes, or their shares of the mean; equal by default.
    `options` are those of `Reader.load`, for the members that are MODELs.
    """

    def __init__(
        self,
        members: "Sequence[AnyReader | PathLike]",
        method: str = MEAN,
        weights: Sequence[float] | None = None,
        **options: Any,
    ) -> None:
        self.weights = checked_weights(weights, len(members), method)
        self.method = method
        self.reading: ReadingConfig | None = None  # of the mean, once calibrated
        self._members = [Member(source, **options) for source in members]

    @classmethod
    def load(cls, path: PathLike, **options: Any) -> "Ensemble":
        values = read_json_object(Path(path) / folder.CONFIG_FILE)
        with located(path):
            folder.require_known_version(values.get("format_version"))
            if not {"members", "method", "weights"} <= values.keys():
                raise InputError("not an ensemble folder")
            members = [Path(path) / name for name in values["members"]]
            ensemble = cls(members, values["method"], values["weights"], **options)
            if values.get("reading"):
                ensemble.reading = folder.parse_reading(values["reading"])
        return ensemble

    def save(self, path: PathLike) -> None:
        """Writes a new folder that holds a copy of each member."""
        names = [f"member-{index + 1}" for index in range(len(self._members))]
        with atomic_folder(path) as draft:
            for name, member in zip(names, self._members, strict=True):
                folder.write(member.reader().checkpoint(), draft / name)
            write_json(
                draft / folder.CONFIG_FILE,
                {
                    "format_version": folder.FORMAT_VERSION,
                    "method": self.method,
                    "members": names,
                    "weights": self.weights,
                    "reading": self.reading and asdict(self.reading),
                },
            )

    def digest(self) -> str:
        members = [member.reader().digest() for member in self._members]
        return f"{self.method} {self.weights} {self.reading} {members}"

    def export(self, *_: object, **__: object) -> NoReturn:
        raise InputError("an ensemble is several models; export each member inside it")

    def voices(
        self, examples: Sequence[Example], show_progress: bool = False
    ) -> Iterator[tuple[str, list[Answer]]]:
        """Each id, with each member's answer and then the mean's, if it is used."""
        for example, pools in self.pools(examples, show_progress):
            yield example.id, [pool.best() for pool in pools]

    def decide(self, voices: Sequence[Answer]) -> Answer:
        return voices[-1] if self.method == MEAN else vote(voices, self.weights)[0]

    def _answer_each(
        self, examples: list[Example], show_progress: bool
    ) -> Iterator[tuple[str, Answer]]:
        for key, voices in self.voices(examples, show_progress):
            yield key, self.decide(voices)

    def _answer_together(
        self, examples: list[Example], top_k: int, show_progress: bool
    ) -> list[Answer]:
        merged: list[SpanPool] = []
        for _, pools in self.pools(examples, show_progress, top_k, together=True):
            for total, pool in zip(merged, pools, strict=False):
                total.offer(pool.candidates, pool.null_score)
            merged = merged or pools
        if self.method == MEAN or not merged:
            return merged[-1].answers() if merged else []
        voted = vote([pool.best(with_source=True) for pool in merged], self.weights)
        if not voted[0].text:
            return []
        # Answers that won no vote follow, as the members rank them.
        others = [
            replace(answer, confidence=answer.confidence * weight / sum(self.weights))
            for pool, weight in zip(merged, self.weights, strict=True)
            for answer in pool.answers()
        ]
        distinct: dict[str, Answer] = {}
        for answer in [*voted, *sorted(others, key=lambda a: -a.confidence)]:
            distinct.setdefault(answer.text, answer)
        return [answer for answer in distinct.values() if answer.text][:top_k]

    def keep_loaded(self) -> None:
        """Holds all members in memory, for many small calls."""
        for member in self._members:
            member.keep_loaded()
        super().keep_loaded()

    def pools(
        self,
        examples: Sequence[Example],
        show_progress: bool,
        top_k: int = 1,
        together: bool = False,
    ) -> Iterator[tuple[Example, list[SpanPool]]]:
        """Each member's candidates, and then the mean's, if it is used."""
        runs = [m.run(examples, show_progress, top_k, together) for m in self._members]
        for example, results in zip(examples, zip(*runs, strict=True), strict=True):
            pools = [result.pool for result in results]
            if self.method != VOTE:
                pools.append(self._mean(results, top_k))
            yield example, pools

    def _mean(self, results: Sequence[Result], top_k: int) -> SpanPool:
        shares = self.weights if self.method == MEAN else [1.0] * len(results)
        opinions, readings = [], []
        for (pool, logits), share in zip(results, shares, strict=True):
            if logits is not None:
                opinions.append(Opinion(logits, share))
                readings.append(pool.reading)
        if not opinions or (self.method == MEAN and len(opinions) < len(results)):
            raise InputError(f"a T5 member has no logits; use --method {VOTE}")
        total = sum(opinion.weight for opinion in opinions)
        threshold = sum(
            r.threshold * o.weight for r, o in zip(readings, opinions, strict=True)
        )
        shared = replace(
            self.reading or ReadingConfig(threshold=threshold / total),
            max_answer_length=max(reading.max_answer_length for reading in readings),
        )
        return mean_pool(opinions, shared, top_k)
