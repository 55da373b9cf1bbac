"""Runs every script in examples/ at a small size."""

import json
import re

import pytest
import tiny

from albert_qa import Reader, read_examples
from albert_qa.export import export
from albert_qa.weights.sources import load_checkpoint


def run(name, *args):
    return tiny.python(tiny.ROOT / f"examples/{name}.py", *args).stdout


def test_every_example_has_a_test():
    scripts = {f"test_{path.stem}" for path in (tiny.ROOT / "examples").glob("*.py")}
    assert scripts <= globals().keys()


def test_train_squad(tiny_backbone, tmp_path):
    data = tiny.SAMPLE_TRAIN, tiny.SAMPLE_DEV
    assert "F1" in run("train_squad", *data, tmp_path, "--model", tiny_backbone)
    assert load_checkpoint(tmp_path).head.kind == "linear"


def test_custom_training(tiny_backbone, tmp_path):
    options = "--model", tiny_backbone, "--epochs", 8
    out = run("custom_training", tiny.SAMPLE_TRAIN, tmp_path, *options)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", out)]
    assert losses[-1] < losses[0]
    assert load_checkpoint(tmp_path).reading.max_length == 256


def test_use_savedmodel(shipped, tmp_path):
    shipped.export(tmp_path)
    out = run("use_savedmodel", tmp_path, "Who designed the tower?", tiny.SAMPLE_TEXT)
    assert out == "Marta Lindqvist\n"


def test_from_bert4keras(tmp_path):
    export(tiny.checkpoint(), tmp_path / "theirs", "bert4keras", "float32")
    run("from_bert4keras", tmp_path / "theirs/model.ckpt", tiny.SAMPLE_TRAIN, tmp_path)
    trained, back = (load_checkpoint(tmp_path / n) for n in ("reader", "bert4keras"))
    tiny.assert_same_arrays(back.arrays, trained.arrays)


def test_ensemble_savedmodels(tmp_path):
    exports = [tmp_path / "a", tmp_path / "b"]
    for seed, folder in enumerate(exports):
        export(tiny.checkpoint(seed=seed), folder, "savedmodel", "float32")
    assert run("ensemble_savedmodels", tiny.SAMPLE_DEV, *exports).count("F1") == 3


def test_reproduce_paper(tiny_backbone, tmp_path):
    options = "--budget", 4, "--model", tiny_backbone, "--rows", "linear", "highway"
    out = run("reproduce_paper", tiny.SAMPLE_TRAIN, tiny.SAMPLE_DEV, tmp_path, *options)
    assert len(re.findall(r"\(\S+ to \S+\)", out)) == 2 + 3
    assert "| xxlarge | 85.57 | 88.43 | not run" in out


def test_frozen_encoder(tiny_model, tmp_path):
    options = "--budget", 8, "--model", tiny_model, "--rows", "highway", "--frozen"
    run("reproduce_paper", tiny.SAMPLE_TRAIN, tiny.SAMPLE_DEV, tmp_path, *options)
    arrays = load_checkpoint(tmp_path / "highway-0").arrays
    encoder = {name: a for name, a in arrays.items() if name.startswith("encoder/")}
    tiny.assert_same_arrays(encoder, tiny.checkpoint(head=None).arrays)
    answers = Reader.load(tmp_path / "highway-0").predict(
        read_examples(tiny.SAMPLE_DEV)
    )
    scored = json.loads((tmp_path / "highway-0/dev-answers.json").read_text())
    assert scored == {key: answer.text for key, answer in answers.items()}


def test_csl_titles(tmp_path):
    (vocabulary := tmp_path / "v.model").write_bytes(
        tiny.t5_tokenizer().files["spiece.model"]
    )
    (data := tmp_path / "d.tsv").write_text("to title\tthe cat sat\tcat\n" * 16)
    options = "--vocabulary", vocabulary, "--epochs", 12, "--learning-rate", 0.01
    assert (
        run("csl_titles", data, data, tmp_path, *options) == "Title: cat\nOurs:  cat\n"
    )


@pytest.mark.reference
def test_train_on_jax(tiny_backbone, tmp_path):
    options = "--model", tiny_backbone, "--epochs", 8
    out = run("train_on_jax", tiny.SAMPLE_TRAIN, tmp_path, *options)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", out)]
    assert losses[-1] < losses[0]
    assert load_checkpoint(tmp_path).head.kind == "linear"


def test_split_by_document(public_data, tmp_path):
    run("split_by_document", public_data / "covid-qa-half.json", tmp_path)
    parts = [read_examples(path) for path in tmp_path.glob("*.json")]
    assert (len(parts), sum(map(len, parts))) == (3, 841)
    assert sum(len({e.context for e in part}) for part in parts) == 49
