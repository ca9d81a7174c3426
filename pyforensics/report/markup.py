"""What the report and the index share. Every value that goes into a page passes through `text`."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence

from pyforensics.report.pictures import SCALE
from pyforensics.report.wording import printable

STYLE = f"""
body {{ font: 16px/1.5 system-ui, sans-serif; color: #1b1b24; background: #fff; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem }}
h1, td, pre {{ overflow-wrap: anywhere }}
h1 {{ font-size: 1.4rem }} h2 {{ font-size: 1.1rem; margin-top: 2rem }}
pre {{ white-space: pre-wrap; background: #f3f3f6; padding: .7rem; font-size: .85rem }}
table {{ border-collapse: collapse; width: 100%; font-size: .9rem }}
td, th {{ border-bottom: 1px solid #ddd; padding: .3rem .6rem; text-align: left; vertical-align: top }}
td:first-child {{ min-width: 6rem }}
.verdict {{ border-left: .4rem solid #888; background: #f3f3f6; padding: .7rem 1rem }}
.verdict strong {{ text-transform: uppercase }} .spliced {{ border-color: {SCALE[2]} }}
.stack {{ position: relative; width: fit-content }} .stack img {{ display: block; max-width: 100%; max-height: 85vh }}
.stack img + img {{ position: absolute; inset: 0; width: 100%; height: 100% }}
.legend, .maps {{ display: flex; flex-wrap: wrap; gap: .5rem 1.5rem; align-items: center; margin: .7rem 0 }}
.legend i {{ display: inline-block; height: 1rem; width: 2rem; vertical-align: middle; border: 1px solid #888 }}
.legend .scale {{ width: 10rem; background: linear-gradient(90deg, {", ".join(SCALE)}) }}
.legend .hatch {{ background: repeating-linear-gradient(135deg, #969696 0 2px, #fff 2px 7px) }}
.legend .outline {{ border: 2px solid #0ff; background: #555 }}
.maps figure {{ flex: 1 1 18rem; margin: 0 }} .maps img {{ max-width: 100% }}
"""
END = "</body></html>\n"


def text(value: object) -> str:
    return html.escape(printable(str(value)))


def start(title: str, script_policy: str = "'none'") -> str:
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src {script_policy}"
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        f'<meta name="viewport" content="width=device-width"><title>{text(title)}</title><style>{STYLE}</style></head>'
        f"<body><h1>{text(title)}</h1>\n"
    )


def cells(values: Iterable[object], tag: str = "td") -> str:
    return "".join(f"<{tag}>{text(value)}</{tag}>" for value in values)


def table(heads: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    return f"<table><tr>{cells(heads, 'th')}</tr>" + "".join(f"<tr>{cells(row)}</tr>" for row in rows) + "</table>"
