"""albert_qa with its defaults."""

import albert_qa


def export(model, folder):
    albert_qa.Reader.load(model).export(folder, "huggingface")


def predictor(folder):
    reader = albert_qa.Reader.load(folder)
    return lambda examples: {k: a.text for k, a in reader.predict(examples).items()}


def trainer(folder):
    from albert_qa.training.step import TrainStep, default_pass_tokens, default_strategy

    strategy = default_strategy()
    with strategy.scope():
        model = albert_qa.build_model(folder, dtype="auto")
    tokens = default_pass_tokens(model.get_layer("encoder").config)
    step = TrainStep(model, strategy, weight_decay=0.01, pass_tokens=tokens)
    return lambda batch: step(batch, 1e-5, [0])
