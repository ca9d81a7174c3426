"""Small additions to a camera's JPEG that an editor then saved with its colours whole."""

import io

import cv2
import numpy as np
import pytest
import simplejpeg
from click.testing import CliRunner
from PIL import Image
from scipy.fft import dctn

from pyforensics import Analyzer
from pyforensics.backends import cpu_backend
from pyforensics.evaluation.metrics import Confusion
from pyforensics.fusion.inference import Fused, Logits
from pyforensics.methods.comprint import mark_check
from pyforensics.methods.comprint.additions import find_additions
from pyforensics.methods.comprint.colour_steps import INTERPOLATED, REPEATED, ColourSteps
from pyforensics.methods.comprint.double_jpeg import evidence_map
from pyforensics.methods.scene import Scene
from pyforensics.methods.weights import read_weights
from pyforensics.training import mark_check as training
from pyforensics.training.cameras import Jpeg, standard_tables
from pyforensics.training.marks import MARKS, with_marks

CAMERA_QUALITY = 80
by_an_editor = Jpeg(standard_tables(96), subsampling=0)
PLACES = np.indices((20, 30)).reshape(2, -1).T + 1


@pytest.fixture(scope="module")
def camera_file(host_pixels):
    """The launch pad, lighter and with coloured grain: a plain sky shows no colour steps."""
    rng = np.random.default_rng(0)
    scene = cv2.resize(host_pixels, (1536, 1024), interpolation=cv2.INTER_CUBIC) * 0.6 + 50
    grain = cv2.resize(rng.normal(0, 9, (512, 768, 3)), (1536, 1024), interpolation=cv2.INTER_CUBIC)
    file = io.BytesIO()
    Image.fromarray(np.clip(scene + grain, 0, 255).astype(np.uint8)).save(file, "JPEG", quality=CAMERA_QUALITY)
    return file.getvalue()


@pytest.fixture(scope="module", params=["repeated", "interpolated"])
def opened(request, camera_file):
    return simplejpeg.decode_jpeg(camera_file, fastupsample=request.param == "repeated")


def with_an_object(pixels):
    """The photo's own content from elsewhere, turned and enlarged."""
    rows, columns = np.indices(pixels.shape[:2])
    alpha = np.clip((56 - np.hypot(rows - 300, columns - 400)) / 12, 0, 1)[..., None]
    other = cv2.warpAffine(pixels, cv2.getRotationMatrix2D((400, 380), 160, 1.1), pixels.shape[1::-1], flags=2)
    return np.rint(alpha * other + (1 - alpha) * pixels).astype(np.uint8), alpha[..., 0] > 0.5


def logits(pixels, threads=1):
    scene = Scene(cpu_backend(), pixels, threads=threads)
    with scene.crew:
        return [candidate.logit for candidate in find_additions(scene)]


def test_coefficients_are_jpegs_own(rng):
    pixels = rng.integers(256, size=(64, 80, 3), dtype=np.uint8)
    chroma = pixels[16:32, 32:48] @ np.array([[-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]]).T
    expected = dctn(chroma.reshape(8, 2, 8, 2, 2).mean(axis=(1, 3)), axes=(0, 1), norm="ortho").reshape(64, 2).T
    np.testing.assert_allclose(REPEATED.coefficients(pixels, np.array([[1, 2]]))[0], expected[:, 1:], atol=1e-3)


@pytest.mark.parametrize("halving", [REPEATED, INTERPOLATED])
def test_the_cameras_steps_are_read_from_the_editors_copy(camera_file, halving):
    pixels = by_an_editor(simplejpeg.decode_jpeg(camera_file, fastupsample=halving is REPEATED))
    found = ColourSteps.fit(halving.coefficients(pixels, PLACES))
    assert len(found.steps) >= 8
    np.testing.assert_array_equal(found.steps, standard_tables(CAMERA_QUALITY)[1].ravel()[1:][found.frequencies])


def test_a_photo_with_another_history_is_not_searched(camera_file):
    as_shot = simplejpeg.decode_jpeg(camera_file)
    resized = cv2.resize(as_shot, (1400, 900), interpolation=cv2.INTER_AREA)
    for pixels in (as_shot, by_an_editor(resized), np.zeros((512, 512, 3), np.uint8), as_shot[:128, :130].copy()):
        assert evidence_map(Scene(cpu_backend(), pixels)) is None


def test_a_small_addition_is_found_and_outlined_without_the_fusion(monkeypatch, opened):
    monkeypatch.setattr(Logits, "fused", lambda _, assessed: Fused(np.zeros(assessed.shape, np.float32), ()))
    analyzer, (edited, truth) = Analyzer(["comprint"], "cpu"), with_an_object(opened)
    result = analyzer.analyze(by_an_editor(edited))
    assert result.verdict == "spliced" and [region.methods for region in result.regions] == [("comprint",)]
    assert Confusion.of_mask(result.mask, truth).mcc > 0.7
    assert result.maps["comprint"][truth].mean() > 0.5
    assert analyzer.analyze(by_an_editor(opened)).verdict == "no_evidence"


def test_threads_change_nothing(opened):
    edited = by_an_editor(with_an_object(opened)[0])
    assert logits(edited) == logits(edited, threads=3) != []


@pytest.mark.parametrize("kind", MARKS)
def test_marks_are_left_alone(opened, kind):
    for rng in map(np.random.default_rng, range(2)):
        assert max(logits(by_an_editor(with_marks(opened, rng, kind=kind))), default=-1) < 0


def test_it_is_the_mark_check_that_spares_a_logo(monkeypatch, opened):
    marked = cv2.circle(opened.copy(), (400, 300), 70, (200, 60, 150), -1, cv2.LINE_AA)
    for line, text in enumerate(("NEWS", "24/7")):
        cv2.putText(marked, text, (348, 295 + 38 * line), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (90, 190, 80), 3, cv2.LINE_AA)
    assert max(logits(by_an_editor(marked))) < 0
    monkeypatch.setattr(mark_check, "photo_logits", lambda _, planes: np.full(len(planes), 9))
    assert max(logits(by_an_editor(marked))) > 2


def test_training_makes_weights_like_the_shipped_ones(photos, tmp_path):
    words = [photos, "--cache", tmp_path, "--out", tmp_path / "own.npz", "--pictures", 6, "--steps", 3]
    assert CliRunner().invoke(training.main, list(map(str, words)), catch_exceptions=False).exit_code == 0
    own, shipped = read_weights(tmp_path / "own.npz"), read_weights(mark_check.WEIGHTS_FILE)
    assert {name: values.shape for name, values in own.items()} == {name: one.shape for name, one in shipped.items()}
    assert own["weight_out"].any()
