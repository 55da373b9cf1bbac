"""albert_qa with its defaults."""

import itertools

import albert_qa


def export(model, folder):
    albert_qa.Reader.load(model).export(folder, "huggingface")


def predictor(folder):
    reader = albert_qa.Reader.load(folder)
    return lambda examples: {k: a.text for k, a in reader.predict(examples).items()}


def trainer(folder):
    from albert_qa.config import TrainingConfig
    from albert_qa.training.cluster import default_strategy
    from albert_qa.training.step import TrainStep

    strategy = default_strategy()
    with strategy.scope():
        model = albert_qa.build_model(folder, dtype="auto")
    config = TrainingConfig(learning_rate=1e-5, head_learning_rate=1e-5)
    step, numbers = TrainStep(model, strategy, config), itertools.count(1)
    return lambda batch: step(batch, next(numbers), rate_share=1.0)
