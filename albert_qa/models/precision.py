"""Keras's name for a precision."""

import keras

from albert_qa.hardware import resolve_dtype


def policy_for(dtype: str) -> str:
    """The Keras policy for `auto`, `float32` or `bfloat16`. Weights stay float32."""
    if dtype == "auto" and keras.backend.backend() != "tensorflow":
        return "float32"
    return "mixed_bfloat16" if resolve_dtype(dtype) == "bfloat16" else "float32"
