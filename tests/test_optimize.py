import json
from dataclasses import replace

import numpy as np
import pytest
import tiny

from albert_qa import Reader, ReadingConfig, optimize, optimizing, read_examples
from albert_qa.config import ACTIVATIONS
from albert_qa.datasets.check import as_squad
from albert_qa.engines import quantization, tracing
from albert_qa.text.windows import cut_windows
from albert_qa.weights import folder
from albert_qa.weights.sources import load_checkpoint

EXAMPLES = [
    replace(e, id=f"{e.id}-{n}")
    for n in range(3)
    for e in read_examples(tiny.SAMPLE_TRAIN)
]


@pytest.fixture
def int8_is_fastest(monkeypatch):
    """A tiny model's times are noise."""
    answered = optimizing._answered

    def with_made_up_rate(form, *rest):
        thresholds = sum(
            a[0] for name, a in form.arrays.items() if "least_need" in name
        )
        return answered(form, *rest)[0], 1 + len(form.ranges) + thresholds

    monkeypatch.setattr(optimizing, "_answered", with_made_up_rate)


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
        27,
    )
    assert not load_checkpoint(tmp_path).ranges


def test_the_boldest_dropping_that_is_allowed_is_saved(
    tiny_model, tmp_path, int8_is_fastest, monkeypatch
):
    monkeypatch.setattr(optimizing, "FEWEST_TO_DROP", 50)
    result = optimize(EXAMPLES, model=tiny_model, out=tmp_path, max_f1_drop=200)
    assert [trial.name[-3:] for trial in result.trials[2:]] == ["53%", "45%", "41%"]
    saved = load_checkpoint(tmp_path)
    assert saved.ranges and saved.encoder.drop_depths == (1,)
    (logits,) = Reader.load(tmp_path).logits(EXAMPLES[:1])
    context = logits.start[len(logits.window.prefix) : -1]
    assert np.mean(context == context.min()) > 0.3


def test_a_loss_that_luck_could_hide_is_not_allowed(monkeypatch):
    examples = [tiny.example("Ida", "Ida", id=str(n)) for n in range(100)]
    monkeypatch.setattr(
        optimizing,
        "_answered",
        lambda wrong, own, _: (["Ida" * (e.id not in wrong) for e in own], 1),
    )
    judge = optimizing._Judge(("0", "1"), examples, 1.0, "auto")
    assert judge.allows("level", ("2", "3"))
    assert not judge.allows("level, but noisy", ("2", "3"), margin=True)
    assert not judge.allows("worse", ("0", "1", "2", "3"))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_one_huge_feed_forward_channel_does_not_spoil_int8(tmp_path, activation):
    checkpoint = tiny.checkpoint(
        intermediate_size=64, hidden_act=activation, **tiny.BERT
    )
    checkpoint.arrays["encoder/block_0/expand/bias"][7] = 900
    checkpoint.arrays["encoder/block_0/project/kernel"][7] /= 900
    windows = cut_windows(EXAMPLES[:18], checkpoint.tokenizer, ReadingConfig())
    ranges = tracing.ranges(checkpoint, windows, "float32")
    folder.write(checkpoint, tmp_path / "float")
    folder.write(replace(checkpoint, ranges=ranges), tmp_path / "int8")
    exact, rounded = start_logits(tmp_path / "float"), start_logits(tmp_path / "int8")
    assert 1e-4 < np.abs(rounded - exact).mean() < 0.1 * exact.std()
