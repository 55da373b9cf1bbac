import json

import numpy as np
import tiny

from albert_qa import Reader, read_examples
from albert_qa.export import export

_WITHOUT_US = """
import json, sys; sys.modules["albert_qa"] = None
import tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
for batch in json.loads(sys.argv[2]):
    logits = model.signatures["serving_default"](
        **{name: tf.constant(rows, tf.int32) for name, rows in batch.items()}
    )
    print(json.dumps({name: rows.numpy().tolist() for name, rows in logits.items()}))
"""


def test_tensorflow_alone_runs_any_batch_and_length(tiny_model, tmp_path):
    reader = Reader.load(tiny_model, dtype="float32")
    reader.export(tmp_path / "out")
    batches = [tiny.batch(lengths) for lengths in ([5], [9, 30, 6], [512])]
    listed = [{name: rows.tolist() for name, rows in b.items()} for b in batches]

    done = tiny.python("-c", _WITHOUT_US, tmp_path / "out", json.dumps(listed))

    for batch, line in zip(batches, done.stdout.splitlines(), strict=True):
        got = {name: np.float32(rows) for name, rows in json.loads(line).items()}
        tiny.assert_same_arrays(got, reader.model(batch), atol=1e-5)


def test_an_export_answers_as_its_reader(tiny_model, tmp_path):
    reader = Reader.load(tiny_model, max_length=48, stride=16)
    reader.export(tmp_path / "out")
    examples = read_examples(tiny.SAMPLE_TRAIN)
    assert Reader.load(tmp_path / "out").predict(examples) == reader.predict(examples)


def test_the_shared_layer_is_stored_once(tmp_path):
    wide = {"hidden_size": 256, "intermediate_size": 1024}
    sizes = []
    for depth in (2, 12):
        checkpoint = tiny.checkpoint(num_hidden_layers=depth, **wide)
        export(checkpoint, tmp_path / str(depth), "savedmodel", "float32")
        (data,) = (tmp_path / str(depth)).glob("variables/*.data-*")
        sizes.append(data.stat().st_size)
    weights = sum(array.nbytes for array in checkpoint.arrays.values())
    assert sizes[0] == sizes[1] < 1.01 * weights
    assert (tmp_path / "12/saved_model.pb").stat().st_size < weights / 2
