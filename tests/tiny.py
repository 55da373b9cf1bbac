"""Small models and data for the tests."""

import io
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import sentencepiece
from sentencepiece import sentencepiece_model_pb2

from albert_qa import Example, Label
from albert_qa.config import EncoderConfig, HeadConfig, T5Config
from albert_qa.hardware import import_tensorflow
from albert_qa.text.pieces import PieceTokenizer
from albert_qa.text.tokenizer import Tokenizer
from albert_qa.weights import folder, names, t5
from albert_qa.weights.checkpoint import Checkpoint
from albert_qa.weights.sources import SHIPPED, locate

ROOT = Path(__file__).parents[1]
SAMPLE_TEXT = ROOT / "data/sample.txt"
SAMPLE_TRAIN = ROOT / "data/sample-train.json"
SAMPLE_DEV = ROOT / "data/sample-dev.json"

CONFIG = EncoderConfig(
    vocab_size=30000,
    embedding_size=8,
    hidden_size=16,
    intermediate_size=32,
    num_hidden_layers=2,
    num_attention_heads=2,
)
BERT = {
    "architecture": "bert",
    "embedding_size": 16,
    "embedding_mapping": False,
    "num_hidden_groups": 2,
}
# A softmax ignores these, so their gradient is rounding noise, which Adam magnifies.
SHIFTS = ("attention/key/bias", "span/bias")
WORDPIECES = "[PAD] [UNK] [CLS] [SEP] o ##ba ##ma was born in au ##gust . ? when 北 京"


@cache
def albert_tokenizer():
    return Tokenizer.find(locate(SHIPPED))


@cache
def sentencepiece_tokenizer():
    """As Google's releases have it, without a tokenizer.json."""
    return Tokenizer({"spiece.model": albert_tokenizer().files["spiece.model"]})


@cache
def wordpiece_tokenizer():
    return Tokenizer({"vocab.txt": "\n".join(WORDPIECES.split()).encode()})


def checkpoint(head="linear", seed=0, scale=0.3, **changes):
    """Random weights everywhere, so that no swapped pair goes unnoticed."""
    config = replace(CONFIG, **changes)
    rng = np.random.default_rng(seed)
    weights = names.encoder_weights(config)
    weights += names.head_weights(config) if head else []
    arrays = {
        w.ours: np.float32(rng.normal(w.ours.endswith("gamma"), scale, w.shape))
        for w in weights
    }
    return Checkpoint(
        config, arrays, head and HeadConfig(kind=head), albert_tokenizer()
    )


def model_folder(path, **options):
    folder.write(checkpoint(**options), path)
    return path


def batch(lengths=(9, 5, 7), vocab_size=100, seed=0):
    positions = np.arange(max(lengths))
    mask = np.int32(positions < np.array(lengths)[:, None])
    ids = np.random.default_rng(seed).integers(5, vocab_size, mask.shape, np.int32)
    return {
        "input_ids": ids * mask,
        "token_type_ids": np.int32(positions >= 3) * mask,
        "attention_mask": mask,
    }


def example(context, answer=None, question="Who?", id="q"):
    labels = (Label(answer, context.index(answer)),) if answer else ()
    return Example(id, question, context, labels)


def squad_file(path, context, *questions):
    path.write_text(
        json.dumps({"data": [{"paragraphs": [{"context": context, "qas": questions}]}]})
    )
    return path


def python(*args, python=sys.executable, check=True, **environment):
    """Runs a fresh process on this checkout."""
    done = subprocess.run(
        [python, *map(str, args)],
        env={**os.environ, "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'tests'}"}
        | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def assert_same_arrays(got, expected, atol=0.0):
    assert got.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(got[name], expected[name], 0, atol, err_msg=name)


def age(paths):
    """A clock that ticks slowly would give files made together the same time."""
    for path in paths:
        os.utime(path, (path.stat().st_mtime - 10,) * 2)


@contextmanager
def served(*args):
    """The address of an `albert-qa serve` of our own, on a free port."""
    command = [
        sys.executable,
        "-m",
        "albert_qa",
        "serve",
        "--port",
        "0",
        *map(str, args),
    ]
    with subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            yield address
        finally:
            server.terminate()


T5 = T5Config(
    vocab_size=1,
    hidden_size=16,
    intermediate_size=32,
    num_hidden_layers=2,
    num_decoder_layers=3,
    num_attention_heads=2,
    attention_head_size=6,
    hidden_dropout_prob=0.0,
)


@cache
def t5_tokenizer(multilingual=False):
    """Like T5's or, with byte pieces and sentinels among its pieces, like mT5's."""
    lines = [*SAMPLE_TEXT.read_text().split("."), "the cat sat", "question: context:?"]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=(model := io.BytesIO()),
        vocab_size=150 + 256 * multilingual,
        hard_vocab_limit=False,
        byte_fallback=multilingual,
        character_coverage=1,
        **{"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 2},
    )
    proto = sentencepiece_model_pb2.ModelProto.FromString(model.getvalue())
    for number in reversed(range(100 * multilingual)):
        proto.pieces.add(piece=f"\u2581<extra_id_{number}>", score=0)
    return PieceTokenizer({"spiece.model": proto.SerializeToString()})


def t5_checkpoint(multilingual=False, scale=0.3, **changes):
    tokenizer = t5_tokenizer(multilingual)
    config = replace(T5, vocab_size=tokenizer.first_sentinel + 9, **changes)
    rng = np.random.default_rng(0)
    arrays = {
        w.ours: np.float32(rng.normal(w.ours.endswith("gamma"), scale, w.shape))
        for w in t5.weights_of(config)
    }
    return Checkpoint(config, arrays, tokenizer=tokenizer)


def write_googles_t5(checkpoint, path, rename=lambda name: name):
    config = checkpoint.encoder
    tensors = names.as_format(checkpoint.arrays, t5.weights_of(config), "google")
    import_tensorflow().raw_ops.SaveV2(
        prefix=str(path / "model.ckpt"),
        tensor_names=list(map(rename, tensors)),
        shape_and_slices=[""] * len(tensors),
        tensors=list(tensors.values()),
    )
    keys = "vocab_size hidden_size intermediate_size num_hidden_layers"
    keys += " num_attention_heads attention_head_size"
    values = {key: getattr(config, key) for key in keys.split()}
    values["hidden_act"] = ["gelu", "linear"] if config.gated else "relu"
    (path / "t5_config.json").write_text(json.dumps(values))
