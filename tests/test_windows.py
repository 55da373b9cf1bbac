import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from albert_qa import Example, InputError, Label, ReadingConfig
from albert_qa.text.windows import (
    cut_windows,
    gold_positions,
    pack,
    split_by_tokens,
    window_starts,
)
from albert_qa.training.batches import label_windows, shuffled_batches


def windows_of(example, **reading):
    return list(
        cut_windows([example], tiny.albert_tokenizer(), ReadingConfig(**reading))
    )


def test_the_stride_is_the_step():
    assert list(window_starts(10, room=4, stride=3)) == [0, 3, 6]


def test_windows_overlap_by_128_by_default():
    assert list(window_starts(700, room=370, stride=None)) == [0, 242, 484]


@given(st.integers(0, 900), st.integers(1, 400), st.none() | st.integers(1, 500))
def test_every_token_is_in_a_window_and_no_window_is_spare(length, room, stride):
    starts = window_starts(length, room, stride)
    covered = {i for start in starts for i in range(start, min(start + room, length))}
    assert covered == set(range(length))
    assert all(start + room < length for start in starts[:-1])


def test_the_papers_two_windows():
    example = tiny.example("Jay is 12 years old. He lives in Flomo.", "12", "How old?")
    windows = windows_of(example, max_length=3 + 3 + 6, stride=6)
    assert [len(window.context) for window in windows] == [6, 6]
    assert gold_positions(windows) == [(7, 7), (0, 0)]
    twelve = tiny.albert_tokenizer().encode("12").ids[0]
    assert pack(windows)["input_ids"][0, 7] == twelve


@given(st.integers(0, 39), st.integers(1, 6), st.integers(9, 30), st.integers(1, 9))
def test_only_windows_that_hold_the_whole_answer_are_labelled(first, n, length, stride):
    last = min(first + n, 40) - 1
    context = " ".join(["cat"] * 40)
    label = Label(context[4 * first : 4 * last + 3], 4 * first)
    example = Example("q", "Who?", context, (label,))
    windows = windows_of(example, max_length=length, stride=stride)
    for window, positions in zip(windows, gold_positions(windows), strict=True):
        offset = window.context.starts[0] // 4
        inside = offset <= first and last < offset + len(window.context)
        shift = len(window.prefix) - offset
        assert positions == ((first + shift, last + shift) if inside else (0, 0))


def test_packing_follows_the_paper():
    examples = [
        tiny.example("was born", question="when"),
        tiny.example("in", None, "?"),
    ]
    packed = pack(
        list(cut_windows(examples, tiny.wordpiece_tokenizer(), ReadingConfig()))
    )
    assert packed["input_ids"].tolist() == [[2, 14, 3, 7, 8, 3], [2, 13, 3, 9, 3, 0]]
    assert packed["token_type_ids"].tolist() == [[0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 1, 0]]
    assert packed["attention_mask"].tolist() == [[1] * 6, [1] * 5 + [0]]


def test_a_long_question_is_shortened_with_a_warning(caplog):
    example = tiny.example("Ida baked it. " * 200, question="who baked it " * 100)
    windows = windows_of(example, stride=128)
    assert len(windows[0].prefix) == 64 + 2
    assert max(map(len, windows)) == 384
    assert "shortened to their first 64 tokens" in caplog.text


@pytest.mark.parametrize("option", ["max_length", "stride", "max_answer_length"])
def test_a_setting_that_cannot_work_names_its_option(option):
    with pytest.raises(InputError, match="--" + option.replace("_", "-")):
        ReadingConfig(**{option: 0})


@given(st.lists(st.integers(1, 50)).map(sorted), st.integers(1, 200))
def test_splitting_keeps_every_row_within_the_budget(lengths, budget):
    runs = [lengths[part] for part in split_by_tokens(lengths, budget)]
    assert [length for run in runs for length in run] == lengths
    assert all(len(run) == 1 or len(run) * max(run) <= budget for run in runs)


def test_a_bad_label_is_named_and_never_becomes_no_answer(caplog):
    examples = [
        tiny.example("Ida baked it.", "Ida", id="good"),
        Example("lost", "Who?", "Ida baked it.", (Label("Tom"),)),
        tiny.example("cat " * 30, "cat " * 20 + "cat", id="long"),
        Example("bare", "Who?", "Ida baked it."),
    ]
    kept = label_windows(
        examples, tiny.albert_tokenizer(), ReadingConfig(max_length=16)
    )
    assert [item.window.example.id for item in kept] == ["good"]
    assert "not in the context: questions lost" in caplog.text
    assert "--stride): questions long" in caplog.text
    assert "no label: questions bare" in caplog.text


def test_batches_hold_each_window_once_with_little_padding():
    examples = [tiny.example("cat " * (1 + n % 97), id=str(n)) for n in range(500)]
    windows = label_windows(examples, tiny.albert_tokenizer(), ReadingConfig())
    batches = shuffled_batches(windows, 8, seed=0)
    assert sorted(id(w) for b in batches for w in b) == sorted(map(id, windows))
    assert sum(len(b) * len(b[-1]) for b in batches) < 1.05 * sum(map(len, windows))
    assert batches != shuffled_batches(windows, 8, seed=1)
