"""The default recipe: what makes fine-tuning an encoder quick."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from albert_qa.config import Backbone, EncoderConfig, TrainingConfig

PLAIN = {"excerpts": 0.0, "unrelated": 0.0}

_UNRELATED = 0.03
_MOST_EXCERPTS = 0.85
_FEWEST_WHOLE = 2000  # questions; it takes some to learn to read whole windows


def with_recipe(
    config: TrainingConfig,
    encoder: Backbone,
    questions: int,
    recorded: Mapping[str, Any],
) -> TrainingConfig:
    """Fills in what was not given. A run that began keeps what it `recorded`."""
    usual = PLAIN
    if isinstance(encoder, EncoderConfig) and questions > _FEWEST_WHOLE:
        spare = 1 - _FEWEST_WHOLE / (questions * config.epochs)
        usual = {"excerpts": min(spare, _MOST_EXCERPTS), "unrelated": _UNRELATED}
    unset = (name for name in usual if getattr(config, name) is None)
    return replace(config, **{name: recorded.get(name, usual[name]) for name in unset})
