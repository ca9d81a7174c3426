"""A result in words, for the terminal and for reports."""

from __future__ import annotations

import shlex
from typing import Any

LIMITS = (
    "Finding no evidence does not show that a photo is genuine.",
    "Parts copied from elsewhere in the same photo, and wholly generated images, are not looked for.",
    "Resizing and strong compression erase the traces, so many edits in much-shared copies go unseen.",
    "Captions, logos, borders, collages and portrait-mode blur can be flagged, though they mislead no one.",
    "The method finds two sources in one photo. Which of them was pasted onto the other is an inference.",
)


def printable(text: str) -> str:
    """Control characters and undecodable bytes in a file name are shown as escapes, so that they stay text."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def title(row: dict[str, Any]) -> str:
    return "error" if row.get("error") else row["verdict"].replace("_", " ")


def sentence(row: dict[str, Any]) -> str:
    if row.get("error"):
        return row["error"]
    if row["verdict"] == "inconclusive":
        return f"This photo cannot be judged ({row['reason']})."
    rate = (
        f"At this setting, up to about {row['false_alarm_rate'] * 100:g}% of untouched photos are flagged by mistake."
    )
    if row["verdict"] == "no_evidence":
        return f"No sign of pasting was found, which does not prove the photo genuine. {rate}"
    count, area = len(row["regions"]), sum(region["area"] for region in row["regions"])
    parts = "One area" if count == 1 else f"{count} areas"
    return (
        f"{parts}, {area / (row['width'] * row['height']):.1%} of the photo, seem{'s' * (count == 1)} pasted in. {rate}"
    )


def summary(row: dict[str, Any]) -> str:
    """A few lines on a file that was analysed."""
    lines = [f"{printable(row['file'])}: {title(row)} (score {row['score']:.2f})", f"  {sentence(row)}"]
    for region in row["regions"]:
        place = "{width}x{height} at ({x}, {y}), score {score:.2f}".format(**region)
        lines.append(f"  - {place}, from {' and '.join(region['methods'])}")
    lines += [f"  note: {note}" for note in row["provenance"]["conversions"] if "frame" in note or "unassessed" in note]
    return "\n".join(lines)


def command(row: dict[str, Any]) -> str:
    """The command that gives this result again."""
    made = row["provenance"]
    words = ["pyforensics", "analyze", "--methods", ",".join(made["methods"]), "--device", made["device"]]
    words += ["--engine", made["engine"], "--false-alarm-rate", str(made["false_alarm_rate"])]
    words += ["--comprint-features", made["comprint_features"]]
    for kind, model in made["models"].items():
        words += [] if model["shipped"] else ["--model", f"{kind.upper()}_BUNDLE"]
    words += [] if made["calibration"]["shipped"] else ["--calibration", "CALIBRATION_FILE"]
    return shlex.join([*words, "--", row["file"] or "PHOTO"])
