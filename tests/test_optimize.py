import json
from dataclasses import replace

import numpy as np
import pytest
import tiny

from albert_qa import Reader, optimize, optimizing, read_examples
from albert_qa.datasets.check import as_squad
from albert_qa.engines import quantization
from albert_qa.weights.sources import load_checkpoint

EXAMPLES = [
    replace(e, id=f"{e.id}-{n}")
    for n in range(3)
    for e in read_examples(tiny.SAMPLE_TRAIN)
]


@pytest.fixture
def int8_is_fastest(monkeypatch):
    """A tiny model's times are noise."""
    timed = optimizing._timed
    monkeypatch.setattr(
        optimizing,
        "_timed",
        lambda c, *rest: (timed(c, *rest)[0], 1 / (1 + len(c.ranges))),
    )


def start_logits(model):
    logits = Reader.load(model, dtype="float32").logits(EXAMPLES[:6])
    values = np.concatenate([own.start for own in logits])
    return values[values > -1e8]


def test_the_saved_int8_reader_is_near_the_original_and_still_exports(
    tiny_model, tmp_path, int8_is_fastest, command
):
    (data := tmp_path / "d.json").write_text(json.dumps(as_squad(EXAMPLES)))
    out = tmp_path / "fast"
    done = command(
        "optimize", data, "--model", tiny_model, "--out", out, "--max-f1-drop", 100
    )
    assert "Saved: int8," in done.out
    exact, rounded = start_logits(tiny_model), start_logits(out)
    assert 1e-4 < np.abs(rounded - exact).mean() < 0.1 * exact.std()
    Reader.load(out).export(tmp_path / "exported")
    np.testing.assert_allclose(start_logits(tmp_path / "exported"), exact, atol=1e-5)


def test_a_form_that_changes_the_answers_is_not_saved(
    tiny_model, tmp_path, int8_is_fastest, monkeypatch
):
    measure = quantization.ranges_over
    monkeypatch.setattr(
        quantization,
        "ranges_over",
        lambda *args: {n: r * 999 for n, r in measure(*args).items()},
    )
    unlabelled = [replace(example, answers=None) for example in EXAMPLES]
    result = optimize(unlabelled, model=tiny_model, out=tmp_path)
    assert (result.chosen.name, result.chosen.f1, result.questions) == (
        "original",
        100,
        41,
    )
    assert not load_checkpoint(tmp_path).ranges
