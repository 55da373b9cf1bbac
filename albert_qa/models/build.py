"""From a checkpoint or a config to a plain Keras model."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import keras

from albert_qa.config import EncoderConfig, T5Config, WordsConfig, require_architecture
from albert_qa.errors import InputError, list_some, located
from albert_qa.files import PathLike
from albert_qa.models.encoder import Encoder
from albert_qa.models.heads import HEADS
from albert_qa.models.precision import policy_for
from albert_qa.models.start import with_head, without_head
from albert_qa.models.t5 import T5
from albert_qa.models.variables import assign_arrays, named_variables
from albert_qa.models.words import WordVectors
from albert_qa.records import MODEL_INPUTS
from albert_qa.weights.checkpoint import Checkpoint
from albert_qa.weights.sources import load_checkpoint, load_config

_T5_NAMES = ("t5", "t5.1.0", "t5.1.1", "mt5", "mt5.1.1")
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
    return_keras_model: bool = False,
    **overrides: Any,
) -> Any:
    """Builds a model on int32 `input_ids`, `token_type_ids` and `attention_mask`.

    For T5 the result has three Keras models: `.encoder`, `.decoder` and `.model`.

    Args:
        checkpoint_path: Any MODEL. Without it the weights are random.
        config_path: The config, when it does not lie beside the weights.
        model: "albert", "bert", "roberta", "t5", "t5.1.1" or "mt5.1.1". By default the
            config tells.
        head: With a head the model returns `start_logits` and `end_logits`, and with
            None the hidden states. "auto" is the checkpoint's head, if it has one.
        keep_tokens: The old ids of the tokens to keep, in their new order.
        with_pool: Return the pooled first token instead of the hidden states.
        causal: Whether a new `gru_self_attention` head looks only backwards.
        character_vectors: A file in GloVe's format, for a new head's characters.
        dtype: "float32", "bfloat16" or "auto".
        name: The Keras model's name.
        return_keras_model: For T5, return `.model` alone.
        overrides: Replacements for entries of the config.
    """
    overrides = {_BERT4KERAS_KEYWORDS.get(k, k): v for k, v in overrides.items()}
    wanted = model and model.lower()
    known = {field.name for kind in (EncoderConfig, T5Config) for field in fields(kind)}
    if unknown := overrides.keys() - known:
        raise InputError(f"build_model has no keyword {list_some(sorted(unknown))}")
    if wanted in _T5_NAMES:
        wanted = overrides["architecture"] = "t5"
    elif wanted:
        require_architecture(wanted)
    if checkpoint_path is not None:
        checkpoint = load_checkpoint(checkpoint_path, config_path, overrides)
    elif config_path is not None:
        checkpoint = load_config(config_path, overrides)
    else:
        raise InputError("build_model needs checkpoint_path or config_path")
    with located(checkpoint_path or config_path):
        found = checkpoint.encoder.architecture
        # In bert4keras, "roberta" is another name for BERT.
        if wanted and wanted != found and {wanted, found} != {"bert", "roberta"}:
            raise InputError(f"model={model!r}, but the config describes {found}")
        if head is None or (head == "auto" and with_pool):
            checkpoint = without_head(checkpoint)
        elif head != "auto":
            checkpoint = with_head(
                checkpoint, head, causal=causal, character_vectors=character_vectors
            )
        if with_pool and found == "t5":
            raise InputError("T5 has no pooler")
        if checkpoint.head and with_pool:
            raise InputError("choose either a head or with_pool")
        if keep_tokens is not None:
            checkpoint = checkpoint.keeping(list(keep_tokens))
        built = assemble(checkpoint, dtype, with_pool=with_pool, name=name)
    return built.model if return_keras_model and isinstance(built, T5) else built


def assemble(
    checkpoint: Checkpoint,
    dtype: str,
    *,
    with_pool: bool = False,
    name: str | None = None,
) -> Any:
    """The model that a checkpoint describes, with its weights."""
    config, head, policy = checkpoint.encoder, checkpoint.head, policy_for(dtype)
    if isinstance(config, T5Config):
        return T5(checkpoint, dtype, name)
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
        hidden, *kept = keras.tree.flatten(outputs)
        outputs = top(hidden, *inputs.values(), *kept)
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
