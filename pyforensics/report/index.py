"""A batch's index page, the most suspect photo first."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pyforensics.report import markup, wording

MOST_ROWS = 10_000  # more would stall a browser


def save_index(rows: Iterable[dict[str, Any]], path: Path) -> None:
    counts: Counter[str] = Counter()

    def lines() -> Iterator[tuple[float, str]]:
        for row in rows:
            counts[wording.title(row)] += 1
            name = markup.text(row["file"])
            if report := row.get("outputs", {}).get("report"):
                name = f'<a href="{quote(report)}">{name}</a>'
            score = "" if row["score"] is None else f"{row['score']:.3f}"
            detail = row.get("error") or row["reason"] or ""
            others = markup.cells([wording.title(row), score, len(row["regions"]), detail])
            yield -1 if row["score"] is None else row["score"], f"<tr><td>{name}</td>{others}</tr>\n"

    top = heapq.nlargest(MOST_ROWS, lines(), key=lambda line: line[0])
    totals = ", ".join(f"{count:,} {title}" for title, count in counts.most_common())
    cut = f" The {MOST_ROWS:,} highest scores are listed; results.jsonl has all." if counts.total() > MOST_ROWS else ""
    heads = markup.cells(["File", "Verdict", "Score", "Regions", "Detail"], "th")
    page = f"{markup.start('Splice analysis')}<p>{counts.total():,} files: {totals}.{cut}</p><table><tr>{heads}</tr>\n"
    path.write_text(page + "".join(line for _, line in top) + "</table>" + markup.END, encoding="utf-8")
