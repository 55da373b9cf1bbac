"""From a checkpoint or a config to a plain Keras model."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import keras

from albert_qa.config import EncoderConfig
from albert_qa.errors import InputError, list_some, located
from albert_qa.files import PathLike
from albert_qa.layers.tensors import Tensor
from albert_qa.models.encoder import Encoder
from albert_qa.models.heads import HEADS
from albert_qa.models.precision import policy_for
from albert_qa.models.variables import assign_arrays, named_variables
from albert_qa.records import MODEL_INPUTS
from albert_qa.weights.checkpoint import Checkpoint
from albert_qa.weights.names import WORD_EMBEDDINGS
from albert_qa.weights.sources import load_checkpoint, load_config

_BERT4KERAS_KEYWORDS = {
    "dropout_rate": "hidden_dropout_prob",
    "attention_dropout_rate": "attention_probs_dropout_prob",
    "max_position": "max_position_embeddings",
    "segment_vocab_size": "type_vocab_size",
}


def build_model(
    checkpoint_path: PathLike | None = None,
    *,
    config_path: PathLike | None = None,
    model: str = "albert",
    head: str | None = "auto",
    keep_tokens: Sequence[int] | None = None,
    with_pool: bool = False,
    dtype: str = "float32",
    name: str | None = None,
    **overrides: Any,
) -> keras.Model:
    """Builds a model on int32 `input_ids`, `token_type_ids` and `attention_mask`.

    Args:
        checkpoint_path: Any MODEL. Without it the weights are random.
        config_path: The config, when it does not lie beside the weights.
        model: The architecture.
        head: With a head the model returns `start_logits` and `end_logits`, and with
            None the hidden states. "auto" is the checkpoint's head, if it has one.
        keep_tokens: The old ids of the tokens to keep, in their new order.
        with_pool: Return the pooled first token instead of the hidden states.
        dtype: "float32", "bfloat16" or "auto".
        name: The Keras model's name.
        overrides: Replacements for entries of the config.
    """
    if model.lower() != "albert":
        raise InputError(f"the architecture {model!r} is not supported; only albert is")
    overrides = {_BERT4KERAS_KEYWORDS.get(k, k): v for k, v in overrides.items()}
    if unknown := overrides.keys() - {field.name for field in fields(EncoderConfig)}:
        raise InputError(f"build_model has no keyword {list_some(sorted(unknown))}")
    if checkpoint_path is not None:
        checkpoint = load_checkpoint(checkpoint_path, config_path, overrides)
    elif config_path is not None:
        checkpoint = Checkpoint(load_config(config_path, overrides), arrays={})
    else:
        raise InputError("build_model needs checkpoint_path or config_path")
    if keep_tokens is not None:
        checkpoint = _keeping(checkpoint, list(keep_tokens))
    if head == "auto":
        head = None if with_pool else checkpoint.head
    if head and with_pool:
        raise InputError("choose either a head or with_pool")
    with located(checkpoint_path or config_path):
        return assemble(checkpoint, head, dtype, with_pool=with_pool, name=name)


def assemble(
    checkpoint: Checkpoint,
    head: str | None,
    dtype: str,
    *,
    with_pool: bool = False,
    name: str | None = None,
) -> keras.Model:
    """The checkpoint's encoder under `head`, which is new unless it has that head."""
    if head is not None and head not in HEADS:
        raise InputError(f"--head must be one of {', '.join(HEADS)}, got {head!r}")
    policy = policy_for(dtype)
    inputs = {
        key: keras.Input((None,), dtype="int32", name=key) for key in MODEL_INPUTS
    }
    input_ids, token_type_ids, attention_mask = inputs.values()
    outputs: Tensor = Encoder(checkpoint.encoder, dtype=policy, name="encoder")(
        input_ids, token_type_ids, attention_mask
    )
    unloaded = {"pooler/", "head/"}
    if with_pool:
        width = checkpoint.encoder.hidden_size
        pooler = keras.layers.Dense(width, "tanh", dtype=policy, name="pooler")
        outputs = pooler(outputs[:, 0])
        unloaded.remove("pooler/")
    if head is not None:
        top = HEADS[head](dtype=policy, name="head")
        outputs = top(outputs, token_type_ids, attention_mask)
        if head == checkpoint.head:
            unloaded.remove("head/")
        else:
            top.mark_untrained()
    built = keras.Model(inputs, outputs, name=name or "albert")
    if checkpoint.arrays:
        skip = tuple(unloaded)
        assign_arrays(
            {n: v for n, v in named_variables(built).items() if not n.startswith(skip)},
            {n: a for n, a in checkpoint.arrays.items() if not n.startswith(skip)},
        )
    return built


def _keeping(checkpoint: Checkpoint, tokens: list[int]) -> Checkpoint:
    size = checkpoint.encoder.vocab_size
    if outside := [str(token) for token in tokens if not 0 <= token < size]:
        raise InputError(f"keep_tokens must lie below {size}, got {list_some(outside)}")
    arrays = dict(checkpoint.arrays)
    if arrays:
        arrays[WORD_EMBEDDINGS] = arrays[WORD_EMBEDDINGS][tokens]
    encoder = replace(checkpoint.encoder, vocab_size=len(tokens))
    return replace(checkpoint, encoder=encoder, arrays=arrays)
