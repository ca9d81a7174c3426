"""A run's output folder."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyforensics.batch import journal as journals
from pyforensics.batch.archive import adopt, archive
from pyforensics.batch.inputs import job_for
from pyforensics.batch.journal import Journal, read_rows
from pyforensics.batch.lines import PARTIAL_NAME
from pyforensics.batch.outputs import Outputs, stem_for
from pyforensics.batch.record import Record, Stamp, sha256_of
from pyforensics.batch.resume import EarlierRows, stamp_of
from pyforensics.batch.rows import Box, Job, Row
from pyforensics.errors import PyforensicsError
from pyforensics.stored import replacing

LOCK_NAME = ".pyforensics.lock"


def is_own(record: Record, path: Path) -> bool:
    """Whether pyforensics wrote this, so that it is no input."""
    name = path.name
    return (name == journals.NAME or name in record.kept or record.is_current(name)) and record.is_in_folder(path)


@contextmanager
def locked_record(folder: Path, resume: bool, crop: Box | None) -> Iterator[Record]:
    """Takes the folder for one run. Without `resume`, an earlier run is put aside first."""
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(folder / LOCK_NAME, timeout=0))
        except filelock.Timeout as error:
            raise PyforensicsError(f"another run is writing to {folder}") from error
        record = stack.enter_context(closing(Record(folder)))
        adopt(record)
        if not resume:
            archive(record)
            record = stack.enter_context(closing(record.restarted()))
        box = None if crop is None else list(crop)
        if record.crop != box and next(read_rows(folder), None):
            raise PyforensicsError(f"{folder / journals.NAME} was made with another crop: use a new folder")
        record.add(crop=box)
        yield record


class Progress:
    """Hands out the files that still need a row, and takes their rows in."""

    def __init__(self, journal: Journal, record: Record, outputs: Outputs) -> None:
        """Starts from whatever the journal already has."""
        self._journal, self._record, self._outputs = journal, record, outputs
        self._earlier = EarlierRows(journal, record, outputs)
        self._at_work: dict[str, tuple[Stamp | None, str]] = {}  # path: its stamp, and the stem of its outputs

    def jobs(self, files: Iterable[str]) -> Iterator[Job]:
        """One job for each file that needs one, however often it is named."""
        seen = set()
        for file in files:
            path = os.path.abspath(file)
            if path in seen:
                continue
            seen.add(path)
            stamp = stamp_of(path)
            if self._earlier.is_done(file, path, stamp):
                continue
            earlier = self._journal.row(path) or {}
            is_suspect = path in self._record.unfinished or earlier.get("error_code") == "crashed"
            stem = self._free_stem(path)
            self._at_work[path] = stamp, stem
            self._record.add(started=path, stem=stem)
            yield replace(job_for(file), stem=stem, is_suspect=is_suspect)

    def _free_stem(self, path: str) -> str:
        def is_free(stem: str) -> bool:
            if stem in self._record.stems:
                return self._record.stems[stem] == path
            return not any(os.path.lexists(self._outputs.folder / name) for name in self._outputs.names(stem).values())

        return next(filter(is_free, (stem_for(path, attempt) for attempt in itertools.count())))

    def add(self, row: Row) -> Row:
        """Stores a row. It keeps its file's earlier outputs if the content is the same; otherwise those are removed."""
        earlier = self._journal.row(row["path"])
        if earlier and "outputs" in row and earlier.get("provenance", {}).get("sha256") == row["provenance"]["sha256"]:
            row["outputs"] = earlier.get("outputs", {}) | row["outputs"]
        self._journal.append(row)
        stamp, stem = self._at_work.pop(row["path"])
        self._record.add(finished=row["path"], stamp=stamp)
        begun = set(self._outputs.names(stem).values())  # an error may have come between two pictures
        self._remove((_output_names(earlier) | begun) - _output_names(row))
        return row

    def finish(self) -> None:
        """Drops the rows of files that have moved."""
        for path in self._earlier.moved_away():
            if path not in self._record.moves:  # else the outputs went along with the row
                self._remove(_output_names(self._journal.row(path)))
            self._journal.forget(path)

    def _remove(self, names: set[str]) -> None:
        for name in names:
            if self._record.is_current(name):
                (self._outputs.folder / name).unlink(missing_ok=True)


def _output_names(row: Row | None) -> set[str]:
    return set(row.get("outputs", {}).values()) if row else set()


def has_table(record: Record, usual_name: str) -> bool:
    """Whether the run has written this table before, under whatever name."""
    suffix = Path(usual_name).suffix
    return any(name.endswith(suffix) and record.is_current(name) for name in list(record.tables))


def save_table(record: Record, usual_name: str, save: Callable[[Iterable[Row], Path], Any]) -> Path:
    """Writes a table of all rows. If the user has a file of its usual name, it gets a numbered one."""
    usual = record.folder / usual_name
    paths = itertools.chain([usual], (usual.with_stem(f"{usual.stem}-{number}") for number in itertools.count(2)))
    path = next(path for path in paths if not os.path.lexists(path) or record.is_current(path.name))
    with replacing(path, PARTIAL_NAME) as partial:
        save(read_rows(record.folder), partial)
        record.add(table=path.name, sha256=sha256_of(partial))
    return path
