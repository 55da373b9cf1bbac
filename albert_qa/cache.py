"""Results that are slow to make and safe to delete: graphs and logits."""

import hashlib
import json
import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

MAX_BYTES = 4 * 2**30  # of each kind


def entry(kind: str, *settings: object) -> Path:
    """The folder for a result that follows from the settings and from our code."""
    fingerprint = hashlib.sha256(json.dumps([_code_digest(), settings]).encode())
    root = Path(os.environ.get("ALBERT_QA_CACHE") or "~/.cache/albert_qa").expanduser()
    path = root / kind / fingerprint.hexdigest()
    with suppress(OSError):
        os.utime(path)
    return path


def make_room(path: Path) -> None:
    """Deletes the entry, and those of its kind that have long been unused."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):  # another process may be deleting them too
        entries = path.parent.glob("[0-9a-f]" * len(path.name))
        size = 0
        for other in sorted(entries, key=lambda p: -p.stat().st_mtime):
            size += sum(file.stat().st_size for file in other.iterdir())
            if size > MAX_BYTES:
                shutil.rmtree(other)


@cache
def _code_digest() -> str:
    digest = hashlib.sha256()
    for part in ("text", "layers", "models", "engines"):
        for file in sorted((Path(__file__).parent / part).glob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()
