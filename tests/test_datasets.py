import gzip
import logging
import re

import pytest
import tiny

from albert_qa import InputError, Label, files, read_examples
from albert_qa.datasets.documents import read_documents


def read_one(tmp_path, context, **fields):
    record = {"id": "q", "question": "Who?"} | fields
    (example,) = read_examples(tiny.squad_file(tmp_path / "d.json", context, record))
    assert example.context == context
    return example


@pytest.mark.parametrize(
    ("context", "text", "given", "label"),
    [
        ("Hi.\r\nAsk Tom.", "Tom", 8, Label("Tom", 9)),
        ("🎉 Ask Tom.", "Tom", 7, Label("Tom", 6)),
        ("\r\n" * 9 + "Tom, or Tom", "Tom", 17, Label("Tom", 26)),
        ("🎉" * 7 + "Tom, or Tom", "Tom", 14, Label("Tom", 7)),
        ("Ask Tom now.", " Tom ", 3, Label("Tom", 4)),
        ("Ask Tom.", "Tom", 900, Label("Tom", 4)),
        ("Ask Tom.", "Tom", "4", Label("Tom", 4)),
        ("Tomorrow, ask Tom.", "Tom", None, Label("Tom", 14)),
        ("Ask Tom\r\nMoss.", "tom moss", -1, Label("Tom\r\nMoss", 4)),
        ("Ask Tom.", "Ida", 4, Label("Ida", None)),
    ],
)
def test_offsets_are_repaired(tmp_path, caplog, context, text, given, label):
    answers = [{"text": text, "answer_start": given}]
    assert read_one(tmp_path, context, answers=answers).answers == (label,)


@pytest.mark.parametrize(
    ("fields", "answers"),
    [
        ({"answers": []}, ()),
        ({"answers": [], "is_impossible": True}, ()),
        ({"is_impossible": "True"}, ()),
        ({"answers": [{"text": "Tom"}], "is_impossible": True}, (Label("Tom", 0),)),
        ({}, None),
        ({"answers": [], "is_impossible": False}, None),
        ({"answers": [{"text": " ", "answer_start": 0}]}, None),
    ],
)
def test_no_answer_is_told_from_no_label(tmp_path, fields, answers):
    assert read_one(tmp_path, "Tom", **fields).answers == answers


def test_an_integer_id_matches_its_key_in_predictions(tmp_path, command):
    record = {"id": 7, "question": "Who?", "answers": [{"text": "Tom"}]}
    data = tiny.squad_file(tmp_path / "d.json", "Tom", record)
    (tmp_path / "p.json").write_text('{"7": "Tom"}')
    done = command("evaluate", data, "--predictions", tmp_path / "p.json")
    assert re.search(r"^f1 +100.00$", done.out, re.MULTILINE)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_saved_another_way_reads_the_same(tmp_path, encoding, pack):
    text = tiny.SAMPLE_TRAIN.read_text("utf-8").replace("\n", "\r\n")
    (tmp_path / "DATA.JSON").write_bytes(pack(text.encode(encoding)))
    assert read_examples(tmp_path / "DATA.JSON") == read_examples(tiny.SAMPLE_TRAIN)
    assert list(read_documents([tmp_path / "DATA.JSON"]).values()) == [text]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "line 1, column 1: not valid JSON"),
        (b'{"data": [\n{"para', "line 2, column 2: not valid JSON, or cut short"),
        (gzip.compress(b"{}" * 99)[:-9], "the gzip file is cut short"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"rows": []}', '"data" is missing'),
        (b'{"data": []}', "no questions"),
        (
            b'{"data": [{"paragraphs": [{"context": 4, "qas": []}]}]}',
            'paragraphs[0]: "context"',
        ),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    (path := tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(InputError) as error:
        read_examples(path)
    assert str(error.value).startswith(f"{path}: ")
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"id": "7", "question": "Why?"}, "question 7: another question has the same"),
        ({"id": 8}, 'question 8: "question" is missing'),
        (
            {"question": "Why?", "answers": [{}]},
            r'qas\[1\]: answers: "text" is missing',
        ),
    ],
)
def test_a_bad_record_is_named(tmp_path, second, cause):
    path = tiny.squad_file(
        tmp_path / "d.json", "x", {"id": 7, "question": "Who?"}, second
    )
    with pytest.raises(InputError, match=cause):
        read_examples(path)


def test_a_file_of_blank_questions_is_refused(tmp_path):
    with pytest.raises(InputError, match="question q: the question is blank"):
        read_one(tmp_path, "Tom", question=" \u200b")


def test_a_file_past_the_limit_is_refused_however_small_it_zips(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    (tmp_path / "big.gz").write_bytes(gzip.compress(b" " * 1001))
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        read_examples(tmp_path / "big.gz")


def test_a_folder_gives_its_text_files(tmp_path):
    for name in ("a.TXT", "deep/b.md", "c.png", ".hidden/d.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    assert list(read_documents([tmp_path]).values()) == ["a.TXT", "deep/b.md"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.json").write_text("old")
    with pytest.raises(KeyboardInterrupt), files.atomic_file(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [
        ("out.json", "old")
    ]


def test_every_covid_qa_label_is_kept_at_its_true_offset(public_data, caplog):
    caplog.set_level(logging.INFO)
    examples = read_examples(public_data / "covid-qa-half.json")
    assert len(examples) == 841
    for example in examples:
        (label,) = example.answers
        assert example.context[label.start :].startswith(label.text)
    assert "repaired: 170" in caplog.text
