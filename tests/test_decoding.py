import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from albert_qa import ReadingConfig, evaluate, read_examples
from albert_qa.answers.decoding import SpanPool, decode_stream
from albert_qa.records import SpanLogits
from albert_qa.text.windows import cut_windows, gold_positions


def scored(window, spans, null=-20.0):
    """Logits that give each (first, last) pair of context tokens its score."""
    start, end = np.full((2, len(window)), -50, np.float32)
    start[0] = end[0] = null / 2
    for (first, last), score in spans.items():
        start[len(window.prefix) + first] = end[len(window.prefix) + last] = score / 2
    return SpanLogits(window, start, end)


def pool_of(context, *spans, top_k=1, nulls=(-20, -20), tokenizer=None, **options):
    reading = ReadingConfig(**options)
    tokenizer = tokenizer or tiny.albert_tokenizer()
    windows = cut_windows([tiny.example(context)], tokenizer, reading)
    pool = SpanPool(reading, top_k)
    for window, own, null in zip(windows, spans, nulls, strict=False):
        pool.add(scored(window, own, null))
    return pool


def test_the_papers_cut_word():
    tokenizer = tiny.wordpiece_tokenizer()
    answer = pool_of(
        "Obama was born in August.", {(6, 6): 5}, tokenizer=tokenizer
    ).best()
    assert (answer.text, answer.start, answer.end) == ("August", 18, 24)


def test_a_number_comes_back_without_its_punctuation():
    context = "Montpellier (1629), fell"
    tokens = tiny.albert_tokenizer().encode(context)
    piece = int(np.flatnonzero(tokens.starts == context.index("29"))[0])
    assert pool_of(context, {(piece, piece): 5}).best().text == "1629"


def test_the_best_answers_are_distinct():
    spans = {(0, 3): 9, (1, 2): 9}
    pool = pool_of("Ida Rosenqvist baked it.", spans, top_k=10)
    texts = [span.text for span in pool.answers()]
    assert texts[0] == "Ida Rosenqvist"
    assert len(set(texts)) == len(texts) == 10


def test_windows_are_ranked_by_logits_and_not_by_their_own_softmax():
    sure, torn = {(0, 0): 1, (2, 2): -5}, {(0, 0): 9, (2, 2): 9}
    pool = pool_of("one two three four five six", sure, torn, max_length=8, stride=3)
    assert pool.best().text == "four"


def test_two_windows_with_one_answer_count_it_once():
    pool = pool_of(
        "one two three four", {(1, 1): 9}, {(0, 0): 9}, max_length=8, stride=1
    )
    assert pool.best().text == "two"
    assert 0.99 < pool.best().confidence <= 1


@pytest.mark.parametrize(
    ("nulls", "threshold", "text"),
    [((9, 1), 0, "one"), ((9, 3), 0, ""), ((9, 3), 1.5, "one"), ((2, 2), 0, "one")],
)
def test_the_lowest_null_score_decides(nulls, threshold, text):
    options = {"max_length": 8, "stride": 1, "threshold": threshold}
    answer = pool_of(
        "one two three four", {(0, 0): 2}, {}, nulls=nulls, **options
    ).best()
    assert answer.text == text
    assert (answer.start is None) == (answer.end is None) == (text == "")


@given(st.integers(0, 2**32 - 1), st.integers(8, 30), st.integers(1, 6))
def test_decoding_finds_what_trying_every_span_finds(seed, max_length, longest):
    words = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"] * 2
    context = " ".join(words)
    reading = ReadingConfig(max_length=max_length, max_answer_length=longest)
    rng = np.random.default_rng(seed)
    stream = [
        SpanLogits(window, *np.float32(rng.normal(size=(2, len(window)))))
        for window in cut_windows(
            [tiny.example(context)], tiny.albert_tokenizer(), reading
        )
    ]
    candidates = [
        (
            s.start[4 + i] + s.end[4 + j],
            s.window.context.starts[i],
            s.window.context.ends[j],
        )
        for s in stream
        for i in range(len(s.window.context))
        for j in range(i, min(i + longest, len(s.window.context)))
    ]
    score, start, end = max(candidates)
    abstains = min(s.start[0] + s.end[0] for s in stream) > score

    ((_, answer),) = decode_stream(reversed(stream), reading)

    assert (answer.start, answer.end) == ((None, None) if abstains else (start, end))
    assert answer.text == ("" if abstains else context[start:end])
    assert 0 <= answer.confidence <= 1


def answers_from_gold(examples, tokenizer, reading):
    for example in examples:
        windows = list(cut_windows([example], tokenizer, reading))
        stream, positions = [], gold_positions(windows) if windows else []
        for window, (first, last) in zip(windows, positions, strict=True):
            start, end = np.zeros((2, len(window)), np.float32)
            start[first] = end[last] = 10
            stream.append(SpanLogits(window, start, end))
        yield from decode_stream(stream, reading)


def test_gold_spans_survive_windows_and_decoding(public_data):
    examples = read_examples(public_data / "squad2/dev.json")
    answers = answers_from_gold(examples, tiny.albert_tokenizer(), ReadingConfig())
    f1 = evaluate(examples, dict(answers)).f1
    print(f"Gold spans on dev: F1 {f1:.2f}")
    assert f1 >= 99


@pytest.mark.reference
def test_chinese_gold_spans_survive_windows_and_decoding(public_data):
    from collections import Counter
    from pathlib import Path

    from huggingface_hub import snapshot_download

    from albert_qa.text.tokenizer import Tokenizer

    files = ["vocab.txt", "tokenizer_config.json"]
    name = "google-bert/bert-base-multilingual-cased"
    folder = Path(snapshot_download(name, allow_patterns=files))
    tokenizer = Tokenizer({file: (folder / file).read_bytes() for file in files})
    examples = read_examples(public_data / "cmrc2018-trial.json")
    reading = ReadingConfig(max_answer_length=384)
    texts = {k: a.text for k, a in answers_from_gold(examples, tokenizer, reading)}

    def by_characters(text, gold):
        return 200 * (Counter(text) & Counter(gold)).total() / (len(text) + len(gold))

    f1 = np.mean(
        [by_characters(texts.get(e.id, ""), e.answers[0].text) for e in examples]
    )
    print(f"Gold spans on CMRC: F1 {f1:.2f}")
    assert f1 >= 98
