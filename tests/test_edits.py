"""The synthetic edits, and training the fusion on them."""

import shutil

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from pyforensics import Analyzer
from pyforensics.architectures import build, from_bundle
from pyforensics.errors import ModelError
from pyforensics.evaluation.metrics import Confusion
from pyforensics.fusion.network import Outputs
from pyforensics.layers import LEVELS_A_UNIT
from pyforensics.models import SHIPPED, Bundle
from pyforensics.training.autoencoder import Autoencoder
from pyforensics.training.edit_losses import fusion_loss
from pyforensics.training.edits import generative
from pyforensics.training.edits.canvas import Canvas, Sources, make_canvas, reduced_canvas
from pyforensics.training.edits.generative import generative_fill
from pyforensics.training.edits.pastes import pasted_object
from pyforensics.training.edits.pictures import EDITS, make_picture
from pyforensics.training.examples import ExampleStore
from pyforensics.training.marks import MARKS, with_marks
from pyforensics.training.photos import PhotoPool
from pyforensics.training.segments import Segments
from pyforensics.training.warm_start import start_from

TINY = [
    "--steps",
    2,
    "--set",
    "examples=6",
    "--set",
    "cells=1",
    "--set",
    "validation_images=2",
    "--set",
    "validations=1",
]


def disc(pixels, row=56):
    rows, columns = np.indices((112, 168))
    return np.clip(8 * (20 - np.hypot(rows - row, columns - 84)), -127, 127).astype(np.int8)[None]


@pytest.fixture(scope="module")
def sources(photos, tmp_path_factory):
    pool = PhotoPool.from_folder(photos, tmp_path_factory.mktemp("cache"))
    segments = Segments(tmp_path_factory.mktemp("segments"), pool)
    segments.make_missing(disc)
    return Sources(pool, segments)


@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: edit.__name__)
def test_an_edit_changes_the_picture_under_its_layer_alone(sources, edit):
    made = 0
    for rng in map(np.random.default_rng, range(12)):
        canvas = make_canvas(sources, (192, 256), rng)
        if layer := edit(sources, canvas, rng):
            pixels, alpha = canvas.pixels.copy(), np.zeros(canvas.shape)
            layer.lay_on(pixels)
            alpha[layer.slices] = layer.alpha
            changed = (pixels != canvas.pixels).any(axis=2)
            assert not changed[alpha == 0].any()
            made += changed[alpha > 0.5].mean() > 0.5
    assert made >= 3


def test_a_reduced_canvas_has_its_segments_where_the_photo_had_them(tmp_path):
    dark = np.zeros((1120, 1680, 3), np.uint8)
    Image.fromarray(cv2.circle(dark, (845, 565), 200, (200, 200, 200), -1)).save(tmp_path / "disc.png")
    pool = PhotoPool([tmp_path / "disc.png"], tmp_path / "cache")
    segments = Segments(tmp_path / "segments", pool)
    segments.make_missing(disc)
    for rng in map(np.random.default_rng, range(6)):
        canvas = reduced_canvas(Sources(pool, segments), (256, 384), rng)
        bright = canvas.pixels.mean(axis=2) > (canvas.pixels.mean(axis=2).max() + canvas.pixels.mean(axis=2).min()) / 2
        assert canvas.shape == (256, 384) and canvas.reduction > 1.2
        assert Confusion.of_mask(canvas.segment(rng, 0, 1) > 0, bright).iou > 0.9


def test_a_paste_that_was_reduced_with_its_picture_has_a_narrower_rim(sources):
    def rim(reduction):
        widths = []
        for rng in map(np.random.default_rng, range(40)):
            canvas = Canvas(0, np.zeros((192, 256, 3), np.uint8), [], reduction)
            if (layer := pasted_object(sources, canvas, rng)) and (layer.alpha > 0.5).any():
                widths.append((layer.alpha * (1 - layer.alpha)).sum() / np.sqrt(layer.alpha.sum()))
        return np.mean(widths)

    assert rim(3.0) < 0.8 * rim(1.0)


def test_pictures_repeat_and_only_edited_ones_have_a_mask(sources):
    for seed in range(20):
        first, again = (make_picture(sources, (128, 192), np.random.default_rng(seed), seed % 2 == 1) for _ in range(2))
        assert first.pixels.shape == (128, 192, 3) and first.mask.any() == seed % 2
        assert np.array_equal(first.pixels, again.pixels)


@pytest.fixture(scope="module")
def autoencoder_folder(tmp_path_factory):
    """The real one's architecture, tiny and untrained."""
    from diffusers import AutoencoderKL

    torch.manual_seed(0)
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    folder = tmp_path_factory.mktemp("autoencoder")
    AutoencoderKL(**blocks, block_out_channels=[4] * 4, norm_num_groups=2).save_pretrained(folder)
    return folder


def test_fills_of_one_scene_share_a_pass_through_the_autoencoder(sources, autoencoder_folder, tmp_path):
    sources = Sources(sources.pool, sources.segments, Autoencoder(autoencoder_folder, tmp_path))
    for scene in range(4):
        fills = [
            make_picture(sources, (192, 256), np.random.default_rng(seed), True, np.random.default_rng(scene))
            for seed in range(3)
        ]
        assert all(fill.mask.any() for fill in fills) and len({fill.mask.tobytes() for fill in fills}) == 3
        assert len(list(tmp_path.iterdir())) == scene + 1


def test_a_fill_is_the_autoencoders_pixels_in_their_own_place(monkeypatch, sources):
    monkeypatch.setattr(generative, "like_another_model", lambda decoded, *_: decoded)
    inverting = Sources(sources.pool, sources.segments, lambda pixels: 255 - pixels)
    errors = []
    for rng in map(np.random.default_rng, range(12)):
        canvas = make_canvas(sources, (192, 256), rng)
        layer = generative_fill(inverting, canvas, rng, rng)
        errors.append(np.median(abs(255 - layer.pixels.astype(int) - canvas.pixels[layer.slices])))
    assert np.median(errors) == 0


def test_another_models_fill_keeps_the_fine_texture_but_may_lose_the_tone(rng):
    tile = np.full((64, 64, 3), 100, np.uint8)
    texture = rng.integers(-6, 7, tile.shape)
    decoded = (tile + 10 + texture).astype(np.uint8)
    varied = [generative.like_another_model(decoded, tile, rng) for _ in range(20)]
    assert all(np.corrcoef(one.ravel(), texture.ravel())[0, 1] > 0.95 for one in varied)
    assert {100, 110} <= {round(one.mean()) for one in varied}


def test_only_the_autoencoders_edits_count_as_generated(monkeypatch, sources, tmp_path):
    from pyforensics.training import examples

    monkeypatch.setattr(examples, "EDITED_SHARE", 1)
    inverting = Sources(sources.pool, sources.segments, lambda pixels: 255 - pixels)
    store = ExampleStore(tmp_path, inverting, 0, {kind: Bundle.shipped(kind) for kind in ("sisl", "comprint")}, None)
    for number, is_fill in enumerate((True, False)):
        monkeypatch.setattr(examples, "FILL_SHARE", float(is_fill))
        store.make_missing([number], workers=0)
        edited = store.load(number).cells[..., -1:]
        assert edited.any() and np.array_equal(store.load(number).generated, edited * is_fill)


def test_a_sign_of_an_edit_costs_nothing_inside_it_but_much_outside():
    edited = torch.zeros(1, 1, 64, 96)
    edited[..., 8:56, 4:44] = 1

    def loss_with_a_peak_at(column):
        seam = torch.full((1, 1, 16, 24), -4.0)
        if column:
            seam[..., 7:9, column : column + 2] = 4
        return fusion_loss(Outputs(edited, seam, seam * 0, torch.zeros(1, 1, 32, 48)), edited)

    assert loss_with_a_peak_at(5) < loss_with_a_peak_at(None) < loss_with_a_peak_at(18) - 0.5


@pytest.mark.parametrize("kind", MARKS)
def test_a_mark_shows_and_leaves_most_of_the_photo(host_pixels, kind):
    changed = [(with_marks(host_pixels, np.random.default_rng(n), kind=kind) != host_pixels).mean() for n in range(8)]
    assert 0 < np.median(changed) < 0.6


def test_training_sees_what_inference_sees(monkeypatch, sources, spliced_pixels, truth, tmp_path):
    from pyforensics.training import examples, splices

    sample = splices.Sample(np.ascontiguousarray(spliced_pixels[:256, 256:]), truth[:256, 256:])
    monkeypatch.setattr(examples, "make_picture", lambda *_, **__: sample)
    monkeypatch.setattr(examples, "PORTRAIT_SHARE", 0)
    store = ExampleStore(tmp_path, sources, 0, {kind: Bundle.shipped(kind) for kind in ("sisl", "comprint")}, None)
    store.make_missing([0], workers=0)
    stored = store.load(0).cells / LEVELS_A_UNIT

    analyzer, seen, pixels = Analyzer(["sisl", "comprint"], "cpu", engine="torch"), [], []
    first_layer = analyzer.pipeline.fusion._network._network.cells
    first_layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0].permute(1, 2, 0)))
    texture = analyzer.pipeline.fusion._network._network.texture
    texture.register_forward_pre_hook(lambda _, inputs: pixels.append(inputs[0][0].permute(1, 2, 0)))
    analyzer.analyze(sample.pixels)
    np.testing.assert_array_equal(store.load(0).pixels, pixels[0])
    assert abs(stored[..., :-1] - seen[0].numpy()).max() < 0.51 / LEVELS_A_UNIT
    assert stored[..., -1].mean() == pytest.approx(sample.mask.mean(), abs=0.005)


def test_a_fusion_on_ones_own_model_and_forgeries(with_context, cli, photos, spliced, autoencoder_folder, tmp_path):
    torch.set_num_threads(1)
    own = tmp_path / "own"
    sisl = Bundle.shipped("sisl")
    type(sisl)(**vars(sisl) | {"settings": sisl.settings | {"area_threshold": 0.3}}).save(own, {})
    for part, name in (("forged", "spliced.jpg"), ("masks", "mask.png")):
        (tmp_path / "set" / part).mkdir(parents=True)
        shutil.copy(spliced.with_name(name), tmp_path / "set" / part / f"a{name[-4:]}")
    given = ["--model", own, "--forgeries", tmp_path / "set", "--start-from", SHIPPED / "fusion"]
    given += ["--autoencoder", autoencoder_folder]
    assert cli("train", "fusion", photos, "--out", tmp_path / "run", *TINY, *given).exit_code == 0

    model = tmp_path / "run" / "model"
    built_on = Bundle.load(model).built_on
    assert (built_on["sisl"], built_on["context"]) == (Bundle.load(own).sha256, Bundle.load(model / "context").sha256)
    found = Analyzer(models=[own, model]).analyze(spliced)
    truth = np.asarray(Image.open(spliced.with_name("mask.png"))) > 0
    assert found.verdict == "inconclusive" and found.heatmap[truth].mean() > 5 * found.heatmap[~truth].mean()
    assert cli("train", "sisl", photos, "--model", own).exit_code == 2


def test_a_wider_fusion_starts_with_nearly_the_answers_of_the_one_it_starts_from():
    shipped = Bundle.shipped("fusion")
    torch.manual_seed(0)
    wider = build("fusion", shipped.network | {"fine": 40, "widths": [56, 48, 64, 96], "local_blocks": 2}).eval()
    start_from({"fusion": wider}, SHIPPED / "fusion")
    cells = torch.rand(1, len(shipped.channels["cells"]), 32, 48)
    with torch.no_grad():
        assert (wider(cells) - from_bundle(shipped).eval()(cells)).abs().mean() < 0.1
    with pytest.raises(ModelError, match="wider"):
        start_from({"fusion": build("fusion", shipped.network | {"fine": 8})}, SHIPPED / "fusion")


def test_someone_cut_off_by_their_photos_border_is_put_against_the_pictures(photos, tmp_path):
    pool = PhotoPool.from_folder(photos, tmp_path / "cache")
    segments = Segments(tmp_path / "segments", pool)
    segments.make_missing(lambda pixels: disc(pixels, row=100))
    sources, at_the_border = Sources(pool, segments), []
    for rng in map(np.random.default_rng, range(20)):
        if layer := pasted_object(sources, make_canvas(sources, (192, 256), rng), rng):
            at_the_border.append(layer.slices[0].stop == 192 and layer.alpha[-1].max() > 0.5)
    assert len(at_the_border) > 10 and np.mean(at_the_border) > 0.7
