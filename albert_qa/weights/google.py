"""Google's TF1 checkpoints, which bert4keras also loads."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from albert_qa.config import EncoderConfig
from albert_qa.errors import InputError
from albert_qa.files import write_json
from albert_qa.hardware import import_tensorflow
from albert_qa.weights import names, t5
from albert_qa.weights.checkpoint import Checkpoint, parse_encoder_config

log = logging.getLogger(__name__)

_PRETRAINING = ("global_step", "cls/predictions/", "cls/seq_relationship/")
_OPTIMIZER_SLOTS = ("/adam_m", "/adam_v", "_slot_v", "_slot_vc", "_slot_vr")
_SQUAD2_HEAD = ("start_logits/", "end_logits/", "answer_class/")


def parse_config(values: Mapping[str, Any]) -> EncoderConfig:
    """Reads one of Google's config files, where "gelu" means the tanh form."""
    activation = values.get("hidden_act", "gelu")
    width = values.get("embedding_size") or values.get("hidden_size")
    return parse_encoder_config(
        {
            "architecture": "albert" if "embedding_size" in values else "bert",
            **values,
            "hidden_act": "gelu_tanh"
            if activation in ("gelu", "gelu_new")
            else activation,
            "embedding_size": width,
            "embedding_mapping": width != values.get("hidden_size"),
        }
    )


def read_tensors(prefix: Path, wanted: Callable[[str], bool]) -> dict[str, Any]:
    tf = import_tensorflow()
    try:
        file = tf.train.load_checkpoint(str(prefix))
        stored = file.get_variable_to_shape_map()
        return {name: file.get_tensor(name) for name in stored if wanted(name)}
    except (tf.errors.OpError, RuntimeError, IndexError, ValueError) as error:
        raise InputError(
            f"the checkpoint {prefix.name} is missing a file, cut short or damaged"
        ) from error


def read(prefix: Path, values: Mapping[str, Any]) -> Checkpoint:
    stored = read_tensors(
        prefix,
        lambda name: (
            not (name.startswith(_PRETRAINING) or name.endswith(_OPTIMIZER_SLOTS))
        ),
    )
    if "_CHECKPOINTABLE_OBJECT_GRAPH" in stored:
        raise InputError(
            "this is a Keras object checkpoint; in bert4keras, save it again "
            "with model.save_weights('model.h5')"
        )
    if t5.is_config(values):
        return t5.from_format(stored, values, "google")
    config = parse_config(values)
    theirs = {
        name: a for name, a in stored.items() if not name.startswith(_SQUAD2_HEAD)
    }
    if len(theirs) < len(stored):
        log.warning(
            "%s: Google's SQuAD 2.0 head has no counterpart here, "
            "so only the encoder was loaded",
            prefix,
        )
    arrays = names.from_format(theirs, config, "google")
    return Checkpoint(config, arrays, names.head_in(arrays))


def write(checkpoint: Checkpoint, folder: Path) -> None:
    """Writes a config and model.ckpt for `build_transformer_model`."""
    tf = import_tensorflow()
    config = checkpoint.linear_encoder("bert4keras")
    if config.architecture == "roberta":
        raise InputError("bert4keras has neither RoBERTa's positions nor its tokenizer")
    if config.architecture == "albert" and config.num_blocks > 1:
        raise InputError("bert4keras's ALBERT has one shared block; this has several")
    if config.embedding_mapping and config.embedding_size == config.hidden_size:
        raise InputError("bert4keras has no mapping layer between equal widths")
    tensors = names.to_format(checkpoint.arrays, config, "google")
    tf.raw_ops.SaveV2(
        prefix=str(folder / "model.ckpt"),
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=list(tensors.values()),
    )
    # bert4keras knows "gelu_tanh", so its users need no set_gelu("tanh").
    write_json(folder / f"{config.architecture}_config.json", asdict(config))
    checkpoint.require_tokenizer().save(folder)
