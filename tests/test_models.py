import json
from dataclasses import asdict

import keras
import numpy as np
import pytest
import tiny

from albert_qa import InputError, Reader, build_model
from albert_qa.hardware import resolve_dtype
from albert_qa.models.build import assemble


def albert_in_numpy(config, w, batch):
    """Lan et al. (2020), in float64, sharing no code with the model."""

    def dense(x, name):
        return x @ w[f"encoder/{name}/kernel"] + w[f"encoder/{name}/bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-12)
        return x * w[f"encoder/{name}/gamma"] + w[f"encoder/{name}/beta"]

    def block(x, name):
        q, k, v = (
            dense(x, f"{name}/attention/{role}").reshape(*x.shape[:2], 2, -1)
            for role in ("query", "key", "value")
        )
        p = np.exp(np.einsum("bihd,bjhd->bhij", q, k) / np.sqrt(q.shape[-1]))
        p *= batch["attention_mask"][:, None, None]
        mixed = np.einsum("bhij,bjhd->bihd", p / p.sum(-1, keepdims=True), v)
        attended = dense(mixed.reshape(x.shape), f"{name}/attention/output")
        x = norm(x + attended, f"{name}/attention_norm")
        h = dense(x, f"{name}/expand")
        h = h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3)))
        return norm(x + dense(h, f"{name}/project"), f"{name}/output_norm")

    ids = batch["input_ids"]
    x = np.float64(w["encoder/embeddings/word"][ids])
    x += w["encoder/embeddings/token_type"][batch["token_type_ids"]]
    x += w["encoder/embeddings/position"][: ids.shape[1]]
    x = dense(norm(x, "embeddings/norm"), "mapping")
    for layer in range(config.num_hidden_layers):
        group = layer // (config.num_hidden_layers // config.num_hidden_groups)
        for inner in range(config.inner_group_num):
            x = block(x, f"block_{group * config.inner_group_num + inner}")
    return x


@pytest.mark.parametrize(("groups", "inner"), [(1, 1), (2, 2)])
def test_the_model_follows_its_formula(groups, inner):
    shape = {"num_hidden_groups": groups, "inner_group_num": inner}
    checkpoint, batch = tiny.checkpoint(num_hidden_layers=4, **shape), tiny.batch()
    arrays = checkpoint.arrays
    hidden = albert_in_numpy(checkpoint.encoder, arrays, batch)
    logits = hidden @ arrays["head/span/kernel"] + arrays["head/span/bias"]
    allowed = np.zeros((3, 9), bool)
    allowed[:, 0] = allowed[0, 3:8] = allowed[1, 3:4] = allowed[2, 3:6] = True

    got = assemble(checkpoint, "float32")(batch)

    for index, key in enumerate(["start_logits", "end_logits"]):
        expected = np.where(allowed, logits[..., index], -1e9)
        np.testing.assert_allclose(got[key], expected, atol=1e-4)


def test_bfloat16_keeps_weights_and_logits_in_float32(tiny_model):
    model = build_model(tiny_model, dtype="bfloat16")
    got = model(tiny.batch())["start_logits"].numpy()
    assert got.dtype == np.float32
    assert {weight.dtype for weight in model.weights} == {"float32"}
    exact = build_model(tiny_model)(tiny.batch())["start_logits"]
    np.testing.assert_allclose(got, exact, atol=0.2)
    assert not np.array_equal(got, exact)


def test_bfloat16_is_not_chosen_when_its_instructions_are_off(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert resolve_dtype("auto") == "float32"


def test_without_a_head_the_model_gives_hidden_states(tiny_model, tiny_backbone):
    assert build_model(tiny_backbone)(tiny.batch()).shape == (3, 9, 16)
    assert build_model(tiny_model, head=None)(tiny.batch()).shape == (3, 9, 16)


def test_keep_tokens_renumbers_the_vocabulary(tiny_model):
    keep = [0, 900, 7, 29999]
    batch = tiny.batch() | {"input_ids": np.int32(np.arange(27).reshape(3, 9) % 4)}
    pruned = build_model(tiny_model, keep_tokens=keep)(batch)
    whole = build_model(tiny_model)(
        batch | {"input_ids": np.int32(keep)[batch["input_ids"]]}
    )
    tiny.assert_same_arrays(pruned, whole)


def test_keywords_override_the_config_and_unknown_ones_are_refused(tmp_path):
    (path := tmp_path / "albert_config.json").write_text(
        json.dumps(asdict(tiny.CONFIG))
    )
    model = build_model(config_path=path, dropout_rate=0.25, num_hidden_layers=5)
    config = model.get_layer("encoder").config
    assert (config.hidden_dropout_prob, config.num_hidden_layers) == (0.25, 5)
    with pytest.raises(InputError, match="no keyword drop_out"):
        build_model(config_path=path, drop_out=0.1)


def test_a_keras_file_loads_again(tiny_model, tmp_path):
    model = build_model(tiny_model)
    model.save(tmp_path / "model.keras")
    again = keras.models.load_model(tmp_path / "model.keras")
    tiny.assert_same_arrays(again(tiny.batch()), model(tiny.batch()))


def test_an_untrained_head_refuses_to_answer(tiny_backbone):
    with pytest.raises(InputError, match="untrained"):
        Reader(build_model(tiny_backbone, head="linear"), tiny.albert_tokenizer())


@pytest.mark.reference
def test_the_model_and_loss_run_on_jax_without_tensorflow(tiny_model, tmp_path):
    script = f"""
import sys; sys.modules["tensorflow"] = None
import numpy, tiny, albert_qa, albert_qa.training.loss, albert_qa.training.batches
model = albert_qa.build_model({str(tiny_model)!r})
numpy.savez({str(tmp_path / "out.npz")!r}, **model(tiny.batch()))
"""
    tiny.python("-c", script, KERAS_BACKEND="jax")
    ours = build_model(tiny_model)(tiny.batch())
    tiny.assert_same_arrays(dict(np.load(tmp_path / "out.npz")), ours, atol=1e-4)
