from dataclasses import replace

import numpy as np
import pytest
import tiny

from albert_qa import Ensemble, Reader, ReadingConfig, evaluate, read_examples, train
from albert_qa.training.batches import label_windows, pack_labelled
from albert_qa.training.distillation import softened_windows
from albert_qa.training.excerpts import excerpt


def targets_of(items):
    return pack_labelled(items)[1]["start_logits"]


def test_soft_labels_reach_another_tokenizers_windows_by_characters():
    example = tiny.example("Obama was born in August.", "August", "When?")
    reading = ReadingConfig(
        max_length=11, stride=6
    )  # O ##ba ##ma was born in | Au ##gust .
    windows = label_windows([example], tiny.wordpiece_tokenizer(), reading)
    soft = softened_windows(windows, {"q": {(0, 5): 0.2, (18, 24): 0.6}})
    expected = np.zeros((2, 11))
    expected[:, [0, 4]] = [0.5 + 0.4, 0.1], [0.2, 0.5 + 0.3]
    np.testing.assert_allclose(targets_of(soft), expected, atol=1e-6)


def test_a_span_that_an_excerpt_leaves_out_gives_its_share_to_the_label():
    context = "Ida Moss baked it. " + "Nothing else happened. " * 40 + "Tom ate."
    example = tiny.example(context, "Ida Moss", "Who baked?")
    windows = label_windows([example], tiny.albert_tokenizer(), ReadingConfig())
    tom = context.index("Tom")
    (item,) = softened_windows(windows, {"q": {(4, 8): 0.4, (tom, tom + 3): 0.6}})
    row = targets_of([short := excerpt(item)])[0]
    assert row[short.start] == pytest.approx(0.8)
    assert row[short.end] == pytest.approx(0.2)


@pytest.mark.parametrize("method", [None, "weighted-voting"])
def test_a_student_learns_the_teachers_answers_to_unlabelled_questions(
    tiny_model, tiny_backbone, tmp_path, method
):
    teacher = Ensemble([tiny_model] * 2, method) if method else Reader.load(tiny_model)
    examples = [replace(e, answers=None) for e in read_examples(tiny.SAMPLE_TRAIN)[::3]]
    taught = [
        tiny.example(e.context, answer.text, e.question, e.id)
        for e, answer in zip(examples, teacher.predict(examples).values(), strict=True)
    ]
    student = train(
        examples,
        teacher=teacher,
        model=tiny_backbone,
        out=tmp_path,
        epochs=80,
        learning_rate=0.01,
        dtype="float32",
    )
    assert evaluate(taught, student.predict(examples))["HasAns_f1"] >= 80
