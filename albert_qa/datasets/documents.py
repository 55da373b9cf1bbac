"""The texts that `ask` reads."""

from collections.abc import Iterable
from pathlib import Path

from albert_qa.errors import InputError
from albert_qa.files import read_text

_TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown")


def read_documents(paths: Iterable[Path]) -> dict[str, str]:
    """Each file's text by its path. A folder gives its text and Markdown files."""
    files = [
        f for path in paths for f in (_files_in(path) if path.is_dir() else [path])
    ]
    return {str(file): _read_document(file) for file in files}


def _files_in(folder: Path) -> list[Path]:
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in _TEXT_SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    if not files:
        raise InputError(f"{folder}: holds no {', '.join(_TEXT_SUFFIXES)} file")
    return files


def _read_document(path: Path) -> str:
    text = read_text(path)
    if text.startswith("%PDF-") or "\0" in text:
        raise InputError(f"{path}: not a text file")
    return text
