"""Files of JSON lines that survive a kill or a full disk: a line counts only once it is whole."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from pyforensics.errors import PyforensicsError
from pyforensics.stored import replacing

PARTIAL_NAME = ".pyforensics.partial"


def read_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The offset and content of each whole line; nothing if there is no such file."""
    if not path.exists():
        return
    offset = 0
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                break
            try:
                content = json.loads(line)
            except ValueError:
                content = None
            if not isinstance(content, dict):
                raise PyforensicsError(f"{path}: line {number} is not a result; move the file, or use a new folder")
            yield offset, content
            offset += len(line)


def open_to_append(path: Path) -> IO[bytes]:
    """Drops a last line that an earlier run did not finish."""
    file = path.open("a+b")
    file.seek(0)
    file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))
    return file


def append_line(file: IO[bytes], content: dict[str, Any]) -> int:
    """Returns the line's offset."""
    offset = file.seek(0, os.SEEK_END)
    file.write(json.dumps(content).encode() + b"\n")
    file.flush()
    return offset


def write_lines(path: Path, contents: Iterable[dict[str, Any]]) -> None:
    """Replaces the file in one step."""
    with replacing(path, PARTIAL_NAME) as partial, partial.open("wb") as file:
        file.writelines(json.dumps(content).encode() + b"\n" for content in contents)
