import json
import shutil

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
import tiny
from safetensors.numpy import load_file, save_file

from albert_qa import InputError, Reader, build_model
from albert_qa.export import export
from albert_qa.models.variables import get_arrays
from albert_qa.weights import hdf5, hub
from albert_qa.weights.sources import load_checkpoint

FORMATS = ["savedmodel", "huggingface", "bert4keras"]


def write_tf1(prefix, arrays):
    """With TensorFlow 1's own Saver, as Google's checkpoints were written."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        variables = {
            name: tf.compat.v1.Variable(tf.zeros(a.shape, a.dtype))
            for name, a in arrays.items()
        }
        for name, variable in variables.items():
            variable.load(arrays[name], session)
        tf.compat.v1.train.Saver(variables).save(session, str(prefix))


def exported(tmp_path, format):
    export(tiny.checkpoint(), tmp_path / format, format, "float32")
    return tmp_path / format


@pytest.mark.parametrize("format", FORMATS)
def test_every_export_loads_again_whole(tmp_path, format):
    loaded, original = load_checkpoint(exported(tmp_path, format)), tiny.checkpoint()
    assert (loaded.encoder, loaded.head) == (original.encoder, original.head)
    assert loaded.tokenizer.vocab_size == 30000
    tiny.assert_same_arrays(loaded.arrays, original.arrays)


@pytest.mark.parametrize("size", ["base", "large", "small_zh_google"])
def test_googles_variable_lists_load(public_data, tmp_path, size):
    source = public_data / f"google-checkpoints/albert_{size}"
    rng = np.random.default_rng(0)
    rows = [
        line.split("\t") for line in (source / "variables.tsv").read_text().splitlines()
    ]
    theirs = {n: np.asarray(rng.random(json.loads(s)), kind) for n, kind, s in rows}
    write_tf1(tmp_path / "model.ckpt-best", theirs)

    model = build_model(
        config_path=source / "albert_config.json",
        checkpoint_path=tmp_path / "model.ckpt-best",
        with_pool=True,
    )

    ours = get_arrays(model)
    wanted = [a for n, a in theirs.items() if n.startswith("bert/") and "adam" not in n]
    assert sorted(a.tobytes() for a in ours.values()) == sorted(
        a.tobytes() for a in wanted
    )
    last_norm = "bert/encoder/transformer/group_0/inner_group_0/LayerNorm_1/gamma"
    assert np.array_equal(ours["encoder/block_0/output_norm/gamma"], theirs[last_norm])
    assert model.get_layer("encoder").config.hidden_act == "gelu_tanh"


def test_googles_squad2_head_is_left_out_and_reported(tmp_path, caplog):
    folder = exported(tmp_path, "bert4keras")
    file = tf.train.load_checkpoint(str(folder / "model.ckpt"))
    stored = {
        n: file.get_tensor(n)
        for n in file.get_variable_to_shape_map()
        if "squad" not in n
    }
    write_tf1(folder / "model.ckpt", stored | {"start_logits/dense/bias": np.zeros(1)})
    assert load_checkpoint(folder).head is None
    assert "only the encoder was loaded" in caplog.text


def test_two_processes_load_the_same_encoder(tmp_path):
    folder = exported(tmp_path, "huggingface")
    script = (
        "import sys, albert_qa, tiny; m = albert_qa.build_model(sys.argv[1], head=None)"
    )
    done = tiny.python(
        "-c", script + "; print(m(tiny.batch()).numpy().tolist())", folder
    )
    here = build_model(folder, head=None)(tiny.batch()).numpy()
    assert json.loads(done.stdout) == here.tolist()


POSITION = "albert.embeddings.position_embeddings.weight"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda t: t.update({"albert.renamed": t.pop(POSITION)}),
            f"missing.*{POSITION}",
        ),
        (lambda t: t.update({"albert.extra": t[POSITION]}), "unexpected.*albert.extra"),
        (
            lambda t: t.update({POSITION: t[POSITION][:9]}),
            rf"{POSITION} has shape \(9,",
        ),
        (lambda t: t.pop("qa_outputs.bias"), "missing.*qa_outputs.bias"),
    ],
)
def test_a_wrong_tensor_is_named(tmp_path, change, cause):
    path = exported(tmp_path, "huggingface") / "model.safetensors"
    tensors = load_file(path)
    change(tensors)
    save_file(tensors, path)
    with pytest.raises(InputError, match=cause):
        build_model(path.parent)


def test_our_own_folder_is_strict_too(tmp_path):
    path = tiny.model_folder(tmp_path) / "model.weights.h5"
    arrays, _ = hdf5.read_arrays(path)
    arrays["stray/bias"] = arrays["head/span/bias"]
    hdf5.write_arrays(path, arrays)
    with pytest.raises(InputError, match="unexpected weights: stray/bias"):
        Reader.load(tmp_path)


def test_a_bare_bfloat16_encoder_loads(tmp_path):
    path = exported(tmp_path, "huggingface") / "model.safetensors"
    tensors = {
        name.removeprefix("albert."): array.astype(ml_dtypes.bfloat16)
        for name, array in load_file(path).items()
        if name.startswith("albert.")
    }
    save_file(tensors, path)
    tiny.assert_same_arrays(
        load_checkpoint(path.parent).arrays,
        tiny.checkpoint(head=None).arrays,
        atol=0.01,
    )


@pytest.mark.parametrize("format", ["folder", *FORMATS])
def test_truncated_weights_get_one_line(tmp_path, command, format):
    folder = (
        tiny.model_folder(tmp_path)
        if format == "folder"
        else exported(tmp_path, format)
    )
    patterns = ("*.h5", "*.safetensors", "*.data-*")
    (path,) = (path for pattern in patterns for path in folder.rglob(pattern))
    path.write_bytes(path.read_bytes()[:50_000])
    done = command("ask", "Who?", "--context", "Ida", "--model", folder)
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert str(folder) in done.err and "cut short" in done.err


def test_a_later_format_asks_for_an_upgrade(tiny_model, tmp_path):
    path = shutil.copytree(tiny_model, tmp_path / "m") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="upgrade albert_qa"):
        Reader.load(path.parent)


def test_float16_storage_halves_the_file(tiny_model, tmp_path):
    Reader.load(tiny_model).save(tmp_path / "half", float16=True)
    sizes = [
        (f / "model.weights.h5").stat().st_size for f in (tmp_path / "half", tiny_model)
    ]
    assert sizes[0] < 0.6 * sizes[1]
    loaded = load_checkpoint(tmp_path / "half").arrays
    tiny.assert_same_arrays(loaded, tiny.checkpoint().arrays, atol=1e-3)


@pytest.mark.parametrize("name", ["runs/bsae", "./x", "/no/where", "best.h5", "a/b/c"])
def test_a_mistyped_path_is_not_sent_to_the_hub(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    monkeypatch.setattr(hub, "download", pytest.fail)
    with pytest.raises(InputError, match="no such file or folder"):
        load_checkpoint(name)


def test_an_unsupported_architecture_lists_the_supported_ones(tmp_path):
    path = exported(tmp_path, "huggingface") / "config.json"
    path.write_text(json.dumps({"model_type": "distilbert"}))
    with pytest.raises(InputError, match=r"'distilbert'.*albert, bert, roberta"):
        Reader.load(path.parent)
