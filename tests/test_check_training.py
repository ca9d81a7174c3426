"""A check of the fusion's areas can be trained on one's own photos."""

import pytest

from pyforensics import Analyzer


@pytest.mark.parametrize(
    ("kind", "sizes"), [("outline", ("examples=16", "outlines=4")), ("overlay", ("examples=4", "areas=4"))]
)
def test_a_check_of_ones_own_is_trained_and_needs_its_own_calibration(cli, photos, spliced, tmp_path, kind, sizes):
    changes = (*sizes, "validation_images=2", "validations=1", "network.width=4")
    options = [word for change in changes for word in ("--set", change)]
    assert cli("train", kind, photos, "--out", tmp_path, "--steps", "2", *options).exit_code == 0
    result = Analyzer(["sisl"], "cpu", models=[tmp_path / "model"]).analyze(spliced)
    assert not result.provenance["models"][kind]["shipped"]
    assert result.verdict == "inconclusive" and "calibrate" in result.reason
