"""What this machine has, found without TensorFlow where that is possible."""

import logging
import os
import sys
from pathlib import Path
from typing import Any

from albert_qa.errors import InputError

_GPU_DEVICES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA, AMD, and in WSL


def import_tensorflow() -> Any:
    """Without its start-up noise, which it prints before it reads its log level."""
    if "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        sys.stderr.flush()
        stderr = os.dup(2)
        try:
            with open(os.devnull, "wb") as null:
                os.dup2(null.fileno(), 2)
            import tensorflow as tf

            tf.get_logger().setLevel(logging.ERROR)
            tf.config.list_physical_devices()
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
    return sys.modules["tensorflow"]


def gpus() -> list[Any]:
    """Those that TensorFlow can use."""
    if not any(Path(device).exists() for device in _GPU_DEVICES):
        return []
    return list(import_tensorflow().config.get_visible_devices("GPU"))


def resolve_dtype(dtype: str) -> str:
    """Turns `auto` into `float32` or `bfloat16`. Float16 arithmetic is never used."""
    if dtype not in ("auto", "float32", "bfloat16"):
        raise InputError(f"--dtype must be auto, float32 or bfloat16, got {dtype!r}")
    if dtype != "auto":
        return dtype
    if found := gpus():
        details = map(import_tensorflow().config.experimental.get_device_details, found)
        fast = all(d.get("compute_capability", (0, 0)) >= (8, 0) for d in details)
    else:
        fast = _cpu_has_bfloat16()
    return "bfloat16" if fast else "float32"


def _cpu_has_bfloat16() -> bool:
    # Only oneDNN uses these instructions, and without them bfloat16 is far slower.
    if os.environ.get("TF_ENABLE_ONEDNN_OPTS", "1").lower() in ("0", "false"):
        return False
    return cpu_has("avx512_bf16", ("BF16", "FP16"))


def cpu_has(flag: str, caps: tuple[str, ...]) -> bool:
    """Unless oneDNN is held to an instruction set older than those in `caps`."""
    cap = os.environ.get("ONEDNN_MAX_CPU_ISA", "DEFAULT").upper()
    if not any(isa in cap for isa in ("DEFAULT", "ALL", "AMX", "AVX10", *caps)):
        return False
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.exists() and flag in cpuinfo.read_text()
