import keras
import numpy as np
import pytest
import tensorflow as tf
import tiny

from albert_qa import InputError, Reader, build_model, evaluate, read_examples, train
from albert_qa.config import HEAD_KINDS, TrainingConfig
from albert_qa.datasets.vectors import read_vectors
from albert_qa.models.variables import get_arrays, named_variables
from albert_qa.training.loss import span_loss
from albert_qa.training.optimizer import Optimizer
from albert_qa.weights.sources import load_checkpoint


@pytest.fixture(scope="module", params=HEAD_KINDS)
def model(request, tiny_backbone):
    return build_model(tiny_backbone, head=request.param)


def test_padding_and_neighbours_change_no_logits(model):
    batch = tiny.batch((9, 6), vocab_size=30000)
    batch["input_ids"][1, 6:] = 777
    alone = model({name: rows[1:, :6] for name, rows in batch.items()})
    for name, logits in model(batch).items():
        assert logits.dtype == "float32"
        np.testing.assert_allclose(logits[1:, :6], alone[name], atol=1e-4)
        assert np.flatnonzero(logits[1] > -1e9).tolist() == [0, 3, 4]


def test_every_weight_gets_a_gradient(model):
    gold = dict.fromkeys(
        ("start_logits", "end_logits"), np.eye(9, dtype="float32")[[4, 0]]
    )
    variables = {n: v for n, v in named_variables(model).items() if v.trainable}
    with tf.GradientTape() as tape:
        loss = span_loss(gold, model(tiny.batch((9, 6), 30000), training=True))
    for name, gradient in tape.gradient(loss, variables).items():
        assert gradient is not None, name
        assert np.any(gradient.numpy()) or name.endswith(tiny.SHIFTS), name


@pytest.mark.parametrize(
    ("head", "shapes"),
    [
        ("highway", {"highway_2/kernel": (16, 32), "span/kernel": (16, 2)}),
        ("lstm_attention", {"embedding/highway_1/bias": (404,), "span/end": (2000, 1)}),
        ("gru_highway", {"highway_1/kernel": (400, 800), "span/start": (800, 1)}),
        ("gru_self_attention", {"self_attention/output/kernel": (400, 1600)}),
        ("bidaf", {"words/kernel": (300, 100), "span/start": (1000, 1)}),
    ],
)
def test_widths_are_the_papers(tiny_backbone, head, shapes):
    arrays = get_arrays(build_model(tiny_backbone, head=head))
    assert {name: arrays[f"head/{name}"].shape for name in shapes} == shapes


def test_dropout_acts_only_in_training_and_a_keras_file_loads(tiny_backbone, tmp_path):
    model = build_model(tiny_backbone, head="gru_self_attention", causal=False)
    model.save(tmp_path / "m.keras")
    plain = model(tiny.batch())
    tiny.assert_same_arrays(
        keras.models.load_model(tmp_path / "m.keras")(tiny.batch()), plain
    )
    assert not np.allclose(
        model(tiny.batch(), training=True)["end_logits"], plain["end_logits"]
    )


def test_characters_are_looked_up_from_ids_with_the_users_vectors(
    tiny_backbone, tmp_path
):
    (tmp_path / "v.txt").write_text("c 1 2 3\na 4 5 6\nt 7 8 9\n")
    (cat,) = tiny.albert_tokenizer().encode("cat").ids
    options = {"character_vectors": tmp_path / "v.txt", "keep_tokens": [0, 2, cat]}
    arrays = get_arrays(build_model(tiny_backbone, head="gru_highway", **options))
    spelling = arrays["head/embedding/spelling"]
    assert not spelling[:2].any() and not spelling[2, 3:].any()
    vectors = arrays["head/embedding/characters/table"][spelling[2, :3]]
    assert vectors.ravel().tolist() == list(range(1, 10))


def test_a_new_head_keeps_the_encoder_and_survives_every_save(tiny_model, tmp_path):
    rates = {"learning_rate": 1e-12, "head_learning_rate": 1e-3, "dtype": "float32"}
    reader = train(
        tiny.SAMPLE_DEV,
        model=tiny_model,
        head="gru_self_attention",
        out=tmp_path / "m",
        **rates,
    )
    trained = get_arrays(reader.model)
    encoder = {n: a for n, a in trained.items() if n.startswith("encoder/")}
    tiny.assert_same_arrays(encoder, tiny.checkpoint(head=None).arrays, atol=1e-6)
    reader.save(tmp_path / "half", float16=True)
    tiny.assert_same_arrays(
        load_checkpoint(tmp_path / "half").arrays, trained, atol=1e-3
    )
    reader.export(tmp_path / "saved")
    tiny.assert_same_arrays(load_checkpoint(tmp_path / "saved").arrays, trained)
    served = tf.saved_model.load(tmp_path / "saved")
    logits = served.signatures["serving_default"](**tiny.batch())
    tiny.assert_same_arrays(logits, reader.model(tiny.batch()), atol=1e-5)
    with pytest.raises(InputError, match="only the linear head"):
        reader.export(tmp_path / "hf", "huggingface")


def test_the_baseline_learns_on_frozen_glove_vectors(tmp_path):
    examples = [
        tiny.example(context, answer, question, id=question + context)
        for context in ("Ida met Tom", "Tom met Ida")
        for question, answer in (("first", context[:3]), ("last", context[-3:]))
    ]
    words = ["Ida", "ida", "tom", "met", "first", "last"]
    vectors = np.random.default_rng(0).normal(size=(6, 5)).round(2)
    lines = (
        f"{w} {' '.join(map(str, v))}\n" for w, v in zip(words, vectors, strict=True)
    )
    (glove := tmp_path / "glove.txt").write_text("".join(lines))
    options = {"head": "bidaf", "epochs": 150, "learning_rate": 3e-3}
    train(examples, word_vectors=glove, out=tmp_path / "m", **options)
    reader = Reader.load(tmp_path / "m")
    assert evaluate(examples, reader.predict(examples)).f1 == 100
    table = get_arrays(reader.model)["encoder/table"]
    np.testing.assert_allclose(
        table[reader.tokenizer.encode("IDA tom").ids], vectors[[0, 2]], 1e-6
    )


def test_vector_files_may_have_a_header_tabs_and_spaces_in_a_name(tmp_path):
    (path := tmp_path / "v.txt").write_bytes(
        b"\xef\xbb\xbf2 2\r\na\t1\t2 \r\n\r\n. . 3 4\r\n"
    )
    vectors = read_vectors(path, lambda *_: True)
    assert {k: v.tolist() for k, v in vectors.items()} == {"a": [1, 2], ". .": [3, 4]}
    path.write_text("a 1 2\nb 3\n")
    with pytest.raises(InputError, match="line 2: expected a name and 2 numbers"):
        read_vectors(path, lambda *_: True)


def test_only_a_new_head_gets_a_higher_rate():
    new, kept = (
        TrainingConfig().with_rates(tiny.CONFIG, new_head=n) for n in (True, False)
    )
    assert new.head_learning_rate == 10 * new.learning_rate
    assert kept.head_learning_rate == kept.learning_rate


def test_adadelta_and_the_moving_average_follow_their_formulas():
    weight = keras.Variable(np.float32([1, -2]))
    config = TrainingConfig(
        optimizer="adadelta", head_learning_rate=0.5, weight_decay=0, average_decay=0.3
    )
    optimizer = Optimizer({"head/w": weight}, config)
    w, average, squares, updates = np.array([1.0, -2]), np.array([1.0, -2]), 0, 0
    for step, gradient in enumerate(np.float32([[1, 2], [-3, 1], [2, 2]]), 1):
        optimizer.prepare(step, 1.0)
        optimizer.apply({"head/w": tf.constant(gradient)})
        optimizer.update_averages(step)
        squares = 0.9 * squares + 0.1 * gradient**2
        delta = np.sqrt((updates + 1e-6) / (squares + 1e-6)) * gradient
        updates = 0.9 * updates + 0.1 * delta**2
        w = w - 0.5 * delta
        decay = min(0.3, (1 + step) / (10 + step))
        average = decay * average + (1 - decay) * w
    with optimizer.averaged():
        np.testing.assert_allclose(weight.numpy(), average, atol=1e-6)
    np.testing.assert_allclose(weight.numpy(), w, atol=1e-6)


def test_a_preset_gives_the_papers_settings_and_options_win(tiny_backbone, tmp_path):
    import json

    options = {"preset": "paper-xxlarge", "model": tiny_backbone, "batch_size": 3}
    reader = train(read_examples(tiny.SAMPLE_DEV), out=tmp_path, **options)
    settings = json.loads((tmp_path / "training.json").read_text())["settings"]
    assert (reader.reading.max_length, reader.reading.stride) == (280, 128)
    assert [settings[k] for k in ("batch_size", "epochs", "head_learning_rate")] == [
        3,
        1,
        8e-6,
    ]
