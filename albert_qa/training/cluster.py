"""Several machines. The chief alone keeps files, and the others get copies."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tensorflow as tf

from albert_qa.errors import InputError, TrainingError
from albert_qa.training.state import RECORD_FILE


def default_strategy() -> tf.distribute.Strategy:
    """Over the workers that TF_CONFIG names, or else over this machine's GPUs."""
    if os.environ.get("TF_CONFIG"):
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except (ValueError, KeyError, AttributeError) as error:
            raise InputError(
                f"TF_CONFIG does not describe a cluster: {error}"
            ) from error
    devices = tf.config.list_logical_devices("GPU")
    devices = devices or tf.config.list_logical_devices("CPU")
    if len(devices) == 1:
        return tf.distribute.get_strategy()
    return tf.distribute.MirroredStrategy([device.name for device in devices])


class Cluster:
    """Every worker must make the same calls in the same order."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self._strategy = strategy
        self._alone = not isinstance(
            strategy, tf.distribute.MultiWorkerMirroredStrategy
        )
        self.is_chief = self._alone or strategy.extended.should_checkpoint

    @contextmanager
    def folder(self, out: Path) -> Iterator[Path]:
        """`out` for the chief, and for the others a temporary copy of its run."""
        if self._alone:
            yield out
            return
        try:
            with TemporaryDirectory() as scratch:
                self.copy_run(path := out if self.is_chief else Path(scratch))
                yield path
        except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
            raise TrainingError(
                "a worker was lost; start all of them again to resume"
            ) from error

    def copy_run(self, path: Path) -> None:
        if self._alone:
            return
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            if self.is_chief and (path / RECORD_FILE).exists():
                for file in filter(Path.is_file, path.glob("[!.]*")):
                    archive.write(file, file.name)
        received = self._from_chief(packed.getvalue())
        if not self.is_chief:
            zipfile.ZipFile(io.BytesIO(received)).extractall(path)

    def require_same(self, settings: dict[str, Any]) -> None:
        if not self._alone:
            chiefs = json.loads(self._from_chief(json.dumps(settings).encode()))
            if changed := [key for key in settings if settings[key] != chiefs.get(key)]:
                raise InputError(
                    f"this worker differs from the chief in {', '.join(changed)}"
                )

    def _from_chief(self, data: bytes) -> bytes:
        size = int(self._first_replicas(np.array(len(data), np.int64)))
        words = np.frombuffer(data[:size].ljust(size + -size % 8), np.int64)
        return bytes(self._first_replicas(words).tobytes()[:size])

    def _first_replicas(self, array: Any) -> Any:
        def own(context: Any) -> Any:
            return tf.constant(array * (context.replica_id_in_sync_group == 0))

        parts = self._strategy.experimental_distribute_values_from_function(own)
        return self._strategy.reduce("SUM", parts, None).numpy()
