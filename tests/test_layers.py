"""Each layer against its formula, written again in NumPy on random weights."""

import keras
import numpy as np
import pytest

from albert_qa import layers

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2, 6, 4)).astype("float32")
LENGTHS = (6, 4)
REAL = np.arange(6) < np.array(LENGTHS)[:, None]
QUESTION = np.array([[1, 1, 1, 0, 0, 0], [1, 1, 0, 0, 0, 0]], bool)
ANSWER = np.array([[1, 0, 0, 1, 1, 0], [1, 0, 1, 0, 0, 0]], bool)


def randomised(layer, *args, **kwargs):
    """The layer's output, and the random weights that gave it."""
    layer(*args, **kwargs)
    rng = np.random.default_rng(1)
    weights = [rng.normal(0, 0.5, w.shape) for w in layer.get_weights()]
    layer.set_weights(weights)
    return layer(*args, **kwargs), weights


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, allowed, axis=-1):
    e = np.exp(x) * allowed
    return e / e.sum(axis, keepdims=True)


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected, atol=1e-4)


def test_highway():
    got, (kernel, bias) = randomised(layers.Highway(), X)
    gate = sigmoid(X @ kernel[:, :4] + bias[:4])
    assert_close(
        got, gate * np.maximum(X @ kernel[:, 4:] + bias[4:], 0) + (1 - gate) * X
    )


def test_weighted_average_attention():
    got, (w,) = randomised(layers.WeightedAverageAttention(), X, mask=REAL)
    assert_close(got[..., :4], X)
    assert_close(got[..., 4], softmax(X @ w[:, 0], REAL) * X.sum(-1))


def test_character_cnn():
    ids = RNG.integers(0, 9, (2, 3, 16)).astype("int32")
    got, (table, kernel, bias) = randomised(layers.CharacterCNN(9, 4, filters=7), ids)
    filtered = [
        np.einsum("blkc,kcf->blf", table[ids[..., i : i + 5]], kernel) + bias
        for i in range(12)
    ]
    assert_close(got, np.maximum(filtered, 0).max(0))


def test_bidaf_attention():
    got, ((u, v, w),) = randomised(layers.BiDAFAttention(), X, QUESTION, ANSWER)
    for row, h, question, answer in zip(got, X, QUESTION, ANSWER, strict=True):
        # The paper's bias is here, to show that leaving it out changes nothing.
        s = np.array([[u @ a + v @ b + w @ (a * b) + 0.7 for b in h] for a in h])
        p, r = softmax(s, question[None], 1), softmax(s, answer[:, None], 0)
        assert_close(row, np.hstack([h, p @ h, h * (p @ h), h * (p @ r.T @ h)]))


@pytest.mark.parametrize("causal", [True, False])
def test_self_attention(causal):
    got, (wq, bq, wk, wv, bv, wo, bo) = randomised(
        layers.SelfAttention(3, causal), X, ANSWER
    )
    scores = (X @ wq + bq) @ (X @ wk).transpose(0, 2, 1) / np.sqrt(3)
    allowed = ANSWER[:, None] * (np.tri(6) if causal else 1)
    assert_close(got, X + softmax(scores, allowed) @ (X @ wv + bv) @ wo + bo)


def lstm(xs, kernel, recurrent, bias):
    h = c = np.zeros(len(recurrent))
    for x in xs:
        i, f, g, o = np.split(x @ kernel + h @ recurrent + bias, 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        yield (h := sigmoid(o) * np.tanh(c))


def gru(xs, kernel, recurrent, bias):
    h = np.zeros(len(recurrent))
    for x in xs:
        xz, xr, xn = np.split(x @ kernel + bias[0], 3)
        hz, hr, hn = np.split(h @ recurrent + bias[1], 3)
        z = sigmoid(xz + hz)
        yield (h := z * h + (1 - z) * np.tanh(xn + sigmoid(xr + hr) * hn))


def both_ways(cell, xs, weights):
    forward, backward = list(cell(xs, *weights[:3])), list(cell(xs[::-1], *weights[3:]))
    return np.hstack([forward, backward[::-1]])


@pytest.mark.parametrize("cell", [lstm, gru])
def test_two_recurrent_layers_skip_the_padding(cell):
    got, weights = randomised(layers.BiRNN(cell.__name__, 3, depth=2), X, mask=REAL)
    for row, xs, length in zip(got, X, LENGTHS, strict=True):
        first = both_ways(cell, xs[:length], weights[:6])
        assert_close(row[:length], both_ways(cell, first, weights[6:]))


def test_bidaf_output():
    m = RNG.normal(size=(2, 6, 2)).astype("float32")
    (start, end), weights = randomised(layers.BiDAFOutput("gru", 3), X, m, REAL)
    w_start, w_end, *rnn = weights
    for row, n in enumerate(LENGTHS):
        g, passed = X[row, :n], both_ways(gru, m[row, :n], rnn)
        assert_close(start[row, :n], np.hstack([g, m[row, :n]]) @ w_start[:, 0])
        assert_close(end[row, :n], np.hstack([g, passed]) @ w_end[:, 0])


def test_the_layers_make_a_users_own_model_which_saves_and_loads(tmp_path):
    ids = keras.Input((None, 8), dtype="int32")
    real = keras.Input((None,), dtype="bool")
    x = layers.CharacterCNN(9, 4, 5, dropout=0.1)(ids)
    x = layers.Highway()(layers.WeightedAverageAttention()(x, mask=real))
    g = layers.BiDAFAttention()(layers.BiRNN("gru", 2)(x, mask=real), real, real)
    g = layers.SelfAttention(3, causal=False)(g, real)
    model = keras.Model([ids, real], layers.BiDAFOutput("lstm", 2)(g, x, real))
    model.save(tmp_path / "own.keras")
    inputs = [RNG.integers(0, 9, (2, 6, 8)), REAL]
    assert_close(keras.models.load_model(tmp_path / "own.keras")(inputs), model(inputs))
