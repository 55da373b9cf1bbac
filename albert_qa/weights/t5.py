"""T5's config and weights, as Google, Hugging Face and bert4keras name them."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from albert_qa.config import T5Config
from albert_qa.errors import InputError
from albert_qa.weights.checkpoint import Checkpoint, config_from
from albert_qa.weights.names import Format, Weight, renamed

LOGITS = "logits/kernel"
_HUGGINGFACE_KEYS = {
    "hidden_size": "d_model",
    "intermediate_size": "d_ff",
    "num_attention_heads": "num_heads",
    "attention_head_size": "d_kv",
    "num_hidden_layers": "num_layers",
    "hidden_dropout_prob": "dropout_rate",
    "layer_norm_eps": "layer_norm_epsilon",
    "position_buckets": "relative_attention_num_buckets",
    "position_reach": "relative_attention_max_distance",
}
_FEED_FORWARD = {  # Hugging Face's name: the activation, and whether it is a gate
    "relu": ("relu", False),
    "gated-gelu": ("gelu_tanh", True),
    "gated-relu": ("relu", True),
    "gelu": ("gelu_erf", False),
}
_ATTENTION = {"query": "q", "key": "k", "value": "v", "output": "o"}
_COPIES = ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight")


def is_config(values: Mapping[str, Any]) -> bool:
    if name := values.get("model_type") or values.get("architecture"):
        return name in ("t5", "mt5")
    # Google's and bert4keras's files name no architecture. T5 has no position table.
    return "hidden_size" in values and not values.keys() & {
        "max_position_embeddings",
        "embedding_size",
    }


def parse_config(values: Mapping[str, Any]) -> T5Config:
    """Whether the output matrix is tied is a guess until the weights are seen."""
    ours = {own: values[hf] for own, hf in _HUGGINGFACE_KEYS.items() if hf in values}
    if "model_type" in values:
        is_mt5 = values["model_type"] == "mt5"
        kind = values.get("feed_forward_proj", "gated-gelu" if is_mt5 else "relu")
        if kind not in _FEED_FORWARD:
            raise InputError(f"feed_forward_proj {kind!r} is not supported")
        activation, gated = _FEED_FORWARD[kind]
        tied = values.get(
            "scale_decoder_outputs", values.get("tie_word_embeddings", True)
        )
        tied = tied and not is_mt5
    else:
        given = values.get("hidden_act", "relu")
        gated = isinstance(given, list)
        activation, tied = given[0] if gated else given, not gated
    ours |= {"gated": gated, "tied": tied, "scale_outputs": tied}
    ours |= {f.name: values[f.name] for f in fields(T5Config) if f.name in values}
    ours["hidden_act"] = "gelu_tanh" if activation == "gelu" else activation
    ours["num_decoder_layers"] = ours.get("num_decoder_layers") or ours.get(
        "num_hidden_layers"
    )
    if "attention_head_size" not in ours and ours.get("num_attention_heads"):
        ours["attention_head_size"] = (
            ours.get("hidden_size", 0) // ours["num_attention_heads"]
        )
    return config_from(T5Config, ours)


def huggingface_config(config: T5Config) -> dict[str, Any]:
    kinds = {own: hf for hf, own in _FEED_FORWARD.items()}
    kind = kinds.get((config.hidden_act, config.gated))
    if not kind or config.cross_position_bias or config.scale_outputs != config.tied:
        raise InputError("Transformers has no T5 like this one; export a savedmodel")
    return {hf: getattr(config, own) for own, hf in _HUGGINGFACE_KEYS.items()} | {
        "model_type": "t5",
        "architectures": ["T5ForConditionalGeneration"],
        "vocab_size": config.vocab_size,
        "num_decoder_layers": config.num_decoder_layers,
        "feed_forward_proj": kind,
        "tie_word_embeddings": config.tied,
        "decoder_start_token_id": 0,
    }


def layers_of(config: T5Config) -> dict[str, list[Weight]]:
    """The weights by bert4keras's layers, and in their order there."""
    width, size = config.hidden_size, config.vocab_size
    shared = Weight("shared/table", "shared/embedding", "shared.weight", (size, width))
    layers = {"Embedding-Token": [shared], **dict(_stack(config, "encoder"))}
    layers |= _stack(config, "decoder")
    if not config.tied:
        logits = Weight(
            LOGITS, "decoder/logits/kernel", "lm_head.weight", (width, size)
        )
        layers["Decoder-Output-LM"] = [logits]
    return layers


def weights_of(config: T5Config) -> list[Weight]:
    return [weight for layer in layers_of(config).values() for weight in layer]


def from_format(
    stored: Mapping[str, Any], values: Mapping[str, Any], format: Format
) -> Checkpoint:
    theirs = {
        _googles_usual(name): array
        for name, array in stored.items()
        if "EncDecAttention.relative" not in name.replace("/", ".")  # never used
    }
    for copy in _COPIES:
        if copy in theirs:
            theirs.setdefault("shared.weight", theirs.pop(copy))
    if np.array_equal(theirs.get("lm_head.weight", 0), theirs.get("shared.weight", 1)):
        del theirs["lm_head.weight"]
    config = parse_config(values)
    if theirs.keys() & {"lm_head.weight", "decoder/logits/kernel"}:
        scaled = config.scale_outputs and format == "huggingface"
        config = replace(config, tied=False, scale_outputs=scaled)
    elif "lm_head.weight" in stored or values.get("tie_word_embeddings"):
        config = replace(config, tied=True)
    return Checkpoint(config, renamed(theirs, weights_of(config), format))


def _googles_usual(name: str) -> str:
    """mT5's checkpoints have another name for the norms."""
    name = name.replace("coder/rms_norm/", "coder/final_layer_norm/")
    return name.replace("/rms_norm/", "/layer_norm/")


def _stack(config: T5Config, stack: str) -> Iterator[tuple[str, list[Weight]]]:
    width, wide, heads = (
        config.hidden_size,
        config.intermediate_size,
        config.num_attention_heads,
    )
    inner, title = heads * config.attention_head_size, stack.capitalize()

    def weight(ours: str, block: int, layer: int, name: str, *shape: int) -> Weight:
        hf = name.removesuffix("/kernel").removesuffix("/scale").replace("/", ".")
        return Weight(
            f"{stack}/{ours}",
            f"{stack}/block_{block:03}/layer_{layer:03}/{name}",
            f"{stack}.block.{block}.layer.{layer}.{hf}.weight",
            shape,
        )

    def attention(ours: str, theirs: str) -> list[tuple[str, str, int, int]]:
        return [
            (
                f"{ours}/{own}",
                f"{theirs}/{short}",
                *((inner, width) if short == "o" else (width, inner)),
            )
            for own, short in _ATTENTION.items()
        ]

    inputs = {"expand": "wi_0", "linear": "wi_1"} if config.gated else {"expand": "wi"}
    feed_forward = [
        (o, f"DenseReluDense/{t}/kernel", width, wide) for o, t in inputs.items()
    ]
    feed_forward.append(("project", "DenseReluDense/wo/kernel", wide, width))
    sublayers = [
        (
            "MultiHeadSelfAttention",
            "attention_norm",
            attention("attention", "SelfAttention"),
        ),
        (
            "MultiHeadCrossAttention",
            "cross_norm",
            attention("cross", "EncDecAttention"),
        ),
        ("FeedForward", "output_norm", feed_forward),
    ]
    depth = config.num_decoder_layers
    if stack == "encoder":
        depth = config.num_hidden_layers
        del sublayers[1]

    bias = "SelfAttention/relative_attention_bias"
    table = weight("positions/table", 0, 0, bias, config.position_buckets, heads)
    yield f"{title}-Embedding-Relative-Position", [table]
    for n in range(depth):
        for m, (name, norm, kernels) in enumerate(sublayers):
            layer = f"{title}-Transformer-{n}-{name}"
            yield (
                layer,
                [weight(f"block_{n}/{o}/kernel", n, m, t, *s) for o, t, *s in kernels],
            )
            yield (
                f"{layer}-Norm",
                [weight(f"block_{n}/{norm}/gamma", n, m, "layer_norm/scale", width)],
            )
    final = f"{stack}/final_layer_norm/scale", f"{stack}.final_layer_norm.weight"
    yield f"{title}-Output-Norm", [Weight(f"{stack}/norm/gamma", *final, (width,))]
