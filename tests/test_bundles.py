import json
import shutil
from dataclasses import replace

import onnx
import pytest

from pyforensics import Analyzer, ModelError
from pyforensics.fusion.inputs import channel_names
from pyforensics.methods.registry import METHODS
from pyforensics.models import SHIPPED, Bundle, shipped_kinds


def edited(tmp_path, original, **changes):
    folder = shutil.copytree(SHIPPED / original, tmp_path / original)
    manifest = json.loads((folder / "bundle.json").read_text())
    (folder / "bundle.json").write_text(json.dumps(manifest | changes))
    return folder


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("model.onnx", lambda data: data[:-1], "damaged"),
        ("bundle.json", lambda data: data.replace(b'"format_version": 2', b'"format_version": 3'), "newer pyforensics"),
        ("bundle.json", lambda data: data.replace(b'"settings"', b'"other"'), "incomplete"),
        ("bundle.json", lambda data: data.replace(b'"kind": "sisl"', b'"kind": "ela"'), "unknown kind"),
        ("bundle.json", lambda data: data[:50], "cannot read"),
    ],
)
def test_a_spoilt_bundle_is_refused(tmp_path, name, spoil, message):
    shutil.copytree(SHIPPED / "sisl", tmp_path / "sisl")
    (tmp_path / "sisl" / name).write_bytes(spoil((SHIPPED / "sisl" / name).read_bytes()))
    with pytest.raises(ModelError, match=message):
        Analyzer(models=[tmp_path / "sisl"])


def test_edited_settings_lose_the_hash_and_the_threshold(tmp_path, spliced):
    shipped = Bundle.shipped("comprint")
    assert Analyzer(models=edited(tmp_path / "same", "comprint", recipe="renamed")).is_calibrated
    folder = edited(tmp_path, "comprint", settings=shipped.settings | {"separation": 0.1})
    assert Bundle.load(folder).sha256 != shipped.sha256
    result = Analyzer(models=folder).analyze(spliced)
    assert result.verdict == "inconclusive" and "calibrate" in result.reason


@pytest.mark.parametrize("engine", ["onnxruntime", "torch"])
def test_a_missing_tensor_is_an_error(tmp_path, engine):
    bundle = Bundle.shipped("comprint")
    model = onnx.load_from_string(bundle.onnx)
    model.graph.initializer.remove(next(one for one in model.graph.initializer if one.name == "expand.bias"))
    replace(bundle, onnx=model.SerializeToString()).save(tmp_path, {})
    with pytest.raises(ModelError, match=r"expand\.bias"):
        Analyzer(["comprint"], "cpu", models=tmp_path, engine=engine)


def test_a_fusion_that_needs_an_unknown_input_is_refused(tmp_path):
    channels = Bundle.shipped("fusion").channels
    with pytest.raises(ModelError, match=r"ela\.map"):
        Analyzer(models=edited(tmp_path, "fusion", channels=channels | {"cells": ["ela.map", *channels["cells"][1:]]}))


def test_the_shipped_fusion_names_what_lies_beneath_it():
    fusion = Bundle.shipped("fusion")
    assert fusion.built_on == {kind: Bundle.shipped(kind).sha256 for kind in shipped_kinds() if kind in METHODS}
    assert set(fusion.channels["cells"]) == set(channel_names(METHODS[name] for name in fusion.built_on))
