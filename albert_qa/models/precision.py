"""Chooses between float32 and bfloat16. Float16 arithmetic is never used."""

import os
from pathlib import Path

import keras

from albert_qa.errors import InputError

_POLICIES = {"float32": "float32", "bfloat16": "mixed_bfloat16"}


def policy_for(dtype: str) -> str:
    """The Keras policy for `auto`, `float32` or `bfloat16`. Weights stay float32."""
    if dtype == "auto":
        dtype = "bfloat16" if _hardware_has_bfloat16() else "float32"
    if dtype not in _POLICIES:
        raise InputError(f"--dtype must be auto, float32 or bfloat16, got {dtype!r}")
    return _POLICIES[dtype]


def _hardware_has_bfloat16() -> bool:
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    if gpus := tf.config.get_visible_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        return all(d.get("compute_capability", (0, 0)) >= (8, 0) for d in details)
    return _cpu_has_bfloat16()


def _cpu_has_bfloat16() -> bool:
    # Only oneDNN uses these instructions, and without them bfloat16 is far slower.
    if os.environ.get("TF_ENABLE_ONEDNN_OPTS", "1").lower() in ("0", "false"):
        return False
    cap = os.environ.get("ONEDNN_MAX_CPU_ISA", "DEFAULT").upper()
    if not any(
        isa in cap for isa in ("DEFAULT", "ALL", "BF16", "FP16", "AMX", "AVX10")
    ):
        return False
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()
