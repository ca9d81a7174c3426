"""The outline check: where it looks, what it may change, and that it can be trained."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pyforensics.backends import cpu_backend
from pyforensics.fusion.inference import Fused
from pyforensics.methods.base import Candidate
from pyforensics.methods.scene import Scene
from pyforensics.models import Bundle
from pyforensics.outline.check import DOUBTFUL, MAX_CHECKED, MAX_SHIFT, OutlineCheck
from pyforensics.outline.views import SIDE, SITES, outline_sites, views_at
from pyforensics.training.outline_examples import seam_at

SHAPE = 1200, 1600
DATA = Path(__file__).parent / "data"


def disc(radius, centre=(600, 800)):
    rows, columns = np.ogrid[: SHAPE[0], : SHAPE[1]]
    return np.hypot(rows - centre[0], columns - centre[1]) < radius


def scene_of(inside, usable=None):
    return Scene(cpu_backend(), np.where(inside[..., None], np.uint8([200, 180, 90]), np.uint8([30, 40, 60])), usable)


def revised(scene, logits, answer, without_context=None):
    check, field = OutlineCheck(Bundle.shipped("outline")), scene.grid.coverage(disc(50, (100, 100)))
    check.logit = lambda *_: answer
    candidates = tuple(Candidate("pasted", logit, (field,), logit_without_context=without_context) for logit in logits)
    return check.revised(scene, Fused(field, candidates)).candidates


@pytest.fixture(scope="module")
def scene():
    return scene_of(disc(200))


@pytest.mark.parametrize("error", [-9, 0, 9])
def test_sites_move_onto_the_edge_with_the_inside_on_the_left(scene, error):
    sites = outline_sites(scene.host_pixels, scene.grid.coverage(disc(200 + error)), scene.grid.cell)
    offsets = sites.centres - (600, 800)
    assert len(offsets) == SITES and np.median(abs(np.hypot(*offsets.T) - 200)) <= 2
    assert np.histogram(np.arctan2(*offsets.T), 4, (-np.pi, np.pi))[0].min() >= 3
    red = views_at(scene.host_pixels, sites)[..., 0]
    assert (red[..., : SIDE // 2].mean(axis=(2, 3)) > red[..., SIDE // 2 :].mean(axis=(2, 3))).all()
    assert seam_at(disc(200), sites).mean() > 0.8 and not seam_at(disc(300), sites).any()


def test_one_more_cell_leaves_nearly_all_sites_in_place(scene):
    field = scene.grid.coverage(disc(200))
    other = field.copy()
    other[2, 2] = 1
    first, second = (
        set(map(tuple, outline_sites(scene.host_pixels, one, scene.grid.cell).centres)) for one in (field, other)
    )
    assert len(first & second) >= len(first) - 4


def test_the_border_is_no_outline_and_views_stay_inside_it(scene):
    check = OutlineCheck(Bundle.shipped("outline"))
    assert check.logit(scene, np.ones(scene.grid.shape, np.float32)) == 0
    for corner in ((0, 0), SHAPE):
        sites = outline_sites(scene.host_pixels, scene.grid.coverage(disc(70, corner)), scene.grid.cell)
        assert len(sites.turns) and (views_at(scene.host_pixels, sites) == (30, 40, 60)).all()


@pytest.mark.parametrize("answer", [-50, 50])
def test_only_doubtful_logits_move_and_their_order_holds(scene, answer):
    before = np.linspace(-8, 12, 81)
    after = np.array([revised(scene, [logit], answer)[0].logit for logit in before])
    assert (np.diff(after) > -1e-9).all() and abs(after - before).max() == pytest.approx(MAX_SHIFT)
    np.testing.assert_array_equal(after != before, (before > DOUBTFUL[0]) & (before < DOUBTFUL[-1]))


def test_what_context_had_a_say_in_is_left_alone(scene):
    assert revised(scene, [2.0], -50, without_context=0.0)[0].logit == 2


def test_the_strongest_candidates_are_the_checked_ones(scene):
    logits = [1, 3, 0.5, 2]
    moved = [one.logit - MAX_SHIFT for one in revised(scene, logits, 50) if one.logit not in logits]
    assert moved == sorted(logits, reverse=True)[:MAX_CHECKED]


def test_small_and_partly_hidden_pictures_are_left_alone(scene):
    small = Scene(cpu_backend(), scene.host_pixels[:400, :400].copy())
    for one in (small, scene_of(disc(200), usable=disc(900))):
        check = OutlineCheck(Bundle.shipped("outline"))
        fused = Fused(one.assessed, (Candidate("pasted", 2.0, (np.eye(*one.grid.shape, dtype=np.float32),)),))
        assert check.revised(one, fused) is fused


def test_the_shipped_check_tells_a_cut_from_the_photos_own_edges():
    photo = np.asarray(Image.open(DATA / "untouched.jpg").convert("RGB"))
    rows, columns = np.indices(photo.shape[:2])
    inside = np.hypot(rows - len(photo) / 2, columns - photo.shape[1] / 2) < len(photo) / 4
    pasted = np.where(inside[..., None], np.roll(photo, (len(photo) // 3, 151), (0, 1)), photo)
    check = OutlineCheck(Bundle.shipped("outline"))
    natural, cut = (
        check.logit(scene, scene.grid.coverage(inside))
        for scene in (Scene(cpu_backend(), one) for one in (photo, pasted))
    )
    assert natural < 0 < cut


def test_too_few_pictures_to_train_on_are_refused(cli, photos, tmp_path):
    done = cli("train", "outline", photos, "--out", tmp_path, "--steps", "1", "--set", "examples=0")
    assert done.exit_code != 0 and "both cuts and natural outlines" in done.output
