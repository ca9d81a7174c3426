"""`results.jsonl`: a row counts once its line is whole, and a file's row is written after its pictures."""

from __future__ import annotations

import fcntl
import hashlib
import itertools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from pyforensics.batch.rows import Row
from pyforensics.errors import PyforensicsError
from pyforensics.result import SCHEMA_VERSION

NAME = "results.jsonl"


class Journal:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._claimed: set[bytes] = set()
        self.earlier_rows = self.failures = 0

    def claim(self, file: str) -> bool:
        """Whether this file still needs a row. True only once for each."""
        key = hashlib.blake2b(os.fsencode(os.path.abspath(file)), digest_size=15).digest()
        is_new = key not in self._claimed
        self._claimed.add(key)
        return is_new

    def append(self, row: Row) -> None:
        self._file.write(json.dumps(row).encode() + b"\n")
        self._file.flush()
        self.failures += "error" in row

    def recover(self, settings: dict[str, Any]) -> None:
        """Takes in the rows of an earlier run, and drops a last line that it did not finish."""
        self._file.seek(0)
        whole = 0
        for number, line in enumerate(self._file, 1):
            if not line.endswith(b"\n"):
                break
            try:
                row = json.loads(line)
                version, path, made = row["schema_version"], row["path"], row.get("provenance", settings)
            except (ValueError, KeyError, TypeError) as error:
                raise PyforensicsError(f"{self._file.name}: line {number} is not a result") from error
            if version > SCHEMA_VERSION:
                raise PyforensicsError(f"{self._file.name} was written by a newer pyforensics")
            # A new release may go on with an old journal, as long as its results mean the same.
            if changed := [key for key in settings if key != "pyforensics" and made.get(key) != settings[key]]:
                raise PyforensicsError(
                    f"{self._file.name} was made with other {' and '.join(changed)}: use a new folder"
                )
            self.claim(path)
            self.earlier_rows += 1
            self.failures += "error" in row
            whole += len(line)
        self._file.truncate(whole)
        self._file.seek(whole)


@contextmanager
def open_journal(folder: Path, resume: bool, settings: dict[str, Any]) -> Iterator[Journal]:
    """Without `resume`, an earlier journal is kept under a numbered name."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / NAME
    with (folder / ".lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise PyforensicsError(f"another run is writing to {folder}") from error
        if not resume and path.exists() and path.stat().st_size:
            path.rename(next(old for n in itertools.count(1) if not (old := folder / f"results.{n}.jsonl").exists()))
        with path.open("a+b") as file:
            journal = Journal(file)
            journal.recover(settings)
            yield journal


def read_rows(folder: Path) -> Iterator[Row]:
    with (folder / NAME).open("rb") as file:
        yield from map(json.loads, file)
