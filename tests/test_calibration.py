import json
from dataclasses import replace

import numpy as np
import pytest
import tiny

from albert_qa import (
    Ensemble,
    InputError,
    Reader,
    ReadingConfig,
    calibrate,
    evaluate,
    read_examples,
)
from albert_qa.answers.analysis import Reliability, outcomes_of
from albert_qa.answers.calibration import fit
from albert_qa.answers.decoding import Span, SpanPool

EXAMPLES = [
    replace(e, id=f"{e.id}-{n}")
    for n in range(2)
    for e in read_examples(tiny.SAMPLE_TRAIN)
]


def overconfident(count, seed, reading):
    """A reader whose margin is three times its true log odds, and 2 too high."""
    rng = np.random.default_rng(seed)
    examples, pools = [], []
    for index, odds in enumerate(rng.normal(0, 1.5, count)):
        right = rng.random() < 1 / (1 + np.exp(-odds))
        examples.append(tiny.example("Ida", "Ida" if right else None, id=str(index)))
        pools.append(pool := SpanPool(reading))
        pool.offer([Span("Ida", 0, 3, 2 * odds + 2, str(index))], null_score=0)
    return examples, pools


def held_out(reading):
    examples, pools = overconfident(3000, 1, reading)
    return outcomes_of(
        examples, {e.id: p.best() for e, p in zip(examples, pools, strict=True)}
    )


def test_confidence_becomes_the_chance_of_being_right():
    fitted = fit(*overconfident(3000, 0, ReadingConfig()))
    assert fitted.reading.threshold == pytest.approx(-2, abs=0.6)
    assert fitted.f1_after > fitted.f1_before
    assert Reliability(held_out(ReadingConfig())).calibration_error > 0.15
    assert Reliability(held_out(fitted.reading)).calibration_error < 0.04


def test_a_promised_precision_holds_on_other_questions():
    reading = fit(*overconfident(3000, 0, ReadingConfig()), precision=0.85).reading
    given = [outcome.f1 for outcome in held_out(reading) if outcome.answer.text]
    assert len(given) > 300
    assert 0.83 < np.mean(given) < 0.92


@pytest.mark.parametrize(("count", "precision"), [(10, None), (30, 0.95)])
def test_too_little_data_promises_nothing(count, precision):
    with pytest.raises(InputError, match="too little data"):
        fit(*overconfident(count, 0, ReadingConfig()), precision)


@pytest.mark.parametrize("together", [False, True])
def test_the_saved_model_scores_as_the_fit_said(tiny_model, tmp_path, together):
    model = Ensemble([tiny_model, tiny_model]) if together else tiny_model
    fitted = calibrate(EXAMPLES, model=model, out=tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["reading"]["calibration"]
    scores = evaluate(EXAMPLES, Reader.load(tmp_path).predict(EXAMPLES))
    assert scores.f1 == pytest.approx(fitted.f1_after)
