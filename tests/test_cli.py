import json
import shutil

import pytest
import tiny


def test_the_readmes_question_is_answered_in_silence():
    done = tiny.python(
        "-m", "albert_qa", "ask", "Who designed the tower?", tiny.SAMPLE_TEXT
    )
    answer, sentence, place = done.stdout.splitlines()
    assert answer == "Marta Lindqvist"
    assert sentence.startswith("  The tower was designed by Marta Lindqvist, a railway")
    assert "sample.txt, characters" in place
    assert done.stderr == ""


def test_json_offsets_count_the_files_own_line_ends(tmp_path, command):
    text = tiny.SAMPLE_TEXT.read_text().replace("\n", "\r\n")
    (tmp_path / "a.txt").write_bytes(text.encode("utf-16"))
    done = command("ask", "Who designed the tower?", tmp_path, "--json", "--top-k", 3)
    answers = json.loads(done.out)
    assert [list(a) for a in answers] == [
        ["text", "start", "end", "confidence", "source"]
    ] * 3
    assert answers[0]["source"] == str(tmp_path / "a.txt")
    assert all(text[a["start"] : a["end"]] == a["text"] for a in answers)


def test_a_blank_context_gives_an_empty_list(tiny_model, command):
    done = command("ask", "Who?", "--context", "", "--json", "--model", tiny_model)
    assert (done.status, json.loads(done.out)) == (0, [])


def test_escape_sequences_do_not_reach_the_terminal(capsys):
    from albert_qa import Answer
    from albert_qa.apps.render import print_answers

    print_answers(
        [Answer("Ida", 0, 3, 1.0, "\x1b]0;x")], {"\x1b]0;x": "Ida \x1b]2;\x9b"}
    )
    assert not {"\x1b", "\x9b"} & set(capsys.readouterr().out)


def test_train_predict_evaluate_and_export(tiny_backbone, tmp_path, command):
    model, out, details = tmp_path / "model", tmp_path / "p.json", tmp_path / "d.jsonl"
    windows = ["--max-length", 32, "--stride", 8, "--max-answer-length", 2]
    for args in (
        [
            "train",
            tiny.SAMPLE_TRAIN,
            "--model",
            tiny_backbone,
            "--out",
            model,
            *windows,
        ],
        ["export", "--model", model, "--out", tmp_path / "saved"],
        [
            "predict",
            tiny.SAMPLE_DEV,
            "--model",
            model,
            "--out",
            out,
            "--details",
            details,
        ],
    ):
        assert command(*args).status == 0
    reading = json.loads((model / "config.json").read_text())["reading"]
    assert reading == {
        "max_length": 32,
        "stride": 8,
        "max_answer_length": 2,
        "max_windows": 8,
        "threshold": 0,
        "calibration": None,
    }
    rows = [json.loads(line) for line in details.read_text().splitlines()]
    assert {row["id"]: row["text"] for row in rows} == json.loads(out.read_text())
    assert list(rows[0]) == ["id", "text", "start", "end", "confidence"]
    from_file = command("evaluate", tiny.SAMPLE_DEV, "--predictions", out, "--json")
    from_model = command(
        "evaluate", tiny.SAMPLE_DEV, "--model", tmp_path / "saved", "--json"
    )
    assert json.loads(from_file.out)["total"] == 6
    assert from_file.out == from_model.out


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("ask  --context Ida", "the question is blank"),
        ("ask Who? --context Ida --model bare", "bare: its answer head is untrained"),
        (
            "ask Who? --context Ida --model m --max-length 513",
            "--max-length 513 is past",
        ),
        ("ask Who? --context Ida --model m --stride 0", "--stride"),
        ("ask Who? gone.txt", "gone.txt: No such file"),
        ("ask Who? m/model.weights.h5", "m/model.weights.h5: "),
        ("ask Who?", "--context"),
        ("ask Who? --context Ida --dtype float16", "--dtype"),
        ("predict cut.json --out p.json", "cut.json: line"),
        ("predict d.json --out ./d.json", "already reads or writes"),
        ("predict d.json --out p.json --details p.json", "already reads or writes"),
        ("predict d.json --model m --out m/config.json", "already reads or writes"),
        ("predict d.json --model m --out bare", "not a regular file"),
        ("predict d.json --model bare --out p.json", "untrained"),
        ("evaluate d.json --predictions d.json", "d.json: question data: expected"),
        ("train gone.json --out new", "gone.json: No such file"),
        ("train d.json --model bare --out new --max-length 600", "--max-length 600"),
        ("train d.json --model bare --out new --epochs 0", "--epochs"),
        ("train d.json --model bare --out new --head x", "--head must be one of"),
        ("export --model m --out bare", "already exists"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(
    tiny_model, tiny_backbone, tmp_path, monkeypatch, command, args, cause
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_model, "m")
    shutil.copytree(tiny_backbone, "bare")
    shutil.copy(tiny.SAMPLE_DEV, "d.json")
    (tmp_path / "cut.json").write_bytes(tiny.SAMPLE_DEV.read_bytes()[:300])

    def snapshot():
        return {p: p.is_file() and p.read_bytes() for p in tmp_path.rglob("*")}

    before = snapshot()
    done = command(*args.split(" "))
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert cause in done.err
    assert snapshot() == before


@pytest.mark.parametrize("args", [["--help"], ["train", "--help"], ["evaluate"]])
def test_help_and_scoring_never_import_tensorflow(tmp_path, args):
    if args == ["evaluate"]:
        (tmp_path / "p.json").write_text(
            json.dumps({f"pump-{n}": "" for n in range(7)})
        )
        args = ["evaluate", tiny.SAMPLE_DEV, "--predictions", tmp_path / "p.json"]
    done = tiny.python("-X", "importtime", "-m", "albert_qa", *args)
    assert "albert_qa.apps.cli" in done.stderr
    assert "tensorflow" not in done.stderr and "keras" not in done.stderr
