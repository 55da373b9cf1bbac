import csv
import io
import json

import openpyxl
import pytest
import tiny
from matplotlib.figure import Figure

from albert_qa import InputError, Label, read_examples
from albert_qa.datasets.documents import read_documents

CONTEXT = 'Zo\u00eb said "hi"; then,\nTom paid 1,250.'
ROWS = [
    ["context", "question", "answer"],
    [CONTEXT, "Who paid?", "Tom"],
    [CONTEXT, "Why?", ""],
]


def labels(examples):
    return [(e.question, e.context, e.answers and e.answers[0]) for e in examples]


def table(rows, separator=",", end="\r\n"):
    csv.writer(out := io.StringIO(), delimiter=separator, lineterminator=end).writerows(
        rows
    )
    return out.getvalue()


EXPECTED = [("Who paid?", CONTEXT, Label("Tom", 21)), ("Why?", CONTEXT, ())]


def test_every_tools_export_gives_the_same_labels(public_data):
    folder = public_data / "formats"
    *answerable, (question, context, _) = expected = labels(
        read_examples(folder / "squad.json")
    )
    special = {
        "mrqa.jsonl": answerable,
        "label-studio-min.json": [*answerable, (question, context, None)],
    }
    paths = [path for path in folder.iterdir() if path.suffix != ".md"]
    assert len(paths) == 9
    for path in paths:
        got = labels(read_examples(path))
        assert got == special.get(path.name, expected), path.name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", ",;\t")
def test_a_spreadsheet_as_users_save_it(tmp_path, separator, encoding):
    header = [" Context", "QUESTION", "Answer Text"]
    rows = [["Labels, May"], [], header, ROWS[1], ["", "", ""], ROWS[2], [], ["2 rows"]]
    (path := tmp_path / "d.csv").write_bytes(table(rows, separator).encode(encoding))
    assert labels(read_examples(path)) == EXPECTED


def test_a_workbook_whose_answer_became_a_number(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [*ROWS, [CONTEXT, "How much?", 1250]]:
        sheet.append(row)
    book.save(path := tmp_path / "d.xlsx")
    paid = ("How much?", CONTEXT, Label("1,250", 30))
    assert labels(read_examples(path)) == [*EXPECTED, paid]


def test_a_table_without_answers_has_no_labels(tmp_path):
    (path := tmp_path / "d.tsv").write_text(table([ROWS[0], ROWS[2]], "\t"))
    assert [example.answers for example in read_examples(path)] == [None]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a,b\n1,2\n", 'header with "context" and "question"'),
        (b'context,question\nx,"Who?\n', "line 2: a quotation mark"),
        (b"context,question\nx, y,Who?\n", "line 2: more cells than the header"),
        (b"context,question\n,Who?\n", 'line 2: the "context" cell is empty'),
        (b"PK\x03\x04 cut", "not a readable .xlsx"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(tmp_path, content, cause):
    (path := tmp_path / "d.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_examples(path)


def test_a_pdf_gives_its_text(tmp_path):
    figure = Figure()
    figure.savefig(tmp_path / "scan.pdf")
    figure.text(0.1, 0.5, "Ida baked it.")
    figure.savefig(tmp_path / "note.pdf")
    assert list(read_documents([tmp_path / "note.pdf"]).values()) == ["Ida baked it."]
    with pytest.raises(InputError, match=r"scan\.pdf: the PDF has no text"):
        read_documents([tmp_path])


def test_check_names_each_fault_and_writes_what_is_sound(tmp_path, command):
    def question(key, text, answer, start):
        return {
            "id": key,
            "question": text,
            "answers": [{"text": answer, "answer_start": start}],
        }

    context = "Ask Tom. " + "word " * 40
    shared = question(1, "Who?", "Tom", 4)
    data = tiny.squad_file(
        tmp_path / "d.json",
        context,
        shared,
        question(1, "Whom?", "Tom", 5),
        question("lost", "Which?", "Ida", 4),
        question("long", "What?", context[9:-1], 9),
        question("again", "whom", "Tom", 4),
        {"id": "open", "question": "Why?"},
    )
    dev, out = (
        tiny.squad_file(tmp_path / "v.json", context, shared),
        tmp_path / "o.json",
    )
    done = command(
        "check", data, "--json", "--dev", dev, "--out", out, "--max-length", 32
    )
    assert {kind: ids for kind, ids in json.loads(done.out).items() if ids} == {
        "questions": 6,
        "usable": 4,
        "repaired": ["1"],
        "not_found": ["lost"],
        "unlabelled": ["open"],
        "too_long": ["long"],
        "duplicate_ids": ["1"],
        "duplicate_questions": ["again"],
        "shared_with_dev": ["1"],
    }
    written = json.loads(out.read_text())["data"][0]["paragraphs"][0]["qas"]
    assert [(q["id"], q["answers"][0]["answer_start"]) for q in written] == [
        ("1", 4),
        ("1-2", 4),
        ("long", 9),
        ("again", 4),
    ]


@pytest.mark.parametrize(
    ("name", "faulty"), [("covid-qa-half.json", 170), ("cmrc2018-trial.json", 5)]
)
def test_check_finds_the_known_faults_of_public_data(
    public_data, command, name, faulty
):
    found = json.loads(command("check", public_data / name, "--json").out)
    assert len(found["repaired"]) + len(found["not_found"]) == faulty


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("The caf\u00e9 \u2013 Zo\u00eb\u2019s \u2013 charges \u20ac4.", "cp1252"),
        ("\u5317\u4eac\u662f\u4e2d\u56fd\u7684\u9996\u90fd\u3002" * 3, "gb18030"),
        ("a " * 200_000 + "Zo\u00eb", "utf-8"),
        ("\x1b[32mZo\u00eb\x10", "utf-8"),
    ],
    ids=range(4),
)
def test_a_code_page_is_read_and_named(tmp_path, caplog, text, encoding):
    (path := tmp_path / "note.txt").write_bytes(text.encode(encoding))
    assert read_documents([path]) == {str(path): text}
    assert (f"read as {encoding}" in caplog.text) == (encoding != "utf-8")


def test_utf8_with_a_stray_byte_is_named_and_not_misread(tmp_path):
    text = "Zoë met José in Málaga.\nBjörn’s café closed.\n".encode()  # noqa: RUF001
    (path := tmp_path / "a.txt").write_bytes(text + b"caf\xe9 au lait\n" + text)
    with pytest.raises(InputError, match=r"a\.txt: line 3"):
        read_documents([path])
