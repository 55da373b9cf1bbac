import json
import tracemalloc

import numpy as np
import pytest
import tiny

from albert_qa import Example, InputError, Reader, read_examples
from albert_qa.engines.stream import stream_logits
from albert_qa.text.windows import cut_windows


@pytest.fixture(scope="module")
def reader(tiny_model):
    return Reader.load(tiny_model, dtype="float32", max_length=40)


def test_the_shipped_reader_answers_and_abstains(shipped):
    context = tiny.SAMPLE_TEXT.read_text()
    answer = shipped.answer("Who designed the tower?", context)
    assert answer.text == context[answer.start : answer.end] == "Marta Lindqvist"
    assert 0.5 < answer.confidence <= 1
    assert shipped.answer("Who won the football match?", context).text == ""


def test_awkward_text_keeps_exact_offsets(public_data, shipped):
    lines = (public_data / "awkward-text.jsonl").read_text().splitlines()
    right = 0
    for case in map(json.loads, lines):
        question, context = case["question"], case["context"]
        if case["answers"] is None:
            with pytest.raises(InputError, match="blank"):
                shipped.answer(question, context)
            right += 1
            continue
        answers = shipped.search(question, {"": context}, top_k=5)
        assert all(context[a.start : a.end] == a.text for a in answers), case["id"]
        right += answers[0].text in case["answers"] if answers else not case["answers"]
    print(f"Awkward text: {right} of {len(lines)} right")


@pytest.mark.parametrize("context", ["", " \r\n\t", "\u200b"])
def test_a_blank_context_abstains(reader, context):
    answer = reader.answer("Who?", context)
    assert (answer.text, answer.start, answer.end) == ("", None, None)


def test_batching_leaves_answers_and_their_order_unchanged(reader):
    examples = read_examples(tiny.SAMPLE_TRAIN)
    together = reader.predict(iter(examples))
    assert list(together) == [example.id for example in examples]
    for example in examples:
        alone, batched = (
            reader.answer(example.question, example.context),
            together[example.id],
        )
        assert (alone.start, alone.end) == (batched.start, batched.end)
        assert alone.confidence == pytest.approx(batched.confidence, abs=1e-4)


def test_one_blank_question_is_named_and_costs_no_other_its_answer(reader, caplog):
    examples = [tiny.example("Ida", id="a"), tiny.example("Ida", question="", id="b")]
    assert reader.predict(examples)["a"] == reader.answer("Who?", "Ida")
    assert "being blank: questions b" in caplog.text


def test_repeated_ids_are_not_merged(reader):
    with pytest.raises(InputError, match="several questions have the id q"):
        reader.predict([tiny.example("Ida"), tiny.example("Tom")])


def test_search_names_the_source_of_each_answer(shipped):
    documents = {"rye": "Rye is a grain.", "tower": tiny.SAMPLE_TEXT.read_text()}
    answers = shipped.search("Who designed the tower?", documents, top_k=12)
    assert (answers[0].source, answers[0].text) == ("tower", "Marta Lindqvist")
    assert len({answer.text for answer in answers}) == 12
    assert all(documents[a.source][a.start : a.end] == a.text for a in answers)
    assert answers == sorted(answers, key=lambda answer: -answer.confidence)


def test_memory_does_not_grow_with_the_windows(reader):
    def engine(batch):
        return np.zeros((2, *batch["input_ids"].shape), np.float32)

    engine.batch_tokens, engine.length_step, engine.lanes = 2000, None, 1

    def peak(questions):
        examples = (Example(str(n), "Who?", "cat " * 2000) for n in range(questions))
        tracemalloc.start()
        for _ in stream_logits(
            engine, cut_windows(examples, reader.tokenizer, reader.reading)
        ):
            pass
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(200) < 1.2 * peak(20)
