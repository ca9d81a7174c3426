import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from pyforensics import Analyzer, ModelError
from pyforensics.training import loop
from pyforensics.training.losses import pair_loss, simclr_loss
from pyforensics.training.photos import PhotoPool
from pyforensics.training.run import RECIPES, TASKS, recipe_for, train_bundle
from pyforensics.training.splices import AFTERWARDS, synthesise

QUICK = {"validations": 1, "validation_images": 2}
TINY_PLAIN = {"network.layers": 3, "network.width": 16, "patches": 4}


@pytest.fixture(scope="module")
def pool(photos, tmp_path_factory):
    return PhotoPool.from_folder(photos, tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    torch.set_num_threads(1)  # these networks are too small for more to help


def task_for(pool, kind, name, changes):
    return TASKS[kind](recipe_for(kind, name, QUICK | changes), pool, pool, 0, "cpu")


def mean_loss(task, step):
    task.network.train()
    with torch.no_grad():
        return np.mean([task.loss(step, np.random.default_rng(seed)).item() for seed in range(6)])


def test_the_paper_recipe_has_the_papers_settings(pool):
    task = TASKS["sisl"](RECIPES["sisl"]["paper"], pool, pool, 0, "cpu")
    assert (task.recipe.pairs, task.recipe.temperature, task.recipe.inputs) == (256, 0.9, ("real_part",))
    assert sum(weights.numel() for weights in task.network.parameters()) == 11_176_512 + 513 * 256  # ResNet-18
    rates = [loop.learning_rate(task, step) for step in range(task.recipe.steps)]
    assert rates[0] < 1e-5 and (max(rates), rates[-1]) == pytest.approx((1e-3, 1e-5))


def test_losses_follow_their_equations():
    first, second = torch.nn.functional.normalize(
        torch.randn(2, 5, 4, generator=torch.Generator().manual_seed(0)), dim=2
    )
    across = (first @ second.T / 0.9).exp()
    torch.testing.assert_close(pair_loss(first, second, 0.9), -(across.diag() / across.sum(1)).log().mean())
    both = torch.cat([first, second])
    others = (both @ both.T / 0.9).exp().fill_diagonal_(0).sum(1)
    torch.testing.assert_close(simclr_loss(first, second, 0.9), -(across.diag().repeat(2) / others).log().mean())


@pytest.mark.parametrize(
    ("kind", "name", "changes", "share"),
    [
        ("sisl", "default", {"steps": 60, "pairs": 16, "fresh_examples": 0.2}, 0.7),
        ("sisl", "paper", {"steps": 40, "network.width": 8}, 0.95),
        ("comprint", "default", {"steps": 80, "classes": 5, "patches": 4}, 0.9),
        ("comprint", "high-qf-rec", {"steps": 80, "patches": 4}, 0.9),
        ("comprint", "paper", TINY_PLAIN | {"steps": 40, "pretraining_steps": 0}, 0.9),
        ("fusion", "default", {"steps": 30, "examples": 12, "cells": 1, "context": False}, 0.7),
        ("outline", "default", {"steps": 40, "examples": 8, "outlines": 8, "network.width": 8}, 0.7),
        ("overlay", "default", {"steps": 60, "examples": 8, "areas": 16, "network.width": 8}, 0.7),
    ],
)
def test_it_learns(pool, tmp_path, kind, name, changes, share):
    task = task_for(pool, kind, name, changes)
    before = mean_loss(task, 0)
    loop.train(task, tmp_path)
    assert mean_loss(task, 0) < share * before


@pytest.mark.parametrize(("name", "changes"), [("high-qf", {"patches": 4}), ("paper", TINY_PLAIN)])
def test_pretraining_beats_a_constant_guess(pool, tmp_path, name, changes):
    task = task_for(pool, "comprint", name, changes | {"steps": 0, "pretraining_steps": 250, "learning_rate": 0.01})
    loop.train(task, tmp_path)
    learnt = mean_loss(task, 0)
    *_, last_weights, _ = task.network.parameters()
    last_weights.data.zero_()
    assert learnt < 0.97 * mean_loss(task, 0)


def test_an_interrupted_run_ends_as_an_unbroken_one(monkeypatch, pool, tmp_path):
    monkeypatch.setattr(loop, "SAVE_EVERY", 2)
    unbroken, broken, resumed = (task_for(pool, "sisl", "default", {"steps": 7, "pairs": 8}) for _ in range(3))
    loop.train(unbroken, tmp_path / "unbroken")
    steps = []
    for task in (broken, resumed):

        def loss(step, rng, task=task, real=task.loss):
            steps.append(step)
            if task is broken and step == 5:
                raise KeyboardInterrupt
            return real(step, rng)

        task.loss = loss
    with pytest.raises(KeyboardInterrupt):
        loop.train(broken, tmp_path / "broken")
    loop.train(resumed, tmp_path / "broken")
    assert steps[6:] == [4, 5, 6]
    torch.testing.assert_close(resumed.network.state_dict(), unbroken.network.state_dict(), rtol=0, atol=0)
    with pytest.raises(ModelError, match="another recipe"):
        loop.train(task_for(pool, "sisl", "default", {"steps": 8}), tmp_path / "broken")


@pytest.mark.parametrize(
    ("kind", "name", "changes"),
    [
        *(("sisl", name, {"network.width": 4}) for name in RECIPES["sisl"] if name != "default"),
        ("comprint", "wide-qf", {"patches": 2}),
        ("comprint", "paper", TINY_PLAIN | {"pretraining_steps": 1}),
    ],
)
def test_variants_train_export_and_run(photos, spliced, tmp_path, kind, name, changes):
    bundle = train_bundle(kind, recipe_for(kind, name, QUICK | changes | {"steps": 2}), tmp_path, photos, device="cpu")
    first, second = (
        Analyzer([kind], "cpu", models=[bundle], engine=e).analyze(spliced) for e in ("onnxruntime", "torch")
    )
    assert first.provenance["models"][kind]["recipe"] == name and np.isfinite(first.heatmap).all()
    assert first.verdict == "inconclusive" and "calibrate" in first.reason
    assert abs(first.maps[kind] - second.maps[kind]).mean() < 0.02
    assert b"site-packages" not in (bundle / "model.onnx").read_bytes()


def test_from_the_command_line_to_a_verdict(cli, photos, spliced, tmp_path):
    settings = ["--steps", 3, "--set", "pairs=8", "--set", "validation_images=2"]
    assert cli("train", "sisl", photos, "--out", tmp_path, *settings).exit_code == 0
    script = Path(__file__).parents[1] / "export" / "to_onnx.py"
    subprocess.run([sys.executable, script, tmp_path / "best.pt", "--out", tmp_path / "mine"], check=True)
    assert cli("calibrate", photos, "--model", tmp_path / "mine", "--out", tmp_path / "c.json").exit_code == 0
    assert Analyzer(models=tmp_path / "mine", calibration=tmp_path / "c.json").analyze(spliced).reason is None
    for wrong in (["--recipe", "none"], ["--set", "colour=red"], ["--set", "pairs=many"], ["--set", "network.wide=1"]):
        assert cli("train", "sisl", photos, *wrong).exit_code == 2


@pytest.mark.parametrize("afterwards", AFTERWARDS)
def test_a_synthetic_splice_differs_from_its_host_under_its_mask(pool, afterwards):
    for seed in range(5):
        host, spliced = (
            synthesise(pool, (192, 256), np.random.default_rng(seed), s, afterwards) for s in (False, True)
        )
        assert not host.mask.any() and 0.004 < spliced.mask.mean() < 0.56 and spliced.pixels.shape == (192, 256, 3)
        if afterwards == "lossless":
            changed = abs(spliced.pixels - host.pixels.astype(int))
            assert changed[spliced.mask].mean() > 10 * changed[~spliced.mask].mean()
