"""Real bert4keras 0.11.5, run by the Python that BERT4KERAS_PYTHON names."""

import os
import shutil

import numpy as np
import pytest
import tiny

from albert_qa import InputError, build_model
from albert_qa.export import export

pytestmark = pytest.mark.reference

_IN_BERT4KERAS = """
import os, sys, numpy as np
from bert4keras.backend import keras
from bert4keras.models import build_transformer_model
os.chdir(sys.argv[1])
batch = np.load("batch.npz")
inputs = [batch["input_ids"], batch["token_type_ids"]]
encoder = build_transformer_model(
    f"ours/{sys.argv[2]}_config.json", "ours/model.ckpt", model=sys.argv[2]
)
np.save("from_ours.npy", encoder.predict(inputs))

reader = keras.models.Model(encoder.input, keras.layers.Dense(2)(encoder.output))
rng = np.random.default_rng(1)
reader.set_weights([rng.normal(0, 0.4, w.shape) for w in reader.get_weights()])
np.save("hidden.npy", encoder.predict(inputs))
np.save("logits.npy", reader.predict(inputs))
encoder.save_weights("theirs/encoder.h5")
reader.save_weights("theirs/reader.h5")
reader.save("theirs/whole.h5")
reader.save_weights("theirs/best_model.weights")
reader.save_weights("theirs/model.weights.h5")
"""


@pytest.fixture(scope="module", params=[{}, tiny.BERT], ids=["albert", "bert"])
def exchange(request, tmp_path_factory):
    if "BERT4KERAS_PYTHON" not in os.environ:
        pytest.skip("BERT4KERAS_PYTHON is not set")
    folder = tmp_path_factory.mktemp("bert4keras")
    checkpoint = tiny.checkpoint(**request.param)
    architecture = checkpoint.encoder.architecture
    export(checkpoint, folder / "ours", "bert4keras", "float32")
    (folder / "theirs").mkdir()
    shutil.copy(folder / f"ours/{architecture}_config.json", folder / "theirs")
    np.savez(folder / "batch.npz", **tiny.batch())
    tiny.python(
        *("-c", _IN_BERT4KERAS, folder, architecture),
        python=os.environ["BERT4KERAS_PYTHON"],
        TF_KERAS="1",
        TF_USE_LEGACY_KERAS="1",
    )
    return folder


def assert_agree(ours, theirs, where):
    difference = np.abs(np.asarray(ours) - theirs)[where].max()
    print(f"Largest difference from bert4keras: {difference:.1e}")
    assert difference < 1e-4


REAL = tiny.batch()["attention_mask"] > 0


def test_bert4keras_loads_our_export(exchange):
    ours = build_model(exchange / "ours", head=None)(tiny.batch())
    assert_agree(ours, np.load(exchange / "from_ours.npy"), REAL)


def test_we_load_its_encoder(exchange):
    ours = build_model(exchange / "theirs/encoder.h5")(tiny.batch())
    assert_agree(ours, np.load(exchange / "hidden.npy"), REAL)


@pytest.mark.parametrize("name", ["reader.h5", "whole.h5"])
def test_we_load_its_reader(exchange, name):
    logits = build_model(exchange / "theirs" / name)(tiny.batch())
    ours = np.stack([logits["start_logits"], logits["end_logits"]], -1)
    assert_agree(ours, np.load(exchange / "logits.npy"), ours > -1e8)


@pytest.mark.parametrize("name", ["best_model.weights", "model.weights.h5"])
def test_layouts_without_layer_names_say_how_to_save(exchange, name):
    with pytest.raises(InputError, match=r"save it again.*model\.h5"):
        build_model(exchange / "theirs" / name)


_T5_IN_BERT4KERAS = """
import os, sys, numpy as np
from bert4keras.backend import set_gelu
from bert4keras.models import build_transformer_model
os.chdir(sys.argv[1])
set_gelu("tanh")
model = build_transformer_model(
    "t5_config.json", "model.ckpt", model="t5.1.1", with_lm="linear"
)
np.save("logits.npy", model.predict(list(np.load("ids.npy"))))
model.save_weights("model.h5")
"""


def test_t5_weights_that_it_saved_give_its_logits(tmp_path):
    if "BERT4KERAS_PYTHON" not in os.environ:
        pytest.skip("BERT4KERAS_PYTHON is not set")
    tiny.write_googles_t5(tiny.t5_checkpoint(num_decoder_layers=2), tmp_path)
    np.save(tmp_path / "ids.npy", ids := np.int32([[[5, 9, 7, 1]], [[3, 8, 6, 4]]]))
    tiny.python(
        *("-c", _T5_IN_BERT4KERAS, tmp_path),
        python=os.environ["BERT4KERAS_PYTHON"],
        TF_KERAS="1",
        TF_USE_LEGACY_KERAS="1",
    )
    ours = build_model(tmp_path / "model.h5", model="t5.1.1").model(list(ids))
    np.testing.assert_allclose(ours, np.load(tmp_path / "logits.npy"), atol=1e-4)
