import numpy as np
import pytest
import tiny

from albert_qa import ReadingConfig, build_model, load_tokenizer, read_examples
from albert_qa.export import export
from albert_qa.text.windows import cut_windows, pack

pytestmark = pytest.mark.reference

ALBERT = "albert/albert-base-v2"


@pytest.fixture(scope="module")
def transformers():
    import transformers

    return transformers


def run(model, batch):
    import torch

    with torch.no_grad():
        return model.eval()(**{k: torch.tensor(v).long() for k, v in batch.items()})


def assert_same_logits(ours, theirs, atol):
    for key in ("start_logits", "end_logits"):
        got = np.asarray(ours[key])
        inside = got > -1e8
        np.testing.assert_allclose(got[inside], theirs[key].numpy()[inside], 0, atol)


def sample_batch(tokenizer):
    examples = read_examples(tiny.SAMPLE_TRAIN)[::5]
    batch = pack(list(cut_windows(examples, tokenizer, ReadingConfig())))
    assert not batch["attention_mask"].all()
    return examples, batch


def test_albert_base_gives_the_same_hidden_states(transformers):
    _, batch = sample_batch(load_tokenizer(ALBERT))
    theirs = run(transformers.AlbertModel.from_pretrained(ALBERT), batch)
    difference = np.abs(build_model(ALBERT)(batch) - theirs.last_hidden_state.numpy())
    print(f"Largest difference in hidden states: {difference.max():.1e}")
    assert difference.max() < 1e-4
    pooled = build_model(ALBERT, with_pool=True)(batch)
    np.testing.assert_allclose(pooled, theirs.pooler_output, atol=1e-4)


@pytest.mark.parametrize("make", [tiny.albert_tokenizer, tiny.sentencepiece_tokenizer])
def test_token_ids_are_the_same_on_dev(transformers, public_data, make):
    """Only a zero-width space differs: SentencePiece, and so ALBERT's pre-training,
    reads it as a space, and Transformers 5 drops that step of the normaliser."""
    import sentencepiece

    dev = read_examples(public_data / "squad2/dev.json")
    texts = sorted({text for e in dev for text in (e.question, e.context)})
    theirs = transformers.AutoTokenizer.from_pretrained(ALBERT)
    spaced = [text.replace("\u200b", " ") for text in texts]
    expected = theirs(spaced, add_special_tokens=False)["input_ids"]
    assert [make().encode(text).ids.tolist() for text in texts] == expected
    original = sentencepiece.SentencePieceProcessor(
        model_proto=make().files["spiece.model"]
    )
    assert make().encode("a\u200bcat").ids.tolist() == original.encode("a\u200bcat")


@pytest.mark.parametrize(
    "shape",
    [
        {"num_hidden_groups": 2, "inner_group_num": 2, "hidden_act": "gelu"},
        {"embedding_size": 16, "hidden_act": "relu", "num_hidden_layers": 3},
        {"hidden_size": 64, "num_attention_heads": 16, "num_hidden_layers": 24},
    ],
)
def test_other_shapes_saved_by_transformers_load(transformers, tmp_path, shape):
    import torch

    torch.manual_seed(0)
    small = {"vocab_size": 100, "embedding_size": 8, "hidden_size": 16}
    small |= {"intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 4}
    config = transformers.AlbertConfig(**small | shape, initializer_range=0.2)
    theirs = transformers.AlbertForQuestionAnswering(config)
    theirs.save_pretrained(tmp_path, max_shard_size="5KB")
    assert_same_logits(
        build_model(tmp_path)(tiny.batch()), run(theirs, tiny.batch()), 1e-4
    )


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (tiny.albert_tokenizer, {}),
        (tiny.sentencepiece_tokenizer, {"hidden_act": "gelu_erf"}),
        (tiny.wordpiece_tokenizer, {"embedding_size": 16, "embedding_mapping": False}),
        (tiny.wordpiece_tokenizer, tiny.BERT),
    ],
)
def test_transformers_loads_our_export(transformers, tmp_path, make, shape):
    from dataclasses import replace

    from albert_qa.models.build import assemble

    checkpoint = replace(tiny.checkpoint(**shape), tokenizer=make())
    export(checkpoint, tmp_path, "huggingface", "float32")
    examples, batch = sample_batch(make())

    model, report = transformers.AutoModelForQuestionAnswering.from_pretrained(
        tmp_path, output_loading_info=True
    )
    encoded = transformers.AutoTokenizer.from_pretrained(tmp_path)(
        [e.question for e in examples], [e.context for e in examples], padding=True
    )

    assert not any(report.values())
    assert dict(encoded) == {name: rows.tolist() for name, rows in batch.items()}
    ours = assemble(checkpoint, "float32")(batch)
    assert_same_logits(ours, run(model, batch), 1e-4)


@pytest.mark.parametrize(
    "name", ["deepset/tinyroberta-squad2", "deepset/roberta-base-squad2"]
)
def test_roberta_readers_give_the_same_inputs_and_logits(transformers, name):
    examples, batch = sample_batch(load_tokenizer(name))
    encoded = transformers.AutoTokenizer.from_pretrained(name)(
        [e.question for e in examples], [e.context for e in examples], padding=True
    )
    inputs = {key: np.array(encoded[key]) for key in ("input_ids", "attention_mask")}
    assert np.array_equal(
        inputs["input_ids"] * inputs["attention_mask"], batch["input_ids"]
    )
    theirs = run(
        transformers.AutoModelForQuestionAnswering.from_pretrained(name), inputs
    )
    assert_same_logits(build_model(name)(batch), theirs, 1e-3)


def test_roberta_fine_tunes_and_transformers_loads_the_result(transformers, tmp_path):
    from albert_qa import train

    options = {"model": "deepset/tinyroberta-squad2", "dtype": "float32", "epochs": 1}
    reader = train(tiny.SAMPLE_DEV, out=tmp_path / "m", max_examples=2, **options)
    context = "🎉 The tower was designed by Andre\u0301s Bue\u0301 in 1975."
    assert (
        reader.answer("Who designed the tower?", context).text
        == "Andre\u0301s Bue\u0301"
    )
    reader.export(tmp_path / "hf", "huggingface")
    examples, batch = sample_batch(reader.tokenizer)
    inputs = transformers.AutoTokenizer.from_pretrained(tmp_path / "hf")(
        [e.question for e in examples], [e.context for e in examples], padding=True
    )
    theirs = transformers.AutoModelForQuestionAnswering.from_pretrained(tmp_path / "hf")
    assert_same_logits(reader.model(batch), run(theirs, inputs), 1e-3)


def test_bert_base_gives_the_same_hidden_states(transformers):
    name = "google-bert/bert-base-uncased"
    _, batch = sample_batch(load_tokenizer(name))
    theirs = run(transformers.BertModel.from_pretrained(name), batch).last_hidden_state
    np.testing.assert_allclose(build_model(name)(batch), theirs, atol=1e-4)
