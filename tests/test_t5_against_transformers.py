import numpy as np
import pytest
import tiny

from albert_qa import Generator, build_model, read_examples
from albert_qa.answers.overlap import score_texts
from albert_qa.export import export
from albert_qa.text.windows import padded

pytestmark = pytest.mark.reference

FLAN = "google/flan-t5-small"


def theirs(name):
    from transformers import AutoModelForSeq2SeqLM

    return AutoModelForSeq2SeqLM.from_pretrained(name).eval()


def assert_same_logits(ours, model):
    import torch

    rng = np.random.default_rng(0)
    source, target = rng.integers(3, 200, (2, 2, 140), np.int32)  # past the last bucket
    source[1, 20:] = 0
    ids = torch.tensor(source).long()
    with torch.no_grad():
        expected = model(ids, ids > 0, torch.tensor(target).long()).logits.numpy()
    got = build_model(ours).model([source, target]).numpy()
    print("Largest difference:", np.abs(got - expected).max())
    np.testing.assert_allclose(got, expected, atol=1e-3)


@pytest.mark.parametrize("name", ["google-t5/t5-small", FLAN])
def test_logits_match(name):
    assert_same_logits(name, theirs(name))


def test_a_random_mt5_matches(tmp_path):
    import torch
    from transformers import MT5Config, MT5ForConditionalGeneration

    torch.manual_seed(0)
    sizes = {"d_model": 32, "d_kv": 6, "d_ff": 48, "num_layers": 2, "num_heads": 4}
    model = MT5ForConditionalGeneration(MT5Config(vocab_size=200, **sizes)).eval()
    model.save_pretrained(tmp_path)
    assert_same_logits(tmp_path, model)


def test_transformers_loads_our_export(tmp_path):
    from transformers import AutoTokenizer

    export(checkpoint := tiny.t5_checkpoint(), tmp_path, "huggingface", "float32")
    assert_same_logits(tmp_path, theirs(tmp_path))
    text = "the cat <extra_id_0>"
    assert AutoTokenizer.from_pretrained(tmp_path)(
        text
    ).input_ids == checkpoint.tokenizer.ids(text)


@pytest.mark.parametrize("beams", [1, 3])
def test_100_prompts_get_the_same_outputs(public_data, beams):
    import torch
    from transformers import AutoTokenizer

    questions = [
        e.question for e in read_examples(public_data / "squad2/dev.json")[::61]
    ]
    tasks = ["", "Translate to German: "] * 50
    texts = [task + question for task, question in zip(tasks, questions, strict=True)]
    generator, tokenizer = (
        Generator.load(FLAN, dtype="float32"),
        AutoTokenizer.from_pretrained(FLAN),
    )
    prompts = list(map(generator.tokenizer.ids, texts))
    assert prompts == tokenizer(texts).input_ids
    ids = torch.tensor(padded(prompts)).long()
    rows = theirs(FLAN).generate(
        ids, attention_mask=ids > 0, max_new_tokens=16, num_beams=beams
    )
    expected = [row[1 : [*row, 1].index(1)] for row in rows.tolist()]
    assert generator.generate_ids(prompts, 16, beams) == expected


def test_rouge_and_bleu_match_their_libraries(public_data):
    from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
    from rouge import Rouge

    lines = (public_data / "csl/ts_dev.tsv").read_text().splitlines()[:200]
    pairs = [
        (row[1][:40].rstrip("."), row[2])
        for row in (line.split("\t") for line in lines)
    ]
    pairs = [pair for pair in pairs if " " not in "".join(pair)]
    outputs, titles = (
        [" ".join(text).lower() for text in own] for own in zip(*pairs, strict=True)
    )
    rouge = Rouge().get_scores(outputs, titles, avg=True)
    smoothing = SmoothingFunction().method1
    bleu = [
        sentence_bleu([title.split()], output.split(), smoothing_function=smoothing)
        for output, title in zip(outputs, titles, strict=True)
    ]
    expected = [*(rouge[f"rouge-{n}"]["f"] for n in "12l"), np.mean(bleu)]
    got = list(score_texts(*zip(*pairs, strict=True)).values())
    np.testing.assert_allclose(got, 100 * np.array(expected), atol=1e-4)
