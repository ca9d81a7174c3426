"""One file's row, and the pictures that go with it."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from pyforensics.analyzer import Analyzer
from pyforensics.image import find_images
from pyforensics.result import Result

Row = dict[str, Any]
LONGEST_JPEG_SIDE = 65_500
OWN_OUTPUT = re.compile(
    r".*-[0-9a-f]{16}\.(overlay\.jpg|(heatmap|mask|comprint)\.png|report\.html)|results\..*|index\.html"
)


@dataclass(frozen=True)
class Outputs:
    folder: Path | None = None
    pictures: bool = True
    report: bool = False
    comprint: bool = False


def files_under(paths: Iterable[str | os.PathLike[str]], out: Path | None) -> Iterator[str]:
    """Files as given, and the files in folders, but not what an earlier run wrote to `out`."""
    own = out and out.resolve()
    for path in paths:
        if not os.path.isdir(path):
            yield os.fspath(path)
            continue
        for file in find_images(Path(path)):
            if not (OWN_OUTPUT.fullmatch(file.name) and file.parent.resolve() == own):
                yield str(file)


def row_for(analyzer: Analyzer, outputs: Outputs, file: str, threads: int = 1) -> Row:
    """A file that cannot be read gives a row with `error`. Failing to write is not that file's fault, and raises."""
    item = analyzer.attempt(file, threads)
    row = item.to_dict() | {"path": os.path.abspath(file)}
    if outputs.folder and isinstance(item, Result):
        row["outputs"] = _write(analyzer, item, outputs, outputs.folder / _stem(row["path"]))
    return row


def _stem(path: str) -> str:
    """Readable, safe on every file system, and different for equal names in different folders."""
    readable = re.sub(r"[^\w-]", "_", Path(path).stem)[:48]
    return f"{readable}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"


def _write(analyzer: Analyzer, result: Result, outputs: Outputs, stem: Path) -> dict[str, str]:
    from pyforensics.report.pictures import map_picture

    written = {}

    def path(kind: str, suffix: str) -> Path:
        written[kind] = f"{stem.name}.{kind}.{suffix}"
        return stem.with_name(written[kind])

    cells = result.cells
    if outputs.pictures:
        result.overlay(LONGEST_JPEG_SIDE).save(path("overlay", "jpg"), quality=90)
        map_picture(cells, cells.heat, cells.photo.displayed_shape).save(path("heatmap", "png"), compress_level=1)
        Image.fromarray(result.mask).save(path("mask", "png"), compress_level=1)
    if outputs.comprint and "comprint.grid" in result.timings:
        analyzer.comprint_picture(cells.photo).save(path("comprint", "png"), compress_level=1)
    if outputs.report:
        result.save_report(path("report", "html"))
    return written
