"""Harmless marks that share no font, shape or code with those in training."""

from __future__ import annotations

from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

FONTS = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
TYPEFACES = "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSerif-BoldItalic", "STIXGeneralBol", "cmss10"
SYMBOLS = "☀☁☂★☎☘☢☮☯☻♚♛♜♞♠♣♥♦♫♻⚓⚙⚜✈✔✚✪✸✿❂❖❤➤◉"
HEADLINES = "BREAKING NEWS", "Look at this!", "www.example.org", "Summer in the city", "12/08/2026 14:31"
INKS = (255, 255, 255), (255, 230, 0), (220, 20, 20), (20, 70, 200), (0, 0, 0)


def _font(size: float, rng: np.random.Generator) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONTS / f"{rng.choice(TYPEFACES)}.ttf", size)


def headline(picture: Image.Image, rng: np.random.Generator) -> None:
    """With a soft shadow."""
    width, height = picture.size
    font, text = _font(height * rng.uniform(0.04, 0.1), rng), str(rng.choice(HEADLINES))
    left, top = width * rng.uniform(0.02, 0.4), height * rng.choice((0.04, 0.45, 0.85))
    shadow = Image.new("L", picture.size)
    ImageDraw.Draw(shadow).text((left + 3, top + 3), text, 180, font)
    picture.paste("black", mask=shadow.filter(ImageFilter.GaussianBlur(2)))
    ImageDraw.Draw(picture).text((left, top), text, INKS[rng.integers(len(INKS))], font)


def symbol(picture: Image.Image, rng: np.random.Generator) -> None:
    """A channel's, see-through, with its name, in a corner."""
    width, height = picture.size
    side, opacity = min(width, height) * rng.uniform(0.1, 0.25), int(rng.integers(110, 256))
    left, top = rng.choice((0.03 * width, width - 1.9 * side)), rng.choice((0.03 * height, height - 1.3 * side))
    ink = Image.new("L", picture.size)
    draw = ImageDraw.Draw(ink)
    draw.text((left, top), str(rng.choice(list(SYMBOLS))), opacity, ImageFont.truetype(FONTS / "DejaVuSans.ttf", side))
    draw.text((left + 0.9 * side, top + 0.4 * side), "NEWS", opacity, _font(side / 3, rng))
    picture.paste(INKS[rng.integers(len(INKS))], mask=ink)


def box_blur(picture: Image.Image, rng: np.random.Generator) -> None:
    side = min(picture.size) * rng.uniform(0.1, 0.3)
    left, top = rng.uniform(0, np.subtract(picture.size, side))
    where = Image.new("L", picture.size)
    draw = ImageDraw.Draw(where)
    shape = draw.ellipse if rng.random() < 0.5 else draw.rectangle
    shape((left, top, left + side, top + side * rng.uniform(0.4, 1)), 255)
    picture.paste(picture.filter(ImageFilter.BoxBlur(side * rng.uniform(0.05, 0.15))), mask=where)


UNFAMILIAR_MARKS = {mark.__name__: mark for mark in (headline, symbol, box_blur)}


def with_unfamiliar_mark(pixels: np.ndarray, rng: np.random.Generator, kind: str) -> np.ndarray:
    picture = Image.fromarray(pixels).copy()
    UNFAMILIAR_MARKS[kind](picture, rng)
    return np.asarray(picture)
