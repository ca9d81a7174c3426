"""Files that users keep between releases. Each carries a format version."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyforensics.errors import ModelError


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pyforensics")


@contextmanager
def replacing(path: Path, partial_name: str | None = None) -> Iterator[Path]:
    """Yields a hidden file to write, which then takes the place of `path`, so that a stopped run leaves no half of it
    there. Unless it is named, that file is this writer's own."""
    partial = path.with_name(partial_name or f".{os.urandom(8).hex()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_version(content: Any, path: Path, what: str, newest: int) -> dict[str, Any]:
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise ModelError(f"{path}: not a {what}")
    if version > newest:
        raise ModelError(f"{path}: this {what} has format {version}, which needs a newer pyforensics")
    return content


def read_versioned(path: Path, what: str, newest: int) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(f"{path}: cannot read this {what} ({getattr(error, 'strerror', error)})") from error
    return check_version(content, path, what, newest)
