"""Transformers, on PyTorch and on OpenVINO: batches sorted by length, in bfloat16.

As a script it is what a user would write in place of `albert-qa ask` and `predict`.
"""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"


def _model(folder, **options):
    from transformers import AutoModelForQuestionAnswering

    return AutoModelForQuestionAnswering.from_pretrained(folder, **options).eval()


def _tokenizer(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def predictor(folder, threshold=0, dtype="bfloat16"):
    import torch

    model = _model(folder, dtype=getattr(torch, dtype))

    @torch.inference_mode()
    def run(batch):
        out = model(**{key: torch.from_numpy(ids) for key, ids in batch.items()})
        return out.start_logits.float().numpy(), out.end_logits.float().numpy()

    return _answering(folder, threshold, lambda batches: map(run, batches))


def _converted(folder):
    import openvino
    import torch

    example = _tokenizer(folder)(["Who?"] * 2, ["Ida baked it."] * 2)
    example = {key: torch.tensor(rows) for key, rows in example.items()}
    return openvino.convert_model(_model(folder), example_input=example)


def openvino_predictor(folder, threshold=0, tuning=None, lanes=None):
    """With a stream on each core, which is fastest. `tuning` questions make it int8."""
    import openvino

    graph = _converted(folder)
    if tuning:
        import nncf

        own = _tokenizer(folder)
        samples = [
            dict(
                own(
                    e.question,
                    e.context,
                    truncation=True,
                    max_length=384,
                    return_tensors="np",
                )
            )
            for e in tuning
        ]
        graph = nncf.quantize(
            graph, nncf.Dataset(samples), model_type=nncf.ModelType.TRANSFORMER
        )
    options = {
        "INFERENCE_PRECISION_HINT": "bf16",
        "NUM_STREAMS": lanes or os.cpu_count(),
    }
    model = openvino.Core().compile_model(graph, "CPU", options)
    queue, outputs = openvino.AsyncInferQueue(model, options["NUM_STREAMS"] + 1), {}
    queue.set_callback(
        lambda request, key: outputs.update(
            {key: [t.data.copy() for t in request.output_tensors]}
        )
    )

    def run(batches):
        for index, batch in enumerate(batches):
            queue.start_async(dict(batch), index)
        queue.wait_all()
        return [outputs.pop(index) for index in sorted(outputs)]

    return _answering(folder, threshold, run)


def _windows(own_tokenizer, examples):
    return own_tokenizer(
        [example.question.strip() for example in examples],
        [example.context for example in examples],
        truncation="only_second",
        max_length=384,
        stride=128,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )


def _answering(folder, threshold, run):
    own = _tokenizer(folder)

    def predict(examples):
        windows = _windows(own, examples)
        order = np.argsort([len(ids) for ids in windows["input_ids"]]).tolist()
        keys = [key for key in own.model_input_names if key in windows]
        batches = (
            own.pad(
                {
                    key: [windows[key][row] for row in order[first : first + 8]]
                    for key in keys
                },
                return_tensors="np",
            )
            for first in range(0, len(order), 8)
        )
        logits = (pair for both in run(batches) for pair in zip(*both, strict=True))
        return _decoded(examples, windows, zip(order, logits, strict=True), threshold)

    return predict


def _decoded(examples, windows, logits_by_row, threshold):
    best, null = [(-np.inf, "")] * len(examples), [np.inf] * len(examples)
    for row, (start, end) in logits_by_row:
        index = windows["overflow_to_sample_mapping"][row]
        null[index] = min(null[index], start[0] + end[0])
        span = _best_span(windows, row, start, end, examples[index].context)
        best[index] = max(best[index], span)
    return {
        example.id: text if null_score - score <= threshold else ""
        for example, (score, text), null_score in zip(examples, best, null, strict=True)
    }


def _best_span(windows, row, start, end, context):
    inside = np.flatnonzero([part == 1 for part in windows.sequence_ids(row)])
    extra = inside - inside[:, None]
    scores = np.where(
        (extra >= 0) & (extra < 30), start[inside, None] + end[inside], -np.inf
    )
    first, last = np.unravel_index(scores.argmax(), scores.shape)
    offsets = windows["offset_mapping"][row]
    return scores.max(), context[offsets[inside[first]][0] : offsets[inside[last]][1]]


def exporter(folder):
    import openvino

    return lambda name: openvino.save_model(_converted(folder), f"{folder}/{name}.xml")


def tokenizer(folder, examples):
    own = _tokenizer(folder)
    return lambda _: len(_windows(own, examples))


def decoder(folder, examples):
    rng, windows = np.random.default_rng(0), _windows(_tokenizer(folder), examples)
    logits = [
        rng.normal(size=(2, len(ids))).astype("float32") for ids in windows["input_ids"]
    ]
    return lambda _: len(_decoded(examples, windows, enumerate(logits), 0))


def scorer(_, examples):
    from transformers.data.metrics.squad_metrics import squad_evaluate

    texts = {example.id: example.context[:20] for example in examples}
    golds = [
        SimpleNamespace(qas_id=e.id, answers=[{"text": a.text} for a in e.answers])
        for e in examples
    ]
    return lambda _: squad_evaluate(golds, texts)["f1"]


def trainer(folder):
    import torch

    from albert_qa.training.batches import pack_labelled

    model = _model(folder).train()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)

    def step(batch):
        inputs, targets = pack_labelled(batch)
        positions = (shares.argmax(1) for shares in targets.values())
        inputs["start_positions"], inputs["end_positions"] = positions
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(
                **{k: torch.from_numpy(v).long() for k, v in inputs.items()}
            ).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


def main(folder, first, option, last):
    if option == "--context":
        example = SimpleNamespace(id=0, question=first, context=last)
        print(predictor(folder)([example])[0])
        return
    examples = [
        SimpleNamespace(**question, context=paragraph["context"])
        for article in json.loads(Path(first).read_text())["data"]
        for paragraph in article["paragraphs"]
        for question in paragraph["qas"]
    ]
    Path(last).write_text(json.dumps(predictor(folder)(examples)))


if __name__ == "__main__":
    main(*sys.argv[1:])
