"""A whole batch, from paths to the files in its output folder."""

from __future__ import annotations

import functools
import importlib.util
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pyforensics.analyzer import Analyzer
from pyforensics.batch import tables
from pyforensics.batch.journal import open_journal, read_rows
from pyforensics.batch.rows import Outputs, Row, files_under, row_for
from pyforensics.errors import PyforensicsError
from pyforensics.parallel import in_order


@dataclass(frozen=True)
class Summary:
    rows: int  # those of a resumed run included
    failures: int


def run_batch(
    paths: Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    analyzer: Analyzer | None = None,
    *,
    resume: bool = False,
    pictures: bool = True,
    report: bool = False,
    comprint: bool = False,
    csv: bool = False,
    parquet: bool = False,
    ray: bool = False,
    on_row: Callable[[Row], object] = lambda row: None,
) -> Summary:
    """Analyses files and folders, and calls `on_row` for each new row. Options are as on the command line."""
    if out is None and (resume or report or comprint or parquet):
        raise ValueError("resume, report, comprint and parquet need an output folder")
    for wanted, module in ((ray, "ray"), (parquet, "pyarrow")):
        if wanted and not importlib.util.find_spec(module):
            raise PyforensicsError(f"{module} is missing: install pyforensics[ray]")
    analyzer = analyzer or Analyzer()
    if comprint and "comprint" not in analyzer.methods:
        raise ValueError("the comprint picture needs the comprint method")
    folder = None if out is None else Path(out).absolute()
    outputs = Outputs(folder, pictures, report, comprint)
    files = files_under([paths] if isinstance(paths, str | os.PathLike) else paths, folder)

    def rows_of(files: Iterable[str]) -> Iterator[Row]:
        if not ray:
            return in_order(functools.partial(row_for, analyzer, outputs), files, analyzer.threads)
        from pyforensics.batch.on_ray import rows_on_ray

        return rows_on_ray(analyzer, outputs, files)

    count = failures = 0
    if folder is None:
        for row in rows_of(files):
            count, failures = count + 1, failures + ("error" in row)
            on_row(row)
        return Summary(count, failures)

    with open_journal(folder, resume, analyzer.settings) as journal:
        for row in rows_of(filter(journal.claim, files)):
            journal.append(row)
            count += 1
            on_row(row)
        if csv:
            tables.save_csv(read_rows(folder), folder / "results.csv")
        if parquet:
            tables.save_parquet(read_rows(folder), folder / "results.parquet")
        if report:
            from pyforensics.report.index import save_index

            save_index(read_rows(folder), folder / "index.html")
    return Summary(journal.earlier_rows + count, journal.failures)
