import json

import pytest
import tiny

from albert_qa import Example, InputError, Label, evaluate, read_examples


@pytest.mark.parametrize(
    ("golds", "text", "exact", "f1"),
    [
        (["Albert Einstein"], "Einstein", 0, 200 / 3),
        (["Albert Einstein", "Einstein"], "the  EINSTEIN.", 100, 100),
        (["cat cat dog"], "cat dog dog", 0, 200 / 3),
        (["Einstein"], "", 0, 0),
        ([], "", 100, 100),
        ([], "Einstein", 0, 0),
        (["the", "Einstein"], "", 0, 0),
    ],
)
def test_scores_of_one_answer(golds, text, exact, f1):
    example = Example("q", "Who?", "", tuple(map(Label, golds)))
    scores = evaluate([example], {"q": text})
    assert (scores.exact, scores.f1) == pytest.approx((exact, f1))


def test_answerable_and_unanswerable_questions_are_scored_apart():
    examples = [tiny.example("Ida", "Ida", id="a"), tiny.example("Ida", id="b")]
    scores = evaluate(examples, {"a": "", "b": ""})
    assert (scores["f1"], scores["HasAns_f1"], scores["NoAns_f1"]) == (50, 0, 100)


def test_a_missing_prediction_is_named():
    with pytest.raises(InputError, match="no prediction for questions q"):
        evaluate([tiny.example("Ida")], {})


@pytest.mark.parametrize(
    "system", ["bert-single", "nlnet-single", "bidaf-selfattn-elmo"]
)
def test_scores_equal_the_official_scorers(public_data, command, system):
    squad = public_data / "squad2"
    predictions = squad / f"predictions/{system}.json"
    done = command(
        "evaluate", squad / "dev.json", "--predictions", predictions, "--json"
    )
    expected = json.loads((squad / "expected-scores.json").read_text())[system]
    assert json.loads(done.out) == pytest.approx(expected, abs=1e-6)


def test_the_papers_error_cases_score_nothing(public_data):
    answers = {
        "030a8e486b09b5d1a40e6c9b4": "to reach locations not on the private network",
        "059cfebacf55fccaab140fdc5": "",
        "070ea1acb8ec9ba6bd8b92ceb": "",
        "0877cdb70c5e40a0f30cf3afe": "(1629),",
    }
    dev = read_examples(public_data / "squad2/dev.json")
    scores = evaluate([e for e in dev if e.id in answers], answers)
    assert (scores.f1, scores["HasAns_total"], scores["NoAns_total"]) == (0, 2, 2)
