import numpy as np
import pytest
import tiny

from albert_qa import Reader, cache, read_examples
from albert_qa.config import HEAD_KINDS
from albert_qa.engines import compiled, stream
from albert_qa.engines.graph import GraphEngine
from albert_qa.models.build import assemble
from albert_qa.models.start import with_head
from albert_qa.models.variables import get_arrays
from albert_qa.weights.checkpoint import Checkpoint

ASK = "-m", "albert_qa", "ask", "Who?", "--context", "Ida baked it.", "--model"


@pytest.mark.parametrize("kind", HEAD_KINDS)
def test_openvino_gives_the_keras_models_logits(kind):
    start = with_head(tiny.checkpoint(), kind)
    model = assemble(start, "float32")
    graph = compiled.reader_graph(
        Checkpoint(start.encoder, get_arrays(model), start.head)
    )
    engine, keras_engine = compiled.CompiledEngine(graph, "float32"), GraphEngine(model)
    for batch in (tiny.batch(), tiny.batch((20,))):
        np.testing.assert_allclose(engine(batch), keras_engine(batch), atol=1e-4)


def test_the_second_run_needs_no_tensorflow_and_no_run_reports_usage(
    tiny_model, empty_cache, tmp_path
):
    # Every name lookup or connection that Python makes ends the process.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "calls = ('socket.getaddrinfo', 'socket.connect', 'urllib.Request')\n"
        "sys.addaudithook(lambda event, _: event in calls and os._exit(9))\n"
    )
    (home := tmp_path / "home").mkdir()
    path = f"{tmp_path}:{tiny.ROOT}"
    first, second = (
        tiny.python(
            "-X", "importtime", *ASK, tiny_model, HOME=str(home), PYTHONPATH=path, CI=""
        )
        for _ in range(2)
    )
    assert first.stdout == second.stdout
    assert "keras" in first.stderr
    assert "keras" not in second.stderr.replace("bert4keras", "")
    assert " tensorflow" not in second.stderr
    assert not (home / "intel").exists()  # where the analytics client keeps its id


def test_a_damaged_or_unwritable_cache_changes_no_answer(
    tiny_model, empty_cache, monkeypatch
):
    def answer():
        return Reader.load(tiny_model).answer("Who?", "Ida baked it.")

    expected = answer()
    (weights,) = empty_cache.glob("graphs/*/*.bin")
    weights.write_bytes(b"cut")
    assert answer() == expected
    assert weights.stat().st_size > 3
    monkeypatch.setenv("ALBERT_QA_CACHE", str(weights))
    assert answer() == expected


def test_the_cache_drops_what_was_used_longest_ago(empty_cache, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 25)
    for name in ("a", "b", "a", "c", "d"):
        if not (entry := cache.entry("kind", name)).exists():
            cache.make_room(entry)
            entry.mkdir(parents=True)
            (entry / name).write_text("x" * 10)
        tiny.age(entry.parent.iterdir())
    assert {file.name for file in empty_cache.glob("kind/*/*")} == {"a", "c", "d"}


def test_a_changed_keras_model_gives_the_answers(tiny_model):
    reader = Reader.load(tiny_model, dtype="float32")
    examples = read_examples(tiny.SAMPLE_DEV)[:1]
    (before,) = reader.logits(examples)
    bias = reader.model.get_layer("head").weights[-1]
    bias.assign(bias + 1)
    (after,) = reader.logits(examples)
    assert after.start[0] == pytest.approx(before.start[0] + 1, abs=1e-4)


def test_an_answer_is_the_same_alone_and_among_many(shipped, monkeypatch):
    monkeypatch.setattr(stream, "_FEWEST_FOR_EACH_LANE", 1)
    examples = read_examples(tiny.SAMPLE_TRAIN)
    together = shipped.predict(examples)
    assert together == {e.id: shipped.answer(e.question, e.context) for e in examples}
