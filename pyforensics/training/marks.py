"""Harmless marks: what people draw on a photo or put around it, without changing its scene."""

from __future__ import annotations

import string
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pyforensics.training.cameras import Rng, log_uniform

Spot = tuple[int, int, int, int]  # x, y, width, height of what the mark points at
Colour = tuple[int, ...]
USUAL_COLOURS = ((255, 0, 0), (237, 28, 36), (255, 255, 0), (255, 255, 255), (0, 0, 0), (0, 200, 0), (0, 120, 255))


def with_marks(pixels: np.ndarray, rng: Rng, spot: Spot | None = None, kind: str | None = None) -> np.ndarray:
    """A copy with one mark of that kind, or with a few of any kind."""
    marked = pixels.copy()
    kinds = [kind] if kind else rng.choice(list(MARKS), rng.choice((1, 2, 3), p=(0.7, 0.2, 0.1)))
    for name in kinds:
        covers = name in ("privacy_blur", "graphic", "logo")  # these never go on an edit, which they would erase
        MARKS[name](marked, spot if spot and not covers else _any_spot(marked, rng), rng)
    return marked


def _any_spot(pixels: np.ndarray, rng: Rng) -> Spot:
    height, width = pixels.shape[:2]
    side = min(height, width) * log_uniform(rng, 0.07, 0.45)
    stretch = log_uniform(rng, 0.75, 1.8)
    across, down = max(8, min(int(side * stretch), width - 2)), max(8, int(side / stretch))
    return int(rng.integers(width - across)), int(rng.integers(height - down)), across, down


def any_colour(rng: Rng) -> Colour:
    if rng.random() < 0.7:
        return USUAL_COLOURS[rng.integers(len(USUAL_COLOURS))]
    return tuple(rng.integers(256, size=3).tolist())


def _pen(pixels: np.ndarray, rng: Rng) -> tuple[Colour, int, int]:
    thickness = max(1, round(max(pixels.shape) * log_uniform(rng, 0.002, 0.014)))
    return any_colour(rng), thickness, cv2.LINE_AA if rng.random() < 0.6 else cv2.LINE_8


def circle(pixels: np.ndarray, spot: Spot, rng: Rng) -> None:
    x, y, width, height = spot
    by_hand = rng.random() < 0.35
    angles = np.linspace(0, 2 * np.pi * (rng.uniform(0.92, 1.15) if by_hand else 1), 120) + rng.uniform(0, 7)
    radius = rng.uniform(0.6, 0.9) * (1 + by_hand * (0.05 * np.sin(2.3 * angles) + 0.015 * (angles - angles[0])))
    points = np.column_stack(
        [x + width * (0.5 + radius * np.cos(angles)), y + height * (0.5 + radius * np.sin(angles))]
    )
    cv2.polylines(pixels, [np.round(points * 16).astype(np.int32)], False, *_pen(pixels, rng), shift=4)


def box(pixels: np.ndarray, spot: Spot, rng: Rng) -> None:
    x, y, width, height = spot
    room = int(min(width, height) * rng.uniform(0.03, 0.3))
    colour, thickness, _ = _pen(pixels, rng)
    for inset in range(thickness):
        gap = room + inset
        cv2.rectangle(pixels, (x - gap, y - gap), (x + width + gap, y + height + gap), colour, 1)


def arrow(pixels: np.ndarray, spot: Spot, rng: Rng) -> None:
    x, y, width, height = spot
    angle, length = rng.uniform(0, 2 * np.pi), max(pixels.shape) * rng.uniform(0.08, 0.3)
    along = np.array([np.cos(angle), np.sin(angle)])
    tip = np.array([x + width / 2, y + height / 2]) + along * (width, height) * 0.6
    colour, thickness, line = _pen(pixels, rng)
    if rng.random() < 0.5:
        tail = tip + along * length
        cv2.arrowedLine(
            pixels, tail.astype(int).tolist(), tip.astype(int).tolist(), colour, thickness, line, tipLength=0.25
        )
        return
    shaft = rng.uniform(0.04, 0.13)
    half = np.array([(0, 0), (0.35, 2.4 * shaft), (0.35, shaft), (1, shaft)])
    corners = np.vstack([half, half[::-1] * (1, -1)]) @ np.array([along, (-along[1], along[0])]) * length + tip
    cv2.fillPoly(pixels, [corners.astype(np.int32)], colour, line)


def _words(rng: Rng, count: int) -> str:
    letters = list(
        (string.ascii_uppercase, string.ascii_lowercase, string.digits + ":/")[rng.choice(3, p=(0.4, 0.45, 0.15))]
    )
    return " ".join("".join(rng.choice(letters, rng.integers(2, 8))) for _ in range(count))


def _draw_over(pixels: np.ndarray, spot: Spot, opacity: float, paint: Callable[[ImageDraw.ImageDraw], None]) -> None:
    """Paints at twice the size, in coordinates that start at the spot's corner, so that edges are smooth."""
    x, y, width, height = spot
    part = pixels[y : y + height, x : x + width]
    sheet = Image.new("RGBA", (2 * part.shape[1], 2 * part.shape[0]))
    paint(ImageDraw.Draw(sheet))
    drawn = np.asarray(sheet.reduce(2))
    alpha = drawn[..., 3].astype(np.float32) * (opacity / 255)
    part[:] = cv2.blendLinear(np.ascontiguousarray(drawn[..., :3]), np.ascontiguousarray(part), alpha, 1 - alpha)


def caption(pixels: np.ndarray, _spot: Spot, rng: Rng) -> None:
    height, width = pixels.shape[:2]
    size = max(8, round(min(height, width) * log_uniform(rng, 0.025, 0.12)))
    lines = int(rng.integers(1, 3))
    tall = min(height, round(size * (1.25 * lines + 0.4)))
    top = round((height - tall) * rng.choice((0, 0.04, rng.random(), 0.96, 1)))
    if rng.random() < 0.35:
        band = pixels[top : top + tall]
        opacity = min(1, rng.uniform(0.4, 1.4))
        band[:] = cv2.addWeighted(band, 1 - opacity, np.full_like(band, any_colour(rng)), opacity, 0)
    text = "\n".join(_words(rng, int(rng.integers(1, 6))) for _ in range(lines))
    colour, stroke = any_colour(rng), int(rng.choice((0, max(1, size // 12), max(1, size // 6))))
    font, start = ImageFont.load_default(2 * size), (rng.uniform(0, width), size * 0.3)
    stroke_colour = colour if rng.random() < 0.5 else (0, 0, 0)

    def write(draw: ImageDraw.ImageDraw) -> None:
        draw.text(start, text, colour, font, stroke_width=stroke, stroke_fill=stroke_colour)

    _draw_over(pixels, (0, top, width, tall), min(1, rng.uniform(0.35, 2.5)), write)


def logo(pixels: np.ndarray, spot: Spot, rng: Rng) -> None:
    """A badge with letters, mostly near a corner, and often see-through."""
    x, y, width, height = spot
    if rng.random() < 0.75:
        x = round((pixels.shape[1] - width) * rng.choice((0.02, 0.98)))
        y = round((pixels.shape[0] - height) * rng.choice((0.02, 0.98)))

    def paint(draw: ImageDraw.ImageDraw) -> None:
        whole, kind = (2, 2, 2 * width - 3, 2 * height - 3), rng.random()
        if kind < 0.4:
            draw.rounded_rectangle(whole, rng.uniform(0, 0.4) * min(width, height), any_colour(rng))
        elif kind < 0.8:
            draw.ellipse(whole, any_colour(rng), any_colour(rng), int(rng.integers(8)))
        font = ImageFont.load_default(max(8, int(height * rng.uniform(0.4, 1.1))))
        draw.text((width, height), _words(rng, 1)[:4], any_colour(rng), font, "mm", stroke_width=int(rng.integers(3)))

    _draw_over(pixels, (x, y, width, height), min(1, rng.uniform(0.3, 1.8)), paint)


def graphic(pixels: np.ndarray, spot: Spot, rng: Rng) -> None:
    """A smiley, a star, a speech bubble or a scribble."""
    _, _, width, height = spot
    size = np.array([2 * width, 2 * height])

    def places(*shares: float) -> list[float]:
        return (np.reshape(shares, (-1, 2)) * size).ravel().tolist()

    def paint(draw: ImageDraw.ImageDraw) -> None:
        kind, line = rng.integers(4), max(2, min(width, height) // 12)
        if kind == 0:
            colour, shading = np.array((255, 205, 50) if rng.random() < 0.6 else any_colour(rng)), rng.uniform(0, 0.3)
            for inset in np.linspace(0.01, 0.45, 20):
                tone = tuple((colour * (1 - shading * (1 - inset / 0.45))).astype(int).tolist())
                draw.ellipse(places(inset, inset, 1 - inset, 1 - inset), tone)
            for eye in (0.3, 0.6):
                draw.ellipse(places(eye, 0.28, eye + 0.1, 0.45), (70, 40, 10))
            draw.arc(places(0.25, 0.35, 0.75, 0.8), 15, 165, (70, 40, 10), line)
        elif kind == 1:
            angles = np.linspace(0, 2 * np.pi, 2 * rng.integers(4, 10), endpoint=False)
            radii = np.resize([0.49, rng.uniform(0.2, 0.4)], len(angles))
            corners = 0.5 + np.column_stack([np.sin(angles), -np.cos(angles)]) * radii[:, None]
            draw.polygon(places(*corners.ravel()), any_colour(rng), any_colour(rng), int(rng.integers(1, line + 1)))
        elif kind == 2:
            draw.polygon(places(0.3, 0.6, 0.5, 0.6, 0.2, 0.99), "white")
            draw.ellipse(places(0.01, 0.01, 0.99, 0.75), "white", "black", line // 2)
            draw.text(
                (width, 0.76 * height), _words(rng, 1), "black", ImageFont.load_default(max(8, height // 3)), "mm"
            )
        else:
            draw.line(places(*rng.uniform(0.1, 0.9, 2 * rng.integers(3, 12))), any_colour(rng), 2 * line, "curve")

    _draw_over(pixels, spot, 1, paint)


def privacy_blur(pixels: np.ndarray, spot: Spot, rng: Rng) -> None:
    """A face or a plate, blurred, made into large squares, or blacked out."""
    x, y, width, height = spot
    part, kind = pixels[y : y + height, x : x + width], rng.random()
    if kind < 0.55:
        scale = max(1.0, min(width, height) / 60)
        small = cv2.resize(part, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA)
        sigma = max(2.5, min(width, height) * log_uniform(rng, 0.04, 0.3)) / scale
        hidden = cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma), (width, height), interpolation=cv2.INTER_CUBIC)
    elif kind < 0.85:
        square = max(4, min(width, height) / rng.uniform(3, 12))
        small = cv2.resize(
            part, (max(1, int(width / square)), max(1, int(height / square))), interpolation=cv2.INTER_AREA
        )
        hidden = cv2.resize(small, (width, height), interpolation=cv2.INTER_NEAREST)
    else:
        hidden = np.full_like(part, any_colour(rng))
    alpha = np.ones((height, width), np.float32)
    if rng.random() < 0.4:
        radius = np.hypot(np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width))
        alpha = np.clip((1 - radius) * log_uniform(rng, 4, 100), 0, 1).astype(np.float32)
    part[:] = cv2.blendLinear(hidden, np.ascontiguousarray(part), alpha, 1 - alpha)


def _outside(pixels: np.ndarray, rng: Rng, thinnest: float, thickest: float) -> list[tuple[slice, ...]]:
    down, across = (max(1, round(side * log_uniform(rng, thinnest, thickest))) for side in pixels.shape[:2])
    top, bottom, left, right = np.s_[:down, :], np.s_[-down:, :], np.s_[:, :across], np.s_[:, -across:]
    choices: list[list[tuple[slice, ...]]] = [[top, bottom, left, right], [top, bottom], [left, right], [bottom]]
    return choices[rng.choice(4, p=(0.4, 0.25, 0.25, 0.1))]


def border(pixels: np.ndarray, _spot: Spot, rng: Rng) -> None:
    colour = ((0, 0, 0), (255, 255, 255), any_colour(rng))[rng.integers(3)]
    for bar in _outside(pixels, rng, 0.005, 0.15):
        pixels[bar] = colour


def blurred_fill(pixels: np.ndarray, _spot: Spot, rng: Rng) -> None:
    """Bars that show an enlarged, blurred copy of the photo."""
    height, width = pixels.shape[:2]
    middle = pixels[height // 5 : -height // 5, width // 5 : -width // 5]
    small = cv2.GaussianBlur(
        cv2.resize(middle, (128, 96), interpolation=cv2.INTER_AREA), (0, 0), log_uniform(rng, 1, 6)
    )
    fill = cv2.resize(cv2.convertScaleAbs(small, alpha=min(1, rng.uniform(0.5, 1.4))), (width, height))
    for bar in _outside(pixels, rng, 0.06, 0.25):
        pixels[bar] = fill[bar]


MARKS = {
    mark.__name__: mark for mark in (circle, box, arrow, caption, logo, graphic, privacy_blur, border, blurred_fill)
}
