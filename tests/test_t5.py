import itertools
import json

import numpy as np
import pytest
import tensorflow as tf
import tiny
from hypothesis import given
from hypothesis import strategies as st

from albert_qa import (
    Ensemble,
    Generator,
    InputError,
    Reader,
    TextPair,
    build_model,
    evaluate,
    read_examples,
    train,
)
from albert_qa.answers import beams
from albert_qa.text.windows import padded
from albert_qa.training.sequences import TokenPair, corrupted, pack_pairs, token_loss

PROMPTS = ["the cat sat", "The tower is 41 metres tall.", "Work began <extra_id_0>"]
IDS = [np.int32([[5, 9, 7, 1], [8, 1, 0, 0]]), np.int32([[0, 8, 6], [0, 3, 4]])]
QUICK = {"dtype": "float32", "learning_rate": 1e-2}


@pytest.fixture(scope="module")
def generator(tiny_t5):
    return Generator.load(tiny_t5, dtype="float32")


@pytest.fixture(scope="module")
def t5(tiny_t5):
    return build_model(tiny_t5, model="t5.1.1")


def test_the_three_models_agree_and_padding_changes_nothing(t5):
    logits = t5.model(IDS)
    np.testing.assert_allclose(
        t5.decoder([t5.encoder(IDS[0]).numpy(), IDS[1]]), logits, atol=1e-6
    )
    np.testing.assert_allclose(
        t5.model([IDS[0][1:, :2], IDS[1][1:, :2]]), logits[1:, :2], atol=1e-5
    )


@pytest.mark.parametrize("gated", [True, False])
def test_googles_checkpoints_load_with_keep_tokens(tmp_path, gated):
    first = {"gated": False, "hidden_act": "relu", "tied": True, "scale_outputs": True}
    checkpoint = tiny.t5_checkpoint(num_decoder_layers=2, **({} if gated else first))

    def as_mt5(name):
        return name.replace("final_layer_norm", "rms_norm").replace(
            "layer_norm", "rms_norm"
        )

    tiny.write_googles_t5(checkpoint, tmp_path, as_mt5 if gated else str)
    keep = [*range(10), 77]
    loaded = build_model(
        config_path=tmp_path / "t5_config.json",
        checkpoint_path=tmp_path / "model.ckpt",
        model="mt5.1.1" if gated else "t5",
        keep_tokens=keep,
    )
    expected = Generator.from_checkpoint(checkpoint, "float32").model.model(IDS).numpy()
    np.testing.assert_allclose(loaded.model(IDS), expected[..., keep], atol=1e-5)


@pytest.mark.filterwarnings("ignore:You are using a softmax")
def test_greedy_search_with_the_cache_equals_one_without(generator, t5):
    prompts = [generator.tokenizer.ids(prompt) for prompt in PROMPTS]
    for prompt, got in zip(prompts, generator.generate_ids(prompts, 5), strict=True):
        written = [0]
        while len(written) < 6 and written[-1] != 1:
            logits = t5.model([np.int32([prompt]), np.int32([written])])
            written.append(int(np.argmax(logits[0, -1])))
        assert got == [token for token in written[1:] if token != 1]


@given(st.integers(0, 10**6))
def test_enough_beams_find_the_best_text_of_all(seed):
    table = np.float32(
        np.log(np.random.default_rng(seed).dirichlet(np.ones(3), (3, 3)))
    )
    width = 27  # as many as there are texts
    search = beams.begin(np, 1, width)
    while search.tokens.shape[1] <= 3:
        log_probs = table[search.tokens.shape[1] - 1, search.tokens[:, -1]]
        top = np.pad(log_probs, ((0, 0), (0, 2 * width - 3)), constant_values=-1e8)
        search = beams.advance(
            np, search, top, np.minimum(np.indices(top.shape)[1], 2), 3
        )

    def mean(text):
        return np.mean(
            [table[n, a, b] for n, (a, b) in enumerate(itertools.pairwise((0, *text)))]
        )

    texts = [t[: (*t, 1).index(1) + 1] for t in itertools.product(range(3), repeat=3)]
    best = max(texts, key=mean)
    assert search.best[0, 1 : len(best) + 1].tolist() == list(best)


def test_tensorflow_and_the_savedmodel_write_what_openvino_does(
    generator, t5, tmp_path
):
    live = Generator(t5, generator.tokenizer)
    live.export(tmp_path)
    exported = tf.saved_model.load(str(tmp_path)).signatures["serving_default"]
    ids = padded(list(map(generator.tokenizer.ids, PROMPTS)))
    for count in (1, 3):
        expected = generator.generate(PROMPTS, max_new_tokens=7, beams=count)
        assert live.generate(PROMPTS, max_new_tokens=7, beams=count) == expected
        out = exported(
            input_ids=ids, max_new_tokens=tf.constant(7), beams=tf.constant(count)
        )
        assert list(map(generator.tokenizer.decode, out["output_ids"])) == expected
    assert (
        Generator.load(tmp_path).checkpoint().fingerprint()
        == live.checkpoint().fingerprint()
    )


@pytest.mark.parametrize("multilingual", [False, True])
def test_sentinels_are_inserted_by_id(multilingual):
    tokenizer = tiny.t5_tokenizer(multilingual)
    last = tokenizer.vocab_size - 1 + 100 * (not multilingual)
    ids = tokenizer.ids("the<extra_id_0> sat <extra_id_99>")
    assert [token for token in ids if token > last - 100] == [last, last - 99]
    assert tokenizer.decode(ids) == "the <extra_id_0> sat <extra_id_99>"


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([" "], "blank"),
        (["a", "--beams", 0], "--beams"),
        (["cat " * 5000], "past the limit"),
    ],
)
def test_generate_refuses_in_one_line(tiny_t5, command, args, cause):
    done = command("generate", *args, "--model", tiny_t5)
    assert (done.status, done.err.count("\n"), cause in done.err) == (2, 1, True)


@given(st.integers(2, 600), st.integers(0, 99))
def test_corrupted_spans_go_back_into_the_text(length, seed):
    tokenizer, ids = tiny.t5_tokenizer(), list(range(1000, 1000 + length))
    pair = corrupted(ids, tokenizer, np.random.default_rng(seed))
    spans = {}
    for token in pair.target[:-1]:
        span = spans.setdefault(token, []) if token < 1000 else span  # noqa: F821
        span += [token] * (token >= 1000)
    assert list(spans) == list(map(tokenizer.sentinel, range(len(spans))))
    assert [t for token in pair.source[:-1] for t in spans.get(token, [token])] == ids
    assert sum(map(len, spans.values())) == max(round(0.15 * length), 1)


def test_the_loss_leaves_padding_out():
    _, targets = pack_pairs([TokenPair([1], [3, 1]), TokenPair([1], [1])])
    np.testing.assert_allclose(
        token_loss(targets, np.zeros((2, 2, 4))), np.log([16, 4])
    )


def test_fine_tuning_on_columns_learns_them(tiny_t5, tmp_path):
    (data := tmp_path / "d.csv").write_text(
        "Source;Target\nthe cat;sat\nthe tower;is tall\n"
    )
    trained = train(
        data,
        model=tiny_t5,
        dev=data,
        out=tmp_path / "out",
        epochs=40,
        eval_every=40,
        **QUICK,
    )
    assert trained.generate(["the cat", "the tower"]) == ["sat", "is tall"]


def test_plain_text_teaches_it_to_write_the_missing_span(tiny_t5, tmp_path):
    (data := tmp_path / "notes.txt").write_text("the " * 20)
    trained = train(data, model=tiny_t5, out=tmp_path / "out", epochs=60, **QUICK)
    blanked = "the " * 9 + "<extra_id_0>" + " the" * 8
    assert trained.generate(blanked) == "<extra_id_0> the the the"


def test_fill_puts_each_span_in_its_blank(generator, monkeypatch):
    output = "<extra_id_0> cat <extra_id_1> the mat <extra_id_2>"
    monkeypatch.setattr(generator, "generate", lambda *_, **__: output)
    assert generator.fill("A <extra_id_0> on <extra_id_1>.") == "A cat on the mat."


def test_pairs_are_refused_for_albert(tiny_model, tmp_path):
    with pytest.raises(InputError, match="only a T5 model"):
        train([TextPair("a", "b")], model=tiny_model, out=tmp_path)


def test_a_t5_reader_learns_to_answer_and_to_abstain(tiny_t5, tmp_path):
    context = "The tower is 41 metres tall."
    examples = [
        tiny.example(context, "41 metres", "How tall?", "a"),
        tiny.example(context, None, "Where is the cat?", "b"),
    ]
    answers = train(examples, model=tiny_t5, out=tmp_path, epochs=60, **QUICK).predict(
        examples
    )
    assert evaluate(examples, answers).exact == 100
    assert (answers["a"].start, answers["a"].end) == (13, 22)


def test_it_can_only_copy_from_the_context(tiny_t5):
    reader = Reader.load(tiny_t5, max_length=64)
    reader.reading = reader.reading.fitted_to(tiny.T5, threshold=1e9)
    text = "\U0001f389 The \ufb01rst keeper left in 1974. " * 9
    answers = reader.search("Who left?", {"": text}, top_k=3)
    assert len({answer.text for answer in answers}) == 3
    assert all(text[a.start : a.end] == a.text for a in answers)


def test_it_votes_but_has_no_logits_to_average(tiny_t5, tiny_model, command):
    examples = read_examples(tiny.SAMPLE_DEV)
    own = Reader.load(tiny_t5).predict(examples)
    voted = Ensemble([tiny_t5, tiny_model], "weighted-voting", [2, 1]).predict(examples)
    assert [a.text for a in voted.values()] == [a.text for a in own.values()]
    with pytest.raises(InputError, match="no logits"):
        Ensemble([tiny_t5, tiny_model]).predict(examples)
    done = command("evaluate", tiny.SAMPLE_DEV, "--model", tiny_t5, "--json")
    assert json.loads(done.out)["f1"] == evaluate(examples, own).f1
