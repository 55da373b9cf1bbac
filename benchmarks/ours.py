"""albert_qa with its defaults."""

import itertools

import numpy as np

import albert_qa
from albert_qa.answers.decoding import decode_stream
from albert_qa.config import ReadingConfig
from albert_qa.engines.stream import Engine
from albert_qa.hardware import import_tensorflow
from albert_qa.records import SpanLogits
from albert_qa.text.passages import windows_to_read


def export(model, folder):
    """For Transformers. Returns the threshold, which that format cannot hold."""
    (reader := albert_qa.Reader.load(model)).export(folder, "huggingface")
    return reader.reading.threshold


def prepare(*models):
    """So that no timed process pays for making a graph."""
    for model in models:
        albert_qa.Reader.load(model)


def with_new_head(head, folder):
    """Random weights take as long as trained ones."""
    model = albert_qa.build_model("shipped", head=head)
    first = model.get_layer("head").trainable_weights[0]
    first.assign(first * 2)  # an untouched head refuses to answer
    albert_qa.Reader(model, albert_qa.load_tokenizer("shipped")).save(folder)


def _texts(reader):
    return lambda examples: {k: a.text for k, a in reader.predict(examples).items()}


def predictor(model):
    return _texts(albert_qa.Reader.load(model))


def ensemble_predictor(*members):
    return _texts(albert_qa.Ensemble([albert_qa.Reader.load(m) for m in members]))


class Served(Engine):
    batch_tokens = 1536

    def __init__(self, folder):
        self.model = import_tensorflow().saved_model.load(folder)

    def __call__(self, batch):
        logits = self.model.signatures["serving_default"](**batch)
        return logits["start_logits"].numpy(), logits["end_logits"].numpy()


def savedmodel_predictor(folder, dtype):
    (reader := albert_qa.Reader.load()).export(folder, dtype=dtype)
    reader.engine = Served(folder)
    return _texts(reader)


def exporter(scratch):
    reader = albert_qa.Reader.load()
    return lambda name: reader.export(f"{scratch}/{name}")


def _windows(examples, own_tokenizer):
    return list(windows_to_read(examples, own_tokenizer, ReadingConfig(), quiet=True))


def tokenizer(examples):
    own = albert_qa.load_tokenizer("shipped")
    return lambda _: len(_windows(examples, own))


def decoder(examples):
    rng = np.random.default_rng(0)
    logits = [
        SpanLogits(window, *rng.normal(size=(2, len(window))).astype("float32"))
        for window in _windows(examples, albert_qa.load_tokenizer("shipped"))
    ]
    return lambda _: len(dict(decode_stream(logits, ReadingConfig())))


def scorer(examples):
    texts = {example.id: example.context[:20] for example in examples}
    return lambda _: albert_qa.evaluate(examples, texts).f1


def trainer(folder, excerpts=False):
    from albert_qa.config import TrainingConfig
    from albert_qa.training.cluster import default_strategy
    from albert_qa.training.excerpts import excerpt
    from albert_qa.training.step import TrainStep

    strategy = default_strategy()
    with strategy.scope():
        model = albert_qa.build_model(folder, dtype="auto")
    config = TrainingConfig(learning_rate=1e-5, head_learning_rate=1e-5)
    step, numbers = TrainStep(model, strategy, config), itertools.count(1)

    def learn(batch):
        batch = sorted(map(excerpt, batch), key=len) if excerpts else batch
        return step(batch, next(numbers), rate_share=1.0)

    return learn
