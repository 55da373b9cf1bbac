"""The error analysis, as one HTML page that needs no other file."""

import base64
import io
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from albert_qa.answers import analysis
from albert_qa.answers.analysis import Outcome, Reliability

_ERRORS_SHOWN = 10  # of each kind
_MARGIN = 400  # characters of context around each span
_COLOUR = "#1f5fa8"


def write_report(
    path: Path, data: str, systems: Sequence[tuple[str, list[Outcome]]]
) -> None:
    """Analyses the first system, and compares it with the second, if there is one."""
    (name, outcomes), *others = systems
    reliability = Reliability(outcomes)
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("pages")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = pages.get_template("report.html").render(
        data=data,
        name=name,
        totals=[analysis.row_of(*system) for system in systems],
        difference=analysis.difference(outcomes, others[0][1]) if others else None,
        breakdowns=analysis.breakdowns(outcomes),
        reliability=reliability,
        plots=_plots(reliability) if reliability.answers else None,
        kinds=analysis.ERROR_KINDS,
        errors=analysis.errors_by_kind(outcomes),
        shown=_ERRORS_SHOWN,
        marked=_marked,
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _marked(outcome: Outcome) -> Iterator[tuple[str, str]]:
    """Stretches of the context near the two answers, each with its CSS classes."""
    context, answer = outcome.example.context, outcome.answer
    spans = {}
    if answer.start is not None and answer.end is not None:
        spans["given"] = answer.start, answer.end
    for label in outcome.example.answers or ():
        if label.start is not None:
            spans.setdefault("gold", (label.start, label.start + len(label.text)))
    cuts = sorted({0, len(context), *(at for span in spans.values() for at in span)})
    for start, end in pairwise(cuts):
        classes = " ".join(n for n, (a, b) in spans.items() if a <= start and end <= b)
        if not classes and end - start > 2 * _MARGIN:
            head = context[start : start + _MARGIN] if start or not spans else ""
            tail = context[end - _MARGIN : end] if end < len(context) else ""
            yield f"{head} \u2026 {tail}", ""
        else:
            yield context[start:end], classes


def _plots(reliability: Reliability) -> str:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot(*reliability.precision_by_coverage(), color=_COLOUR)
    left.set(
        title="Precision against coverage",
        xlabel="Share of all questions answered, most confident first",
        ylabel="Share of answers right",
    )
    confidence, precision, sizes = reliability.bins()
    right.plot([0, 1], [0, 1], "--", color="grey")
    right.scatter(confidence, precision, 15 + 300 * sizes / sizes.sum(), _COLOUR)
    right.set(title="Reliability", xlabel="Confidence", ylabel="Share of answers right")
    for axes in (left, right):
        axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
    return base64.b64encode(image.getvalue()).decode()
