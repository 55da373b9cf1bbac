"""Transformers on PyTorch: bfloat16, fused attention, batches sorted by length."""

import numpy as np

from albert_qa.engines.compiled import import_openvino
from albert_qa.training.batches import pack_labelled

INPUTS = ("input_ids", "token_type_ids", "attention_mask")


def _model(folder, **options):
    from transformers import AutoModelForQuestionAnswering

    return AutoModelForQuestionAnswering.from_pretrained(folder, **options)


def predictor(folder):
    import torch

    model = _model(folder, dtype=torch.bfloat16).eval()

    @torch.inference_mode()
    def run(batch):
        out = model(**{key: torch.from_numpy(ids) for key, ids in batch.items()})
        return out.start_logits.float().numpy(), out.end_logits.float().numpy()

    return _answering(folder, run)


def openvino_predictor(folder):
    """Transformers' model, converted as its users convert it."""
    import torch

    ov = import_openvino()
    example = {key: torch.ones((2, 9), dtype=torch.long) for key in INPUTS}
    graph = ov.convert_model(_model(folder).eval(), example_input=example)
    model = ov.Core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "bf16"})
    return _answering(folder, lambda batch: model(dict(batch)).to_tuple())


def _answering(folder, run):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)

    def predict(examples):
        windows = tokenizer(
            [example.question for example in examples],
            [example.context for example in examples],
            truncation="only_second",
            max_length=384,
            stride=128,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        )
        order = np.argsort([len(ids) for ids in windows["input_ids"]]).tolist()
        best = [(-np.inf, "")] * len(examples)
        null = [np.inf] * len(examples)
        for first in range(0, len(order), 8):
            rows = order[first : first + 8]
            batch = {key: [windows[key][row] for row in rows] for key in INPUTS}
            starts, ends = run(tokenizer.pad(batch, return_tensors="np"))
            for row, start, end in zip(rows, starts, ends, strict=True):
                index = windows["overflow_to_sample_mapping"][row]
                null[index] = min(null[index], start[0] + end[0])
                span = _best_span(windows, row, start, end, examples[index].context)
                best[index] = max(best[index], span)
        return {
            example.id: text if score >= null_score else ""
            for example, (score, text), null_score in zip(
                examples, best, null, strict=True
            )
        }

    return predict


def _best_span(windows, row, start, end, context):
    inside = np.flatnonzero(windows["token_type_ids"][row])[:-1]
    extra = inside - inside[:, None]
    scores = np.where(
        (extra >= 0) & (extra < 30), start[inside, None] + end[inside], -np.inf
    )
    first, last = np.unravel_index(scores.argmax(), scores.shape)
    offsets = windows["offset_mapping"][row]
    return scores.max(), context[offsets[inside[first]][0] : offsets[inside[last]][1]]


def trainer(folder):
    import torch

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
