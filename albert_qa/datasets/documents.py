"""The texts that `ask` reads."""

import logging
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

from albert_qa.errors import InputError, import_extra, located
from albert_qa.files import decode, read_bytes

TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".pdf")


def read_documents(paths: Iterable[Path]) -> dict[str, str]:
    """Each file's text by its path. A folder gives its text, Markdown and PDF."""
    files = [f for path in paths for f in (files_in(path) if path.is_dir() else [path])]
    return {str(file): _read_document(file) for file in files}


def files_in(folder: Path) -> list[Path]:
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in TEXT_SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    if not files:
        raise InputError(f"{folder}: holds no {', '.join(TEXT_SUFFIXES)} file")
    return files


def _read_document(path: Path) -> str:
    data = read_bytes(path)
    with located(path):
        if data.startswith(b"%PDF-"):
            return _pdf_text(data)
        if data.startswith(b"PK\x03\x04") or _is_binary(text := decode(data, path)):
            raise InputError("not a text, Markdown or PDF file")
        return text


def _is_binary(text: str) -> bool:
    return text.count("\0") > len(text) / 20  # exports leave a few in real text


def _pdf_text(data: bytes) -> str:
    """The pages' text, with an empty line between them."""
    pypdf = import_extra("pypdf", "pdf")
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it narrates each repair
    try:
        pages = [page.extract_text() for page in pypdf.PdfReader(BytesIO(data)).pages]
    except Exception as error:  # pypdf raises whatever its parsers do
        raise InputError(f"the PDF is damaged or needs a password ({error})") from error
    if not any(page.strip() for page in pages):
        raise InputError("the PDF has no text; a scan needs OCR first")
    return "\n\n".join(pages)
