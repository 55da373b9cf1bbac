"""From a checkpoint or a config to a plain Keras model."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import keras

from albert_qa.config import EncoderConfig, WordsConfig, require_architecture
from albert_qa.errors import InputError, list_some, located
from albert_qa.files import PathLike
from albert_qa.models.encoder import Encoder
from albert_qa.models.heads import HEADS
from albert_qa.models.precision import policy_for
from albert_qa.models.start import SPELLING, WORD_VECTORS, with_head, without_head
from albert_qa.models.variables import assign_arrays, named_variables
from albert_qa.models.words import WordVectors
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
    model: str | None = None,
    head: str | None = "auto",
    keep_tokens: Sequence[int] | None = None,
    with_pool: bool = False,
    causal: bool = True,
    character_vectors: PathLike | None = None,
    dtype: str = "float32",
    name: str | None = None,
    **overrides: Any,
) -> keras.Model:
    """Builds a model on int32 `input_ids`, `token_type_ids` and `attention_mask`.

    Args:
        checkpoint_path: Any MODEL. Without it the weights are random.
        config_path: The config, when it does not lie beside the weights.
        model: "albert", "bert" or "roberta". By default the config tells.
        head: With a head the model returns `start_logits` and `end_logits`, and with
            None the hidden states. "auto" is the checkpoint's head, if it has one.
        keep_tokens: The old ids of the tokens to keep, in their new order.
        with_pool: Return the pooled first token instead of the hidden states.
        causal: Whether a new `gru_self_attention` head looks only backwards.
        character_vectors: A file in GloVe's format, for a new head's characters.
        dtype: "float32", "bfloat16" or "auto".
        name: The Keras model's name.
        overrides: Replacements for entries of the config.
    """
    overrides = {_BERT4KERAS_KEYWORDS.get(k, k): v for k, v in overrides.items()}
    if unknown := overrides.keys() - {field.name for field in fields(EncoderConfig)}:
        raise InputError(f"build_model has no keyword {list_some(sorted(unknown))}")
    if model is not None:
        require_architecture(model.lower())
    if checkpoint_path is not None:
        checkpoint = load_checkpoint(checkpoint_path, config_path, overrides)
    elif config_path is not None:
        checkpoint = load_config(config_path, overrides)
    else:
        raise InputError("build_model needs checkpoint_path or config_path")
    with located(checkpoint_path or config_path):
        found = checkpoint.encoder.architecture
        # In bert4keras, "roberta" is another name for BERT.
        if model and (model.lower() == "albert") != (found == "albert"):
            raise InputError(f"model={model!r}, but the config describes {found}")
        if head is None or (head == "auto" and with_pool):
            checkpoint = without_head(checkpoint)
        elif head != "auto":
            checkpoint = with_head(
                checkpoint, head, causal=causal, character_vectors=character_vectors
            )
        if checkpoint.head and with_pool:
            raise InputError("choose either a head or with_pool")
        if keep_tokens is not None:
            checkpoint = _keeping(checkpoint, list(keep_tokens))
        return assemble(checkpoint, dtype, with_pool=with_pool, name=name)


def assemble(
    checkpoint: Checkpoint,
    dtype: str,
    *,
    with_pool: bool = False,
    name: str | None = None,
) -> keras.Model:
    """The model that a checkpoint describes, with its weights."""
    config, head, policy = checkpoint.encoder, checkpoint.head, policy_for(dtype)
    inputs = {
        key: keras.Input((None,), dtype="int32", name=key) for key in MODEL_INPUTS
    }
    if isinstance(config, WordsConfig):
        outputs = WordVectors(config, dtype="float32", name="encoder")(
            inputs["input_ids"]
        )
    else:
        outputs = Encoder(config, dtype=policy, name="encoder")(*inputs.values())
    if with_pool:
        pooler = keras.layers.Dense(
            outputs.shape[-1], "tanh", dtype=policy, name="pooler"
        )
        outputs = pooler(outputs[:, 0])
    if head:
        top = HEADS[head.kind](head, config.vocab_size, name="head")
        outputs = top(outputs, *inputs.values())
    model = keras.Model(inputs, outputs, name=name or config.architecture)

    arrays = {
        key: array
        for key, array in checkpoint.arrays.items()
        if with_pool or not key.startswith("pooler/")
    }
    variables = {
        key: variable
        for key, variable in named_variables(model).items()
        if key in arrays or not key.startswith(checkpoint.untrained)
    }
    assign_arrays(variables, arrays)
    if head and checkpoint.untrained:
        top.mark_untrained()
    return model


def _keeping(checkpoint: Checkpoint, tokens: list[int]) -> Checkpoint:
    size = checkpoint.encoder.vocab_size
    if outside := [str(token) for token in tokens if not 0 <= token < size]:
        raise InputError(f"keep_tokens must lie below {size}, got {list_some(outside)}")
    arrays = {
        key: array[tokens]
        if key in (WORD_EMBEDDINGS, WORD_VECTORS, SPELLING)
        else array
        for key, array in checkpoint.arrays.items()
    }
    encoder = replace(checkpoint.encoder, vocab_size=len(tokens))
    return replace(checkpoint, encoder=encoder, arrays=arrays)
