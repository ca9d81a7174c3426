"""One photo's report, as a single HTML file."""

from __future__ import annotations

import base64
import hashlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from pyforensics.report import markup, pictures, wording
from pyforensics.report.markup import table, text
from pyforensics.result import Result

PHOTO_SIDE, MAP_SIDE = 1600, 640
SCRIPT = "opacity.oninput = () => { heat.style.opacity = opacity.value; marks.style.opacity = +(opacity.value > 0) }"
CAPTIONS = {"sisl": "SISL: camera traces", "comprint": "Comprint: compression history"}


def save_report(result: Result, path: str | os.PathLike[str]) -> None:
    if result.file and os.path.exists(path) and os.path.exists(result.file) and os.path.samefile(path, result.file):
        raise ValueError(f"{path} is the photo itself")
    Path(path).write_text(_page(result), encoding="utf-8")


def _image(picture: Image.Image, description: str, attributes: str = "") -> str:
    stream = io.BytesIO()
    kind = "jpeg" if picture.mode == "RGB" else "png"
    picture.save(stream, kind, quality=88, compress_level=1)
    data = base64.b64encode(stream.getbuffer()).decode()
    return f'<img alt="{text(description)}" {attributes} src="data:image/{kind};base64,{data}">'


def _flattened(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, ("; ".join(map(str, value)) or "none") if isinstance(value, list) else value


def _page(result: Result) -> str:
    row, cells = result.to_dict(), result.cells
    large, small = (pictures.shape_within(cells, side) for side in (PHOTO_SIDE, MAP_SIDE))
    marks = pictures.marked(Image.new("RGBA", large[::-1]), pictures.marks(cells, large))
    small_marks = pictures.marks(cells, small)
    maps = ""
    for name, values in cells.methods.items():
        picture = pictures.marked(pictures.map_picture(cells, values, small).convert("RGB"), small_marks)
        maps += f"<figure>{_image(picture, name)}<figcaption>{CAPTIONS[name]}</figcaption></figure>"
    regions = table(
        ["Region", "Left, top", "Size", "Pixels", "Score", "Supported by"],
        (
            [number, f"{r.x}, {r.y}", f"{r.width} x {r.height}", f"{r.area:,}", f"{r.score:.2f}", ", ".join(r.methods)]
            for number, r in enumerate(result.regions, 1)
        ),
    )
    threshold = result.provenance["score_threshold"]
    flagged = "" if threshold is None else f"; photos over {threshold:.3f} are flagged"
    facts = {"file": result.file or "given as data", "size": f"{row['width']} x {row['height']}"} | result.provenance
    script_hash = base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode()
    name = os.path.basename(result.file) if result.file else "a photo"
    return f"""{markup.start(f"Splice analysis of {name}", f"'sha256-{script_hash}'")}
<p class="verdict {result.verdict}"><strong>{wording.title(row)}.</strong> {text(wording.sentence(row))}
Score {result.score:.3f}{flagged}.</p>
<div class="stack">{_image(pictures.photo_picture(cells, large), "the photo")}
{_image(pictures.map_picture(cells, cells.heat, small), "heatmap", 'id="heat" style="opacity: 0.5"')}
{_image(marks, "regions and unassessed areas", 'id="marks"')}</div>
<div class="legend">
<label>Overlay <input id="opacity" type="range" min="0" max="1" step="0.05" value="0.5"></label>
<span>0, like the rest <i class="scale"></i> 1, pasted</span>
<span><i class="outline"></i> region</span><span><i class="hatch"></i> not assessed</span></div>
<h2>Regions</h2>{regions if result.regions else "<p>None.</p>"}
<h2>Each method</h2>
<p>On the same scale. A map alone is not a finding: texture and blur raise it in untouched photos too.</p>
<div class="maps">{maps}</div>
{table(["Score", "Value"], ([key, f"{value:.3f}"] for key, value in result.scores.items()))}
<h2>Limits</h2><ul>{"".join(f"<li>{text(limit)}</li>" for limit in wording.LIMITS)}</ul>
<h2>To reproduce this</h2><pre>{text(wording.command(row))}</pre>
{table(["Fact", "Value"], _flattened(facts))}
<script>{SCRIPT}</script>{markup.END}"""
