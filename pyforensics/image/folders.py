"""The files under a folder."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

SYSTEM_FILES = frozenset({"Thumbs.db", "desktop.ini", "__MACOSX"})


def find_images(folder: Path) -> Iterator[Path]:
    """Every file that is not hidden, in a fixed order, whatever its suffix: only decoding tells what it is.

    A folder that cannot be listed is yielded itself, so that it gets an error of its own. Linked folders are followed,
    but not round a loop.
    """
    return _walk(folder, frozenset())


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    try:
        with os.scandir(folder) as entries:
            found = sorted(
                (entry.name, os.path.isdir(entry), entry.is_symlink() or entry.is_file()) for entry in entries
            )
    except OSError:
        yield folder
        return
    above |= {folder.resolve()}
    for name, is_folder, is_file in found:
        if name.startswith(".") or name in SYSTEM_FILES:
            continue
        if is_folder:
            if (folder / name).resolve() not in above:
                yield from _walk(folder / name, above)
        elif is_file:  # not a pipe or a socket, which could block for ever
            yield folder / name
