"""The decision, on made-up evidence."""

import numpy as np
import pytest

from pyforensics.decision.calibration import Calibration
from pyforensics.decision.verdict import decide
from pyforensics.fusion.inference import Logits, read_off
from pyforensics.image import load_image
from pyforensics.methods.base import Finding
from pyforensics.pipeline import Evidence, fusion_name
from pyforensics.view import View

SHAPE = 100, 150
SMALL, LARGE = np.s_[10:14, 10:14], np.s_[50:90, 70:140]
FUSION = fusion_name(["sisl"])
THRESHOLDS = Calibration({}, 999, {"any": {FUSION: np.linspace(-5, 0, 999).tolist()}}).thresholds([FUSION], FUSION)


def decided(seams, without_context=None):
    """`seams` has the seam logit around each of the two areas."""
    pasted, seam, assessed = np.full(SHAPE, -6, np.float32), np.full(SHAPE, -8, np.float32), np.ones(SHAPE, bool)
    for (rows, columns), logit in zip((SMALL, LARGE), seams, strict=True):
        pasted[rows, columns] = 5
        seam[rows.start - 3 : rows.stop + 3, columns.start - 3 : columns.stop + 3] = logit
    alone = None if without_context is None else np.full(SHAPE, without_context, np.float32)
    view = View.whole(load_image(np.zeros((400, 600, 3), np.uint8)))
    findings = {"sisl": Finding(np.zeros(SHAPE, np.float32), assessed)}
    evidence = Evidence(view, findings, assessed, None, "any", read_off(pasted, seam, assessed, alone), ("sisl",))
    return decide(evidence, THRESHOLDS, 0.02)


def test_a_tiny_area_scores_as_a_large_one():
    tiny, large = decided((4, -6)), decided((-6, 4))
    assert tiny.score == large.score > tiny.score_threshold
    assert [(one.x, one.y, one.width) for one in (*tiny.regions, *large.regions)] == [(40, 40, 16), (280, 200, 280)]


@pytest.mark.parametrize(
    ("area", "marked_side"), [(np.s_[25:, 25:125], 1), (np.s_[25:, 25:125], -1), (np.s_[:55, :], 1)], ids=str
)
def test_near_half_the_side_that_surrounds_the_other_is_not_the_pasted_one(area, marked_side):
    truth = np.zeros(SHAPE, bool)
    truth[area] = True
    logits = np.where(truth, 5, -5).astype(np.float32) * marked_side
    (candidate,) = read_off(logits, np.zeros(SHAPE, np.float32), np.ones(SHAPE, bool)).candidates
    assert np.array_equal(candidate.fields[0] > 0.5, truth)


def test_a_run_that_marked_the_host_does_not_cancel_the_other():
    truth = np.zeros(SHAPE, bool)
    truth[25:, 25:125] = True
    right = np.stack([np.where(truth, 1, -1), np.zeros(SHAPE)]).astype(np.float32)
    fused = Logits(from_traces=-8 * right, in_context=2 * right).fused(np.ones(SHAPE, bool))
    assert np.array_equal(fused.pasted > 0.9, truth)


def test_a_flagged_photo_also_shows_its_weaker_areas():
    assert [len(decided((4, logit)).regions) for logit in (-1, -3)] == [2, 1]


@pytest.mark.parametrize(("logit", "codes"), [(-0.5, ["near_miss"]), (-3, [])])
def test_a_near_miss_is_noted(logit, codes):
    decision = decided((logit, -6))
    assert decision.verdict == "no_evidence" and [note.code for note in decision.notes] == codes


@pytest.mark.parametrize(("without_context", "codes"), [(-4, ["context_alone"]), (1, [])])
def test_a_finding_that_rests_on_context_says_so(without_context, codes):
    assert [note.code for note in decided((4, -6), without_context).notes] == codes
