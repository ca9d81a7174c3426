"""From any Pillow mode to 8-bit RGB, and the pixels that hold no picture."""

from __future__ import annotations

import numpy as np
from PIL import Image

BAND_PIXELS = 1 << 17  # converted at once, so that no second full-size copy exists
OPAQUE = 128
LARGEST_MCU = 32


def to_rgb(image: Image.Image, conversions: list[str]) -> tuple[np.ndarray, np.ndarray | None]:
    """The pixels, and which of them are visible if some are not. Hidden ones become white."""
    deep = image.mode.startswith(("I", "F"))
    transparent = image.has_transparency_data and not deep
    if image.mode != "RGB":
        conversions.append(f"{image.mode} converted to 8-bit RGB")
    width, height = image.size
    pixels = np.empty((height, width, 3), np.uint8)
    visible = np.empty((height, width), bool) if transparent else None
    low, high = _range(image) if deep else (0, 255)
    rows = max(1, BAND_PIXELS // width)
    for top in range(0, height, rows):
        band = image.crop((0, top, width, min(top + rows, height)))
        if deep:
            levels = (np.nan_to_num(np.asarray(band, np.float64)) - low) * (255 / (high - low))
            pixels[top : top + rows] = np.rint(np.clip(levels, 0, 255))[..., None]
        elif visible is not None:
            rgba = np.asarray(band.convert("RGBA"))
            visible[top : top + rows] = rgba[..., 3] >= OPAQUE
            pixels[top : top + rows] = np.where(visible[top : top + rows, :, None], rgba[..., :3], 255)
        else:
            pixels[top : top + rows] = np.asarray(band if band.mode == "RGB" else band.convert("RGB"))
    if visible is None or visible.all():
        return pixels, None
    conversions.append("transparent pixels left unassessed")
    return pixels, visible


def _range(image: Image.Image) -> tuple[float, float]:
    """The values that stand for black and white: the first usual range that holds them all."""
    values = np.asarray(image)
    finite = np.isfinite(values)
    low, high = float(values.min(where=finite, initial=0)), float(values.max(where=finite, initial=0))
    usual = (1, 255, 65535) if image.mode == "F" else (255, 1023, 4095, 65535)
    return low, next((top for top in usual if high <= top), high)


def intact_rows(image: Image.Image) -> int:
    """How much of a JPEG holds data. Where its scan ends early, libjpeg silently fills the rest with grey."""
    width, height = image.size
    filler = {127, 128}  # Adobe's CMYK is stored inverted

    def is_filler(box: tuple[int, int, int, int]) -> bool:
        values = np.asarray(image.crop(box))
        return values.min() == values.max() and int(values.min()) in filler

    # Chroma is interpolated across rows, so the test keeps clear of the row above the last blocks.
    if not is_filler((max(0, width - 8), height - 1, width, height)):
        return height
    rows = height
    while rows and is_filler((0, rows - 1, width, rows)):
        rows -= 1
    return max(0, rows - LARGEST_MCU)
