import gzip
import json
import tracemalloc

import numpy as np
import pytest
import tiny

from albert_qa import (
    Generator,
    Reader,
    TextPair,
    build_model,
    load_tokenizer,
    prune,
    train,
)
from albert_qa.datasets.corpus import lines_of
from albert_qa.text.pruning import Vocabulary
from albert_qa.weights import folder
from albert_qa.weights.sources import load_checkpoint


@pytest.fixture
def corpus(tmp_path):
    (path := tmp_path / "corpus.txt").write_text("the cat sat")
    return path


def kept_in(path):
    return json.loads((path / "keep_tokens.json").read_text())


def test_mt5_keeps_its_bytes_and_sentinels_and_their_rows(corpus, tmp_path):
    whole = tiny.t5_checkpoint(multilingual=True)
    folder.write(whole, tmp_path / "whole")
    report = prune([corpus], model=tmp_path / "whole", out=tmp_path / "small")
    small, kept = load_checkpoint(tmp_path / "small"), kept_in(tmp_path / "small")
    assert report.pieces[1] == len(kept) < report.pieces[0]
    assert kept[:259] == list(range(259))
    for text in ("the \u732b", "the <extra_id_0> sat <extra_id_99>"):
        ids = small.tokenizer.ids(text)
        assert small.tokenizer.decode(ids) == text
        assert [kept[new] for new in ids] == whole.tokenizer.ids(text)
    for name, axis in (("shared/table", 0), ("logits/kernel", 1)):
        np.testing.assert_array_equal(
            small.arrays[name], whole.arrays[name].take(kept, axis)
        )


def test_a_pruned_t5_has_the_same_logits_and_loads_after_training(
    tiny_t5, corpus, tmp_path
):
    prune([corpus], model=tiny_t5, out=(small := tmp_path / "small"))
    text, kept = "the <extra_id_3> sat", kept_in(small)
    before, after = (
        build_model(path)
        .model([np.int32([load_tokenizer(path).ids(text)])] * 2)
        .numpy()
        for path in (tiny_t5, small)
    )
    np.testing.assert_allclose(after, before[..., kept], atol=1e-5)
    pairs = [TextPair("the cat", "sat")]
    train(pairs, model=small, out=tmp_path / "tuned", epochs=20, learning_rate=0.02)
    assert Generator.load(tmp_path / "tuned").generate("the cat") == "sat"


def test_a_pruned_reader_answers_as_before(tiny_model, tmp_path, command):
    out = tmp_path / "small"
    done = command(
        "prune",
        tiny.SAMPLE_TEXT,
        tiny.SAMPLE_TRAIN,
        "--model",
        tiny_model,
        "--out",
        out,
    )
    assert "of 30,000 pieces" in done.out and "tokenize as before" in done.out
    assert len(kept_in(out)) < 1000
    asked = "The tower stands", tiny.SAMPLE_TEXT.read_text()
    assert Reader.load(out).answer(*asked) == Reader.load(tiny_model).answer(*asked)


def test_characters_that_become_unknown_are_reported(corpus, tmp_path):
    tokenizer = tiny.t5_tokenizer()
    (tmp_path / "v.model").write_bytes(tokenizer.files["spiece.model"])
    report = prune(
        [corpus], model=tmp_path / "v.model", out=tmp_path / "small", keep=20
    )
    small = type(tokenizer).find(tmp_path / "small")
    unknown = {
        c
        for c in tiny.SAMPLE_TEXT.read_text()
        if 2 in small.ids(c) and 2 not in tokenizer.ids(c)
    }
    assert small.vocab_size == 20
    assert unknown and unknown <= set(report.lost_characters)


@pytest.mark.parametrize("name", ["c.txt", "c.txt.gz", "c.jsonl", "c.json"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_corpus_saved_another_way_has_the_same_lines(tmp_path, name, encoding):
    text = '{"text": "\\u732b"}\r\n' if "json" in name else "\u732b\r\n\r\n"
    pack = gzip.compress if name.endswith("gz") else bytes
    (tmp_path / name).write_bytes(pack(text.encode(encoding)))
    assert [line.strip() for line in lines_of(tmp_path / name)] == ["\u732b"]


def test_counting_takes_no_more_memory_for_more_text():
    vocabulary = Vocabulary(tiny.t5_tokenizer().files["spiece.model"])

    def peak(count):
        tracemalloc.start()
        vocabulary.count([(f"{n:50000}" for n in range(count))], lambda line: [5] * 50)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(3000) < 1.1 * peak(300)
