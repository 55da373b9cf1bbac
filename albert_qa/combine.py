"""The `ensemble` command's work: builds an ensemble, weighs it and scores it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from albert_qa.answers.metrics import evaluate
from albert_qa.answers.voting import vote
from albert_qa.datasets.predictions import read_predictions, write_predictions
from albert_qa.ensemble import MEAN, VOTE, Ensemble, checked_weights
from albert_qa.errors import InputError, list_some, located
from albert_qa.files import atomic_file, require_unused_folder
from albert_qa.records import Answer, Example, Scores


@dataclass(frozen=True, slots=True)
class Comparison:
    """Scores on the dev questions."""

    members: list[tuple[str, Scores]]
    ensemble: Scores
    weights_fitted: bool  # on those same questions


def is_prediction_file(member: str) -> bool:
    name = Path(member).name.lower()
    return name.endswith((".json", ".json.gz", ".jsonl")) and name != "config.json"


def combine(
    members: Sequence[str],
    method: str,
    out: Path,
    dev: Sequence[Example] = (),
    weights: Sequence[float] | None = None,
    dtype: str = "auto",
) -> Comparison | None:
    """Writes an ensemble folder or, if a member is a prediction file, the vote.

    With `dev` and no `weights`, each voter weighs its F1 on it.
    """
    fitting = bool(dev) and not weights and method != MEAN
    weights = checked_weights(weights, len(members), method)
    ensemble = None
    if any(map(is_prediction_file, members)):
        if method != VOTE:
            raise InputError(f"prediction files have no logits; use --method {VOTE}")
        voices = [_answers_of(member, dev, dtype) for member in members]
    else:
        require_unused_folder(out)
        ensemble = Ensemble(members, method, weights, dtype=dtype)
        rows = dict(ensemble.voices(dev, show_progress=True)) if dev else {}
        voices = [
            dict(zip(rows, own, strict=True))
            for own in zip(*rows.values(), strict=True)
        ]

    scores = []
    for name, answers in zip([*members, MEAN], voices if dev else [], strict=False):
        with located(name):
            scores.append((name, evaluate(dev, answers)))
    if fitting and any(own.f1 for _, own in scores):
        weights = [own.f1 for _, own in scores]

    if ensemble:
        ensemble.weights = weights
        ensemble.save(out)
        decided = {key: ensemble.decide(row) for key, row in rows.items()}
    else:
        decided = _voted(members, voices, weights)
        with atomic_file(out) as draft:
            write_predictions(draft, decided)
    if not dev:
        return None
    return Comparison(scores[: len(members)], evaluate(dev, decided), fitting)


def _answers_of(member: str, dev: Sequence[Example], dtype: str) -> dict[str, Answer]:
    if is_prediction_file(member):
        return read_predictions(member)
    if not dev:
        raise InputError(f"{member}: beside prediction files, a model needs --dev")
    from albert_qa.reader import Reader

    return Reader.load(member, dtype=dtype).predict(dev, show_progress=True)


def _voted(
    members: Sequence[str], voices: Sequence[Mapping[str, Answer]], weights: list[float]
) -> dict[str, Answer]:
    keys = dict.fromkeys(key for answers in voices for key in answers)
    for member, answers in zip(members, voices, strict=True):
        if missing := [key for key in keys if key not in answers]:
            raise InputError(
                f"{member}: no prediction for questions {list_some(missing)}"
            )
    return {key: vote([answers[key] for answers in voices], weights)[0] for key in keys}
