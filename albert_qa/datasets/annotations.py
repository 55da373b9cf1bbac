"""A question's answers, in the shapes that annotation tools give them."""

from itertools import zip_longest
from typing import Any

from albert_qa.datasets.fields import ANSWER, Record
from albert_qa.errors import InputError, located
from albert_qa.records import Label


def labels_of(record: Record, context: str) -> tuple[Label, ...] | None:
    """Empty when the record says "no answer", and None when it says nothing."""
    with located("answers"):
        given = _given(record, context)
    if labels := tuple(label for label in given or () if label.text.strip()):
        return labels
    impossible = str(record.get("is_impossible")).lower()
    if impossible in ("true", "1", "yes"):
        return ()
    # Called answerable, or with a label that is blank: never "no answer".
    return () if given == [] and impossible not in ("false", "0", "no") else None


def _given(record: Record, context: str) -> list[Label] | None:
    if "annotations" in record.values:
        return _label_studio(record.require(list, "annotations"))
    if "detected_answers" in record.values:
        return _mrqa(record, context)
    if (answers := record.get(*ANSWER)) is not None:
        return _answers(answers, record)
    if isinstance(spans := record.get("label", "entities"), list):
        return [_doccano(span, context) for span in spans]
    return None


def _answers(answers: Any, record: Record) -> list[Label]:
    if isinstance(answers, str | int | float):  # one column of a table
        text = str(answers)
        return (
            [Label(text, _offset(record.get("answer_start")))] if text.strip() else []
        )
    if isinstance(answers, dict):
        columns = Record(answers)
        if isinstance(texts := columns.get("text"), list):  # Hugging Face's datasets
            starts = columns.get("answer_start")
            pairs = zip_longest(texts, starts if isinstance(starts, list) else [])
            return [_label({"text": text, "start": start}) for text, start in pairs]
        answers = [answers]
    # Haystack's older exports mark "no answer" as an answer of this category.
    if answers and all("NOT_GIVEN" in _category(answer) for answer in answers):
        return []
    return [_label(answer) for answer in answers]


def _category(answer: Any) -> str:
    return str(answer.get("answer_category")) if isinstance(answer, dict) else ""


def _label(answer: Any) -> Label:
    if isinstance(answer, str):
        return Label(answer)
    record = Record(answer)
    text = record.get("text")
    text = str(text) if isinstance(text, int | float) else record.require(str, "text")
    return Label(text, _offset(record.get("answer_start", "start")))


def _offset(value: Any) -> int | None:
    digits = str(value).strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 12 else None


def _label_studio(annotations: list[Any]) -> list[Label] | None:
    done = [a for a in map(Record, annotations) if not a.get("was_cancelled")]
    results = [Record(result) for a in done for result in a.require(list, "result")]
    spans = [r.get("value") for r in results if r.get("type") in ("labels", None)]
    # Results of other kinds, such as typed text, do not mean "no answer".
    return [_label(span) for span in spans] if spans or (done and not results) else None


def _mrqa(record: Record, context: str) -> list[Label] | None:
    labels = []
    for answer in map(Record, record.require(list, "detected_answers")):
        for span in answer.require(list, "char_spans")[:1]:
            start, last = _bounds(span)
            labels.append(Label(context[start : last + 1], start))
    found = {label.text for label in labels}
    spellings = _answers(record.get("answers") or [], record)
    return labels + [label for label in spellings if label.text not in found] or None


def _doccano(span: Any, context: str) -> Label:
    """Its offsets count UTF-16 units, and it gives no text to check them against."""
    if isinstance(span, dict):
        if "text" in span:  # Label Studio's short export, under doccano's field name
            return _label(span)
        span = [span.get("start_offset"), span.get("end_offset")]
    start, end = _bounds(span)
    units = context.encode("utf-16-le", "surrogatepass")
    if 2 * end > len(units):
        raise InputError(f"the span {start} to {end} ends past the text")
    before, inside = (
        part.decode("utf-16-le", "surrogatepass")
        for part in (units[: 2 * start], units[2 * start : 2 * end])
    )
    return Label(inside, len(before))


def _bounds(span: Any) -> tuple[int, int]:
    start, end = map(
        _offset, [*span, None, None][:2] if isinstance(span, list) else "  "
    )
    if start is None or end is None:
        raise InputError(f"expected a start and an end offset, got {span!r:.40}")
    return start, end
