"""The settings of "Ensemble ALBERT on SQuAD 2.0"."""

from typing import Any

from albert_qa.errors import InputError
from albert_qa.training.recipe import PLAIN

_SHARED: dict[str, Any] = PLAIN | {
    "stride": 128,
    "warmup": 0.0,
    "schedule": "constant",
    "weight_decay": 0.0,
    "clip_norm": 5.0,
    "average_decay": 0.999,
}
_COLUMNS = ("max_length", "batch_size", "learning_rate", "epochs")
_SIZES = {
    "base": (384, 7, 3e-5, 3),
    "xlarge": (280, 1, 1e-5, 2),
    "xxlarge": (280, 1, 8e-6, 1),
}
_BASELINE = (384, 64, 0.5, 30)
PRESETS = tuple(f"paper-{size}" for size in _SIZES)


def preset_settings(name: str, head: str | None) -> dict[str, Any]:
    """Keywords for `train`."""
    if name not in PRESETS:
        raise InputError(f"--preset must be one of {', '.join(PRESETS)}, got {name!r}")
    size = name.removeprefix("paper-")
    row = _BASELINE if head == "bidaf" else _SIZES[size]
    settings: dict[str, Any] = _SHARED | dict(zip(_COLUMNS, row, strict=True))
    settings["head_learning_rate"] = settings["learning_rate"]
    if head == "bidaf":
        return settings | {"optimizer": "adadelta"}
    if size == "base" and head not in (None, "linear"):
        settings["batch_size"] = 5
    return settings | {"model": f"albert/albert-{size}-v2"}
