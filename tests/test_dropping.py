from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
import tiny

from albert_qa import Reader, build_model, train
from albert_qa.engines import compiled
from albert_qa.layers import TokenDropping
from albert_qa.layers.dropping import CONTEXT, FIXED, PADDING
from albert_qa.models.build import assemble
from albert_qa.models.variables import get_arrays
from albert_qa.weights import folder
from albert_qa.weights.checkpoint import DROPPING
from albert_qa.weights.sources import load_checkpoint

BATCH = tiny.batch((90, 41, 6))
PLAIN = tiny.checkpoint(num_hidden_layers=3)


def dropping(least_need):
    keras.utils.set_random_seed(0)
    encoder = replace(PLAIN.encoder, drop_depths=(1, 2))
    start = replace(PLAIN, encoder=encoder, untrained=(DROPPING,))
    arrays = get_arrays(assemble(start, "float32"))
    arrays |= {
        name: np.float32([least_need]) for name in arrays if "least_need" in name
    }
    arrays |= {name: np.float32([6]) for name in arrays if "reach" in name}
    return replace(PLAIN, encoder=encoder, arrays=arrays)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder.write(dropping(0.2), path := tmp_path_factory.mktemp("dropping"))
    return path


@pytest.mark.parametrize("least_need", [0, 0.15, 0.25, 2])
def test_the_layer_keeps_the_question_and_the_context_most_needed(least_need):
    keras.utils.set_random_seed(1)
    roles = np.full((2, 60), CONTEXT, np.int32)
    roles[:, :5] = roles[0, 59] = roles[1, 30] = FIXED
    roles[1, 31:] = PADDING
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 60, 4)).astype("float32")
    positions = np.cumsum(rng.integers(1, 3, (2, 60)), axis=1, dtype=np.int32)
    (layer := TokenDropping()).build((None, 4))
    layer.least_need.assign([least_need])
    layer.reach.assign([6])
    states, new_roles, new_positions = map(
        np.array, layer(x.reshape(-1, 4), roles, positions)
    )
    for row, logits in enumerate(np.array(layer.guess(x.reshape(-1, 4), roles))):
        chances, at = np.exp(logits) / np.exp(logits).sum(), positions[row]
        need = np.exp(-abs(at[:, None] - at[1:]) / 6) @ chances[1:]
        context = np.flatnonzero(roles[row] == CONTEXT)
        count = ((need[context] >= least_need).sum() + 6) // 8 * 8 + 8
        best = context[np.argsort(-need[context])[: count - 6]]
        expected = np.sort([*np.flatnonzero(roles[row] == FIXED), *best])
        real = new_roles[row] != PADDING
        assert new_positions[row, real].tolist() == at[expected].tolist()
        assert (states.reshape(2, -1, 4)[row, real] == x[row, expected]).all()


def test_with_no_threshold_the_logits_are_the_plain_models():
    logits = assemble(dropping(0), "float32")(BATCH)
    tiny.assert_same_arrays(logits, assemble(PLAIN, "float32")(BATCH), atol=1e-5)


def test_dropped_tokens_score_lowest_and_neighbours_change_nothing(stored):
    model = build_model(stored)
    _, kept = model.get_layer("encoder")(*BATCH.values())
    together = np.array(model(BATCH)["start_logits"])
    kept, context = np.array(kept)[0, 3:89], together[0, 3:89]
    assert 0 < kept.sum() < 60
    assert -1e8 < context[~kept].min() <= context[~kept].max() < context[kept].min()
    for row, length in enumerate((90, 41, 6)):
        alone = model({name: a[row : row + 1, :length] for name, a in BATCH.items()})
        np.testing.assert_allclose(
            alone["start_logits"][0], together[row, :length], 1e-4, 1e-5
        )


def test_openvino_the_savedmodel_and_a_keras_file_drop_alike(stored, tmp_path):
    expected = (model := build_model(stored))(BATCH)
    reader = Reader.load(stored, dtype="float32")
    assert isinstance(reader.engine, compiled.CompiledEngine)
    start, _ = reader.engine(BATCH)
    np.testing.assert_allclose(start[:, :90], expected["start_logits"], atol=1e-4)
    reader.export(tmp_path / "saved")
    served = tf.saved_model.load(tmp_path / "saved").signatures["serving_default"]
    tiny.assert_same_arrays(served(**BATCH), expected, atol=1e-5)
    tiny.assert_same_arrays(build_model(tmp_path / "saved")(BATCH), expected, atol=1e-5)
    model.save(tmp_path / "m.keras")
    tiny.assert_same_arrays(
        keras.models.load_model(tmp_path / "m.keras")(BATCH), expected
    )


def test_training_other_heads_and_other_libraries_get_the_plain_model(stored, tmp_path):
    Reader.load(stored).export(tmp_path / "hf", "huggingface")
    tiny.assert_same_arrays(load_checkpoint(tmp_path / "hf").arrays, PLAIN.arrays)
    trained = train(tiny.SAMPLE_DEV, model=stored, out=tmp_path / "m", epochs=1)
    assert trained.checkpoint().arrays.keys() == PLAIN.arrays.keys()
    assert build_model(stored, head=None)(BATCH).shape == (3, 90, 16)
