"""The reader's loss."""

from keras import ops

from albert_qa.layers.tensors import Tensor


def span_loss(targets: dict[str, Tensor], logits: dict[str, Tensor]) -> Tensor:
    """For each window, the mean of the start and end cross-entropies."""
    start, end = (
        -ops.sum(targets[key] * ops.log_softmax(logits[key]), axis=-1)
        for key in ("start_logits", "end_logits")
    )
    return (start + end) / 2
