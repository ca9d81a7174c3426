"""The fusion's look at a small picture's pixels, and the batches that teach it."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from pyforensics.architectures import build
from pyforensics.backends import cpu_backend
from pyforensics.fusion.inputs import NO_PIXELS, network_input, pixel_input
from pyforensics.fusion.network import CHANNELS
from pyforensics.methods.scene import Scene
from pyforensics.training.edit_losses import generated_loss
from pyforensics.training.fusion import RECIPES, FusionTask
from pyforensics.training.photos import PhotoPool


def test_the_pixels_cover_the_padded_grid(rng):
    pixels = rng.integers(256, size=(130, 201, 3), dtype=np.uint8)
    scene = Scene(cpu_backend(), pixels)
    found = pixel_input(scene)
    assert found.shape[1:] == tuple(4 * side for side in network_input(scene, {}, ["cell.luma"]).shape[1:])
    np.testing.assert_array_equal(found[:, :130, :201], pixels.transpose(2, 0, 1))


def test_large_or_partly_hidden_pictures_give_no_pixels(rng):
    pixels = rng.integers(256, size=(520, 520, 3), dtype=np.uint8)
    assert pixel_input(Scene(cpu_backend(), pixels)) is NO_PIXELS
    usable = np.indices((256, 256))[0] > 40
    assert pixel_input(Scene(cpu_backend(), pixels[:256, :256].copy(), usable)) is NO_PIXELS


@torch.no_grad()
def test_blank_pixels_count_as_none():
    torch.manual_seed(0)
    network = build("fusion", RECIPES["default"].network).eval()
    network.texture.last[1].bias.fill_(1)
    cells = torch.rand(1, CHANNELS, 32, 48)
    assert torch.equal(network(cells, torch.from_numpy(NO_PIXELS[None])), network(cells))
    assert not torch.equal(network(cells, 255 * torch.rand(1, 3, 128, 192)), network(cells))


def test_a_batch_turns_cells_and_pixels_together(photos, tmp_path):
    pool = PhotoPool.from_folder(photos, tmp_path)
    recipe = replace(RECIPES["default"], examples=3, cells=12 * 64 * 96, context=False)
    task = FusionTask(recipe, pool, pool, 0, "cpu")
    examples = [example for seed in range(4) for example in task._batch(np.random.default_rng(seed))]
    with_pixels = [example for example in examples if example.pixels.size]
    assert len(examples) / 2 < len(with_pixels) < len(examples)
    assert {example.cells.shape[:2] for example in with_pixels} == {(64, 96), (96, 64)}
    for example in with_pixels:
        luma = np.asarray(Image.fromarray(example.pixels).convert("L").reduce(4))
        assert np.corrcoef(luma.ravel(), example.cells[..., 0].ravel())[0, 1] > 0.95


def test_fills_are_asked_for_and_other_edits_left_open():
    edited = torch.zeros(1, 1, 4, 12)
    edited[..., :8] = 1
    generated = edited * (torch.arange(12) < 4)
    logits = torch.zeros(1, 1, 2, 6, requires_grad=True)
    generated_loss(logits, generated, edited).backward()
    assert (-logits.grad[0, 0, 0]).sign().tolist() == [1, 1, 0, 0, -1, -1]


def test_the_pixel_branch_is_taught_directly(photos, tmp_path):
    pool = PhotoPool.from_folder(photos, tmp_path)
    task = FusionTask(replace(RECIPES["default"], examples=3, cells=4 * 64 * 96, context=False), pool, pool, 0, "cpu")
    task.loss(0, np.random.default_rng(0)).backward()
    assert task.network["fusion"].texture.generated.weight.grad.any()
