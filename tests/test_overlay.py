"""The overlay check: what it sees, and what it may change."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from pyforensics.backends import cpu_backend
from pyforensics.fusion.inference import Fused
from pyforensics.methods.base import Candidate
from pyforensics.methods.scene import Scene
from pyforensics.models import Bundle
from pyforensics.overlay.check import FADE, LOWEST, MAX_SHIFT, OverlayCheck
from pyforensics.overlay.view import SIDE, area_view
from pyforensics.training.overlay_examples import rough_area
from pyforensics.training.symbols import with_symbol

DATA = Path(__file__).parent / "data"
BOX = left, top, right, bottom = 20, 300, 260, 420  # lamps and masts, since an empty sky passes for a blur


def revised(logits, answer):
    scene, check = Scene(cpu_backend(), np.zeros((256, 256, 3), np.uint8)), OverlayCheck(Bundle.shipped("overlay"))
    check.logit = lambda *_: answer
    field = np.ones(scene.grid.shape, np.float32)
    fused = Fused(field, tuple(Candidate("pasted", logit, (field,)) for logit in logits))
    return np.array([one.logit for one in check.revised(scene, fused).candidates])


@pytest.mark.parametrize(
    "cells", [np.s_[40:60, 50:80], np.s_[:10, :10], np.s_[-9:, -12:], np.s_[70:78, :], np.s_[5:6, 5:6], np.s_[:, :]]
)
def test_a_view_shows_the_whole_area_where_its_pixels_are(cells):
    area = np.zeros((150, 200), bool)
    area[cells] = True
    covered = np.kron(area, np.ones((8, 8), bool))[:-3, :-5]  # the last cells are partial
    view = area_view(np.where(covered[..., None], np.uint8([255, 0, 90]), np.uint8([0, 0, 90])), area, 8)
    assert view.shape == (SIDE, SIDE, 4) and view.dtype == np.uint8 and (view[..., 2] == 90).all()
    np.testing.assert_array_equal(view[..., 0], view[..., 3])
    assert (view[..., 3] > 128).mean() > 0.02 and (view[..., 3].min() == 0) != area.all()


def test_logits_only_fall_and_their_order_holds():
    before = np.linspace(-8, 20, 113)
    after = revised(before, 50)
    assert (np.diff(after) > -1e-9).all() and (before - after).max() == pytest.approx(MAX_SHIFT)
    np.testing.assert_array_equal(after < before, (before > LOWEST) & (before < FADE[1]))
    for answer in (-50, 0):
        np.testing.assert_array_equal(revised(before, answer), before)


def captioned(photo):
    ImageDraw.Draw(photo).text((left, top), "Seen on\nTuesday", "white", ImageFont.load_default(56), stroke_width=1)


def watermarked(photo):
    draw = ImageDraw.Draw(photo, "RGBA")
    draw.rounded_rectangle(BOX, 20, (20, 60, 200, 150))
    draw.text((left + 30, top + 20), "NEWS", (255, 255, 255, 200), ImageFont.load_default(64))


def with_a_symbol(photo):
    draw = ImageDraw.Draw(photo, "RGBA")
    for centre in (left + 60, left + 180):
        draw.regular_polygon((centre, top + 60, 60), 6, fill=(255, 230, 0, 130))


def blurred(photo):
    photo.paste(photo.crop(BOX).filter(ImageFilter.GaussianBlur(20)), BOX)


def pasted_into(photo):
    photo.paste(photo.crop((390, 290, 630, 410)), BOX)


@pytest.mark.parametrize(
    ("change", "is_overlay"),
    [
        (captioned, True),
        (watermarked, True),
        (with_a_symbol, True),
        (blurred, True),
        (pasted_into, False),
        (lambda photo: None, False),
    ],
)
def test_the_shipped_check_tells_an_overlay_from_a_part_of_a_photo(change, is_overlay):
    photo = Image.open(DATA / "untouched.jpg").convert("RGB")
    change(photo)
    scene, inside = Scene(cpu_backend(), np.array(photo)), np.zeros((photo.height, photo.width), bool)
    inside[top:bottom, left:right] = True
    assert (OverlayCheck(Bundle.shipped("overlay")).logit(scene, scene.grid.coverage(inside)) > 0) == is_overlay


def test_a_rough_area_is_a_piece_of_one_part_of_the_mask():
    mask = np.zeros((256, 384), bool)
    mask[40:120, 40:140] = mask[160:240, 240:340] = True
    areas = [rough_area(mask, 4, np.random.default_rng(seed)) for seed in range(20)]
    assert all(mask[::4, ::4][area].mean() > 0.6 for area in areas)
    assert {(area[:35].any(), area[35:].any()) for area in areas} == {(True, False), (False, True)}


@pytest.mark.parametrize("shape", [(256, 384), (400, 64)])
def test_a_symbol_is_one_ink_on_a_copy(shape):
    photo, shares = np.full((*shape, 3), 100, np.uint8), []
    for seed in range(60):
        change = with_symbol(photo, np.random.default_rng(seed)).reshape(-1, 3) - 100.0
        assert (photo == 100).all()
        strongest = change[np.abs(change).sum(axis=1).argmax()]
        assert np.abs(np.cross(change, strongest)).max() <= 2 * np.abs(strongest).sum()  # parallel but for rounding
        shares.append(change.any(axis=1).mean())
    assert np.median(shares) > 0.001 and max(shares) < 0.4
