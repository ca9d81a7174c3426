"""Results as Markdown and JSON, with the machine that gave them."""

from __future__ import annotations

import json
import platform
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pyforensics.cli.info import describe


@dataclass
class Table:
    title: str
    heads: list[str]
    rows: list[list[Any]] = field(default_factory=list)

    def add(self, *cells: Any) -> None:
        self.rows.append(list(cells))

    def __str__(self) -> str:
        lines = [self.heads, ["---"] * len(self.heads), *([_cell(value) for value in row] for row in self.rows)]
        return f"### {self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _cell(value: Any) -> str:
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


class Report:
    """Prints each table as it comes, and keeps NAME.md and NAME.json up to date."""

    def __init__(self, out: Path, name: str) -> None:
        out.mkdir(parents=True, exist_ok=True)
        self._path = out / name
        self._tables: list[Table] = []
        info = Path("/proc/cpuinfo")
        models = [line for line in (info.read_text() if info.exists() else "").splitlines() if "model name" in line]
        self.machine: dict[str, Any] = {
            "processor": models[0].split(": ")[1] if models else platform.processor()
        } | describe()
        versions = ", ".join(f"{package} {version}" for package, version in self.machine["versions"].items())
        self._heading = (
            "{processor}, {cores} cores, {cpu_kernels}; CUDA {cuda}. ".format(**self.machine) + versions + "\n"
        )
        print(self._heading)

    def add(self, *tables: Table) -> None:
        print(*tables, sep="\n", flush=True)
        self._tables += tables
        self._path.with_suffix(".md").write_text("\n".join([self._heading, *map(str, self._tables)]))
        content = {"machine": self.machine, "tables": [asdict(table) for table in self._tables]}
        self._path.with_suffix(".json").write_text(json.dumps(content, indent=1, default=float))
