import unicodedata

import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from albert_qa import Answer
from albert_qa.text import tokenizer as tokenizer_module
from albert_qa.text.sentences import in_sentence
from albert_qa.text.tokenizer import Tokenizer
from albert_qa.text.words import widen

ALBERT = [tiny.albert_tokenizer, tiny.sentencepiece_tokenizer]
ALL = [*ALBERT, tiny.wordpiece_tokenizer]
AWKWARD = st.text(
    st.sampled_from(
        "ab ,1\r\n\t`'\x00\x10\x85\u0301\u00ad\u200b\ufb03\u2026İ🎉北\ud800"
    )
    | st.characters()
)


def pieces(tokenizer, text):
    tokens = tokenizer.encode(text)
    return [text[a:b] for a, b in zip(tokens.starts, tokens.ends, strict=True)]


@pytest.mark.parametrize("make", ALBERT)
@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("The \ufb01rm moved to She\ufb03eld.", 17, 24),
        ("Wait\u2026 it is\u0010 Oslo.", 13, 17),
        ("\u0010\u0010 Oslo", 3, 7),
        ("\ufeff🎉 \u0130zmir Oslo", 9, 13),
    ],
)
def test_offsets_survive_normalisation(make, text, start, end):
    tokens = make().encode(text)
    assert (start, end) in zip(tokens.starts, tokens.ends, strict=True)


@pytest.mark.parametrize("make", ALBERT)
def test_a_comma_is_parted_from_the_digit_before_it(make):
    assert pieces(make(), "in 1999, the") == ["in", "1999", ",", "the"]
    assert "".join(pieces(make(), "1,250")) == "1,250"


@pytest.mark.parametrize("make", ALL)
@given(before=AWKWARD, after=AWKWARD)
def test_a_word_keeps_its_place_among_any_characters(make, before, after):
    tokenizer, text = make(), f"{before} born {after}"
    tokens = tokenizer.encode(text)
    assert np.all(np.diff(tokens.starts) >= 0)
    assert np.all((tokens.starts <= tokens.ends) & (tokens.ends <= len(text)))
    found = zip(tokens.ids, tokens.starts, tokens.ends, strict=True)
    (born,) = tokenizer.encode("born").ids
    assert (born, len(before) + 1, len(before) + 5) in found


@given(AWKWARD)
def test_a_sentencepiece_file_tokenizes_as_the_hubs_json(text):
    hub, google = (make().encode(text).ids.tolist() for make in ALBERT)
    assert hub == google


@pytest.mark.parametrize("make", ALL)
def test_special_tokens_in_text_are_text(make):
    tokenizer = make()
    ids = tokenizer.encode("[CLS] and [SEP] and <pad> [PAD]").ids
    assert not {0, tokenizer.cls_id, tokenizer.sep_id} & set(ids)


def test_wordpiece_lowers_strips_accents_and_isolates_chinese():
    text = "Obáma北京 xyz."
    tokenizer = tiny.wordpiece_tokenizer()
    spelled = [tiny.WORDPIECES.split()[i] for i in tokenizer.encode(text).ids]
    assert spelled == ["o", "##ba", "##ma", "北", "京", "[UNK]", "."]
    assert pieces(tokenizer, text) == ["O", "bá", "ma", "北", "京", "xyz", "."]


def test_a_vocabulary_line_is_an_id_whatever_it_holds():
    lines = ["\ufeff[PAD]", "\u2028", "##\u2028", "[UNK]", "[CLS]", "[SEP]", "born"]
    tokenizer = Tokenizer({"vocab.txt": "\r\n".join(lines).encode()})
    assert tokenizer.encode("Born").ids.tolist() == [6]


def test_long_text_tokenizes_the_same_in_chunks(monkeypatch):
    text = tiny.SAMPLE_TEXT.read_text()
    whole = tiny.albert_tokenizer().encode(text)
    monkeypatch.setattr(tokenizer_module, "_CHUNK_CHARACTERS", 40)
    chunked = tiny.albert_tokenizer().encode(text)
    for field in ("ids", "starts", "ends"):
        np.testing.assert_array_equal(getattr(chunked, field), getattr(whole, field))


@pytest.mark.parametrize(
    ("text", "part", "whole"),
    [
        ("born in August.", "Au", "August"),
        ("in (1629), then", "29", "1629"),
        ("by Bue\u0301 in", "Bue", "Bue\u0301"),
        ("in Copen\u00adhagen now", "hagen", "Copen\u00adhagen"),
        ("in 1964年 and", "64", "1964"),
        ("我住在北京市", "北京", "北京"),
        ("서울에서", "서울", "서울"),
        ("a(b)c", "(b)", "(b)"),
        ("x  Oslo  y", " Oslo ", "Oslo"),
    ],
)
def test_cut_words_are_widened(text, part, whole):
    start, end = widen(text, text.index(part), text.index(part) + len(part))
    assert text[start:end] == whole


@given(AWKWARD, st.data())
def test_widening_keeps_the_span_and_never_parts_an_accent(text, data):
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, len(text)))
    first, last = widen(text, start, end)
    assert text[start:end].strip() in text[first:last]
    if first < last < len(text):
        assert not unicodedata.combining(text[last])


def test_the_sentence_around_a_span():
    text = "One. It was Dr. J. Moss who came. Three."
    answer = Answer("Moss", text.index("Moss"), text.index(" who"), 1.0)
    assert in_sentence(answer, text) == ("It was Dr. J. ", "Moss", " who came.")
