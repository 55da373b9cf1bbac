import json
import math

import numpy as np
import pytest
import tiny

from albert_qa import Answer, read_examples
from albert_qa.answers.analysis import breakdowns, outcomes_of
from albert_qa.answers.uncertainty import interval, p_value


def test_the_interval_of_a_proportion_is_the_textbooks():
    low, high = interval([1] * 300 + [0] * 100, list(map(str, range(400))))
    margin = 1.96 * math.sqrt(0.75 * 0.25 / 400)
    np.testing.assert_allclose([low, high], [0.75 - margin, 0.75 + margin], atol=0.005)


def test_repeating_a_contexts_questions_adds_no_certainty():
    values, contexts = [1] * 30 + [0] * 10, list(map(str, range(40)))
    assert interval(values * 9, contexts * 9) == pytest.approx(
        interval(values, contexts)
    )


def test_the_paired_test_agrees_with_the_exact_sign_test():
    exact = 2 * sum(math.comb(20, k) for k in range(7)) / 2**20
    assert p_value([1] * 14 + [-1] * 6 + [0] * 9, [""] * 29) == pytest.approx(
        exact, abs=0.02
    )
    assert p_value([0] * 5, [""] * 5) == 1


@pytest.mark.parametrize(
    ("gold", "given", "kind"),
    [
        (None, "Ida", "False answer"),
        ("Ida", "", "Missed answer"),
        ("Ida Moss", "Moss", "Wrong boundary"),
        ("Ida", "Tom", "Wrong span"),
        ("Ida", "Ida", None),
        (None, "", None),
    ],
)
def test_kinds_of_error(gold, given, kind):
    answers = {"q": Answer(given, None, None, 1)}
    (outcome,) = outcomes_of([tiny.example("Ida Moss met Tom", gold)], answers)
    assert outcome.error_kind == kind


def test_breakdowns_agree_with_the_official_scores(public_data):
    examples = read_examples(public_data / "squad2/dev.json")[:500]
    silent = {example.id: Answer("", None, None, 1) for example in examples}
    tables = breakdowns(outcomes_of(examples, silent))
    assert [(r.name, r.f1.value) for r in tables["Answerability"]] == [
        ("answerable", 0),
        ("unanswerable", 100),
    ]
    assert sum(row.questions for row in tables["Question word"]) == 500


def test_a_details_file_gives_plots_and_a_paired_test(tiny_model, tmp_path, command):
    plain, details, page = (tmp_path / name for name in ("p.json", "d.jsonl", "r.html"))
    command(
        "predict",
        tiny.SAMPLE_DEV,
        "--model",
        tiny_model,
        "--out",
        plain,
        "--details",
        details,
    )
    scoring = "evaluate", tiny.SAMPLE_DEV, "--report", page, "--json", "--predictions"
    done = command(*scoring, details, "--against", plain)
    assert json.loads(done.out)["against"]["p_value"] == 1
    assert "image/svg" in page.read_text() and "Paired test" in page.read_text()
    command(*scoring, plain)
    assert "need answers with confidences" in page.read_text()
