import json
import shutil
import weakref
from dataclasses import replace

import numpy as np
import pytest
import tiny

from albert_qa import Answer, Ensemble, InputError, Reader, ReadingConfig, read_examples
from albert_qa.answers.decoding import SpanPool
from albert_qa.answers.mean_logits import Opinion, mean_pool
from albert_qa.answers.voting import vote
from albert_qa.ensemble import METHODS
from albert_qa.records import SpanLogits
from albert_qa.text.windows import cut_windows
from albert_qa.weights import folder

EXAMPLES = read_examples(tiny.SAMPLE_TRAIN)


@pytest.mark.parametrize(
    ("texts", "weights", "winner"),
    [
        (["Ida", "the Tom", "Tom."], [3, 2, 2.5], "Tom."),
        (["Ida", "", ""], [3, 2, 2], ""),
        (["Tom", "Tom", "Ida"], [0.1, 0.2, 0.3], "Ida"),
        (["Ida", "Tom"], [1, 1], "Ida"),
    ],
)
def test_votes(texts, weights, winner):
    answers = [Answer(text, None, None, 1.0) for text in texts]
    assert vote(answers, weights)[0].text == winner


def random_logits(tokenizer, seed, context="Obama was born in August.", **reading):
    rng = np.random.default_rng(seed)
    windows = cut_windows([tiny.example(context)], tokenizer, ReadingConfig(**reading))
    return [SpanLogits(w, *np.float32(rng.normal(size=(2, len(w))))) for w in windows]


@pytest.mark.parametrize("seed", range(10))
def test_members_that_share_windows_give_the_plain_mean(seed):
    a, b = (
        random_logits(tiny.albert_tokenizer(), s, max_length=9)
        for s in (seed, seed + 50)
    )
    assert len(a) > 1
    mean = [
        SpanLogits(x.window, (x.start + y.start) / 2, (x.end + y.end) / 2)
        for x, y in zip(a, b, strict=True)
    ]
    got = mean_pool([Opinion(a), Opinion(b)], ReadingConfig()).best()
    expected = SpanPool.of(mean, ReadingConfig()).best()
    assert (got.start, got.end) == (expected.start, expected.end)
    assert got.confidence == pytest.approx(expected.confidence, abs=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_other_tokenizers_score_each_span_by_its_characters(seed):
    (words,) = random_logits(tiny.albert_tokenizer(), seed)
    (pieces,) = random_logits(tiny.wordpiece_tokenizer(), seed + 50)

    def score(logits, span):
        tokens, shift = logits.window.context, len(logits.window.prefix)
        first = tokens.starts.tolist().index(span.start)
        last = tokens.ends.tolist().index(span.end)
        return logits.start[shift + first] + logits.end[shift + last]

    pool = mean_pool([Opinion([words], 3), Opinion([pieces], 1)], ReadingConfig())

    expected = [
        0.75 * score(words, s) + 0.25 * score(pieces, s) for s in pool.candidates
    ]
    assert [span.score for span in pool.candidates] == pytest.approx(expected, abs=1e-5)
    assert expected == sorted(expected, reverse=True) and len(expected) == 10
    nulls = [logits.start[0] + logits.end[0] for logits in (words, pieces)]
    assert pool.null_score == pytest.approx(0.75 * nulls[0] + 0.25 * nulls[1], abs=1e-5)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A model folder, a SavedModel, and a model with another tokenizer and window."""
    root = tmp_path_factory.mktemp("members")
    tiny.model_folder(root / "a", seed=1)
    Reader.from_checkpoint(tiny.checkpoint(seed=2), "float32").export(root / "b")
    other = {
        "tokenizer": tiny.wordpiece_tokenizer(),
        "reading": ReadingConfig(max_length=50),
    }
    folder.write(replace(tiny.checkpoint(seed=3), **other), root / "c")
    return [root / name for name in "abc"]


@pytest.fixture(scope="module")
def readers(sources):
    return [Reader.load(source) for source in sources]


@pytest.mark.parametrize("method", METHODS)
def test_an_ensemble_keeps_the_readers_promises(readers, method):
    ensemble = Ensemble(readers, method)
    examples = [tiny.example(" ", id="blank"), *EXAMPLES]
    answers = ensemble.predict(examples)
    assert answers["blank"].text == "" and any(a.text for a in answers.values())
    for example in examples:
        answer = answers[example.id]
        assert (
            not answer.text or example.context[answer.start : answer.end] == answer.text
        )
        assert 0 <= answer.confidence <= 1
    documents = {"blank": "", "x": EXAMPLES[0].context, "y": EXAMPLES[-1].context}
    found = ensemble.search("Who?", documents, top_k=12)
    assert len({answer.text for answer in found}) == 12
    assert all(documents[a.source][a.start : a.end] == a.text for a in found)


@pytest.mark.parametrize("method", METHODS[:2])
def test_a_member_with_all_the_weight_decides(readers, method):
    got = Ensemble(readers, method, [0, 0, 1]).predict(EXAMPLES)
    assert got == readers[2].predict(EXAMPLES)


def test_the_mean_votes_too(readers):
    voted = Ensemble(readers, METHODS[2], [1, 1, 1, 9]).predict(EXAMPLES)
    mean = Ensemble(readers).predict(EXAMPLES)
    assert [a.text for a in voted.values()] == [a.text for a in mean.values()]


def test_members_load_one_at_a_time_and_logits_are_cached(
    sources, logit_cache, monkeypatch
):
    examples = [replace(e, id=f"{e.id}-{n}") for n in range(6) for e in EXAMPLES]
    loaded, original = [], Reader.logits

    def watched(reader, *args, **options):
        assert all(reference() is None for reference in loaded)
        loaded.append(weakref.ref(reader.model.weights[0].value))
        return original(reader, *args, **options)

    monkeypatch.setattr(Reader, "logits", watched)
    first = Ensemble(sources[:2]).predict(examples)
    assert Ensemble(sources[:2]).predict(examples) == first
    assert len(loaded) == 2

    next(logit_cache.glob("*/*")).write_bytes(b"damaged")
    assert Ensemble(sources[:2]).predict(examples) == first
    assert len(loaded) == 3
    Ensemble(sources[:2], max_length=40).predict(examples)
    Ensemble(sources[:2]).predict(
        [replace(examples[0], question="Why?"), *examples[1:]]
    )
    assert len(loaded) == 7


def test_a_served_ensemble_leaves_no_logits_on_disk(sources, logit_cache):
    (ensemble := Ensemble(sources[:2])).keep_loaded()
    ensemble.predict(replace(e, id=f"{e.id}-{n}") for n in range(6) for e in EXAMPLES)
    assert not logit_cache.exists()


def test_the_command_writes_a_folder_that_can_be_moved(sources, tmp_path, command):
    own = [shutil.copytree(source, tmp_path / source.name) for source in sources[::2]]
    options = ["--dev", tiny.SAMPLE_TRAIN, "--out", tmp_path / "e", "--weights", 1, 2]
    done = command("ensemble", *own, *options)
    assert "its best member" in done.out
    for source in own:
        shutil.rmtree(source)
    moved = (tmp_path / "e").rename(tmp_path / "moved")
    assert Reader.load(moved).weights == [1, 2]
    scores = json.loads(
        command("evaluate", tiny.SAMPLE_TRAIN, "--model", moved, "--json").out
    )
    assert f"{scores['f1']:6.2f}  ensemble" in done.out


def test_the_three_leaderboard_systems_vote_worse_than_the_best(
    public_data, tmp_path, command
):
    squad, out = public_data / "squad2", tmp_path / "voted.json"
    options = ["--method", "weighted-voting", "--dev", squad / "dev.json", "--out", out]
    done = command("ensemble", *sorted((squad / "predictions").iterdir()), *options)
    assert "worse than its best member: 1.19 F1 below 81.83" in done.out
    scores = command("evaluate", squad / "dev.json", "--predictions", out, "--json")
    expected = json.loads((squad / "expected-scores.json").read_text())
    assert json.loads(scores.out) == pytest.approx(
        expected["weighted-voting-of-the-three"], abs=1e-6
    )


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("a.json a.json --out o.json", "no logits"),
        ("a.json --method weighted-voting --out o.json", "at least two"),
        (
            "a.json b.json --method weighted-voting --out o.json",
            "a.json: no prediction",
        ),
        ("a.json b.json --method weighted-voting --out a.json", "already reads"),
        ("a.json b.json --method weighted-voting --weights 1 2 3 --out o", "3 values"),
        ("a.json b.json --method weighted-voting --weights 1 -2 --out o", "at least 0"),
    ],
)
def test_bad_ensembles_get_one_line(tmp_path, monkeypatch, command, args, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.json").write_text('{"1": "Ida"}')
    (tmp_path / "b.json").write_text('{"1": "Ida", "2": ""}')
    done = command("ensemble", *args.split())
    assert (done.status, done.err.count("\n")) == (2, 1) and cause in done.err


def test_an_untrained_member_is_refused_before_anything_is_written(
    sources, tiny_backbone, tmp_path
):
    with pytest.raises(InputError, match="untrained"):
        Ensemble([sources[0], tiny_backbone]).save(tmp_path / "e")
    assert not any(tmp_path.iterdir())
