import hashlib
import io
import json
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
from PIL import Image

from pyforensics import Analyzer, ModelError
from pyforensics.architectures import from_bundle
from pyforensics.colour import IMAGENET_DEVIATION, IMAGENET_MEAN
from pyforensics.image.photo import ORIENTATIONS
from pyforensics.models import SHIPPED, backbone


def test_without_the_backbone_each_result_says_how_to_get_it(monkeypatch, cli, spliced, tmp_path):
    monkeypatch.setenv("PYFORENSICS_BACKBONE", str(tmp_path))
    result = Analyzer().analyze(spliced)
    assert result.verdict == "spliced" and "context" not in result.provenance["methods"]
    assert [note.code for note in result.notes if "pyforensics download" in note.text] == ["missing_backbone"]
    assert "missing_backbone" not in [note.code for note in Analyzer(["sisl"]).analyze(spliced).notes]
    with pytest.raises(ModelError, match="pyforensics download"):
        Analyzer(["context"])
    (tmp_path / "model.safetensors").write_bytes(b"something else")
    assert "damaged" in cli("analyze", spliced).stderr


def test_a_folder_of_the_users_serves_even_through_a_link(with_context, monkeypatch, result, spliced, tmp_path):
    (tmp_path / "model.safetensors").symlink_to(backbone.backbone_folder() / "model.safetensors")
    monkeypatch.setenv("PYFORENSICS_BACKBONE", str(tmp_path / "nothing"))
    for engine in ("onnxruntime", "torch"):
        found = Analyzer(device="cpu", engine=engine, backbone=tmp_path).analyze(spliced)
        assert abs(found.maps["context"] - result.maps["context"]).max() < 0.01


def test_the_backbones_weights_are_not_shipped():
    assert sum(path.stat().st_size for path in (SHIPPED / "context").iterdir()) < 3_000_000


def test_download_checks_what_it_fetches(monkeypatch, tmp_path):
    served, calls = [b"tampered", b"weights"], []
    pinned = {"repository": "a/b", "revision": "c", "file": "w", "sha256": hashlib.sha256(b"weights").hexdigest()}

    def fetch(repository, file, revision, local_dir, token):
        calls.append((repository, revision, token))
        Path(local_dir, file).write_bytes(served.pop(0))
        return str(Path(local_dir, file))

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fetch)
    with pytest.raises(ModelError, match="SHA-256"):
        backbone.download(pinned, tmp_path)
    assert not list(tmp_path.iterdir())
    for _ in range(2):
        assert backbone.download(pinned, tmp_path).read_bytes() == b"weights"
    assert calls == [("a/b", "c", False)] * 2
    (tmp_path / "w").write_bytes(b"a model of the user's")
    with pytest.raises(ModelError, match="another folder"):
        backbone.download(pinned, tmp_path)


def test_the_backbone_computes_what_its_makers_do(with_context, spliced, tmp_path):
    from transformers import Dinov2Config, Dinov2Model

    bundle = with_context.bundles["context"]
    Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518).save_pretrained(tmp_path)
    (tmp_path / "model.safetensors").symlink_to(backbone.backbone_folder() / "model.safetensors")
    theirs = Dinov2Model.from_pretrained(tmp_path, local_files_only=True)
    pixels = np.asarray(Image.open(spliced).resize((84, 56)), np.float32)
    tokens = torch.from_numpy(pixels.reshape(4, 14, 6, 14, 3).transpose(0, 2, 4, 1, 3).reshape(1, 4, 6, -1))
    with torch.no_grad():
        levels = torch.from_numpy((pixels - IMAGENET_MEAN) / IMAGENET_DEVIATION).permute(2, 0, 1)[None]
        states = theirs(levels, output_hidden_states=True).hidden_states
        found = from_bundle(bundle).backbone(tokens).flatten(1, 2)
    expected = torch.cat([torch.nn.functional.layer_norm(states[block][:, 1:], (384,)) for block in (4, 8)], dim=2)
    torch.testing.assert_close(found, expected.clamp(-127 / 16, 127 / 16), atol=2e-3, rtol=0)


@pytest.mark.parametrize("orientation", [3, 6, 7])
def test_it_sees_the_picture_upright(with_context, result, spliced_pixels, orientation):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    Image.fromarray(ORIENTATIONS[orientation].undo(spliced_pixels)).save(file, "PNG", exif=exif, compress_level=1)
    found = with_context.analyze(file.getvalue()).maps["context"]
    assert np.corrcoef(found.ravel(), result.maps["context"].ravel())[0, 1] > 0.97


def test_a_fusion_refuses_a_head_that_it_was_not_trained_with(with_context, tmp_path):
    manifest = json.loads((SHIPPED / "context" / "bundle.json").read_text())
    (tmp_path / "bundle.json").write_text(json.dumps(manifest | {"settings": {"other": 1}}))
    (tmp_path / "model.onnx").symlink_to(SHIPPED / "context" / "model.onnx")
    with pytest.raises(ModelError, match="trained together"):
        Analyzer(models=tmp_path)
