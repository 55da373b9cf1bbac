import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from albert_qa import Ensemble, Example, Reader, ReadingConfig
from albert_qa.text.passages import windows_to_read
from albert_qa.text.windows import cut_windows
from albert_qa.training.batches import label_windows, sampled, unrelated_pairs
from albert_qa.training.excerpts import EXCERPT_LENGTH, excerpt

FILLER = "The weather was mild and nothing happened. "


def read(examples, together=False, **settings):
    reading = ReadingConfig(**settings)
    return list(windows_to_read(examples, tiny.albert_tokenizer(), reading, together))


def text_of(window):
    return window.example.context[window.context.starts[0] : window.context.ends[-1]]


def labelled(*examples, **settings):
    return label_windows(examples, tiny.albert_tokenizer(), ReadingConfig(**settings))


@pytest.mark.parametrize(
    ("question", "fact"),
    [
        ("Who is DESIGNING towers?", "Ida designed the tower."),
        ("谁建了塔", "塔是她建的。"),
    ],
)
@given(before=st.integers(0, 150))
def test_the_best_window_holds_the_matching_sentence(question, fact, before):
    context = FILLER * before + fact + " " + FILLER * (150 - before)
    (window,) = read([Example("q", question, context)], max_windows=1)
    assert fact in text_of(window)
    assert (window.index, window.count) == (0, 1)


@given(st.text("ab .\n\u732b", min_size=1, max_size=400), st.integers(0, 5))
def test_picked_windows_are_some_of_all_in_order(context, most):
    examples = [Example("q", "a?", context)]
    reading = ReadingConfig(max_length=16)
    every = [
        text_of(w) for w in cut_windows(examples, tiny.albert_tokenizer(), reading)
    ]
    picked = [text_of(w) for w in read(examples, max_length=16, max_windows=most)]
    assert len(picked) == min(len(every), most or len(every))
    remaining = iter(every)
    assert all(text in remaining for text in picked)


def test_a_search_shares_its_windows_among_all_documents(tiny_model, tmp_path):
    for number in range(12):
        (tmp_path / f"{number}.md").write_text(FILLER)
    (tmp_path / "7.md").write_text("Rain fell. Ida designed the tower. It stood.")
    reader = Reader.load(tiny_model, max_windows=1)
    reader.reading = ReadingConfig(max_windows=1, threshold=1e9)
    for system in (reader, Ensemble([reader, reader])):
        answers = system.search("Who designed the tower?", tmp_path, top_k=5)
        assert {answer.source for answer in answers} == {str(tmp_path / "7.md")}
        assert all(answer.text in answer.sentence for answer in answers)


def test_training_samples_the_empty_windows_of_a_long_document():
    windows = labelled(tiny.example(FILLER * 200 + "Ida.", "Ida"), max_length=64)
    first, second = (sampled(windows, 3, seed) for seed in (0, 1))
    assert [bool(item.start) for item in first] == [True, False, False, False]
    assert first != second


@given(st.integers(0, 20), st.integers(0, 20), st.integers(1, 60))
def test_an_excerpt_keeps_the_answer_and_the_sentence_like_the_question(
    before, after, words
):
    answer = " ".join(["Ida"] * words)
    context = (
        "Towers need designers. "
        + FILLER * before
        + f"It was {answer}. "
        + FILLER * after
    )
    (item,) = labelled(
        tiny.example(context, answer, "Who were the designers?"), max_length=512
    )
    short = excerpt(item)
    tokens, offset = short.window.context, len(short.window.prefix)
    start, end = tokens.starts[short.start - offset], tokens.ends[short.end - offset]
    assert context[start:end].strip() == answer
    assert tokens.starts[0] == 0
    assert len(short) <= max(EXCERPT_LENGTH, offset + short.end - short.start + 33)


def test_an_unrelated_context_never_holds_the_answer():
    texts = {
        "Who?": "Ida baked.",
        "Who else?": "Ida and Tom baked.",
        "When?": "Noon came.",
    }
    windows = labelled(
        *(tiny.example(c, c.split()[0], q, id=q) for q, c in texts.items())
    )
    pairs = unrelated_pairs(windows * 30, 0.9, seed=0)
    made = {(len(p.window.prefix), p.window.example.id) for p in pairs if not p.start}
    assert len(pairs) == 81
    who_else = len(windows[1].window.prefix)
    assert {key for length, key in made if length == who_else} == {"When?"}


def test_a_question_that_every_context_answers_is_never_unrelated():
    examples = [
        tiny.example(f"{name} signed it.", name, "Who signed?", name)
        for name in ("Ida", "Tom", "Marta")
    ]
    windows = label_windows(examples, tiny.albert_tokenizer(), ReadingConfig())
    pairs = unrelated_pairs(windows * 30, 0.9, seed=0)
    assert pairs and all(item.start for item in pairs)
