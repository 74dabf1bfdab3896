import numpy as np
import pytest
from scipy import ndimage
from sklearn import metrics

import napari_egsis as egsis
from napari_egsis.scoring.metrics import error_map
from napari_egsis.scoring.pairing import pair
from tests.support import disc

RESULT = np.array([[1, 1, 2, 2, 2, 2, 1, 1]])
MASK = np.array([[0, 0, 0, 1, 1, 1, 1, 1]])


def four(score):
    return score.precision, score.recall, score.f1, score.iou


@pytest.mark.parametrize("truth", [MASK, MASK * 255, MASK > 0, MASK + 1, MASK * 1.0, MASK * 65535])
@pytest.mark.parametrize("result", [RESULT, RESULT == 2, (RESULT == 2) * 255, RESULT * 4 + 1])
def test_every_encoding_gives_the_score_worked_out_on_paper(result, truth):
    assert four(egsis.score(result, truth)) == pytest.approx((3 / 4, 3 / 5, 2 / 3, 1 / 2))


def test_mixed_pixels():
    truth = np.array([[0, 0, 128, 255, 255, 255, 255, 255]])
    ignored = egsis.score(RESULT, truth)
    assert ignored.iou == pytest.approx(3 / 5)
    assert "object: result 2 = truth 255; left out: truth 128" in ignored.pairing
    assert egsis.score(RESULT, truth, mixed="foreground").iou == pytest.approx(4 / 6)


@pytest.mark.parametrize("shift", [0, 1])
def test_many_classes_match_scikit_learn(shift):
    result, truth = np.random.default_rng(0).integers(1, 5, (2, 30, 30))
    found = egsis.score(result, truth - shift)
    functions = (
        metrics.precision_score,
        metrics.recall_score,
        metrics.f1_score,
        metrics.jaccard_score,
    )
    options = {"labels": [2, 3, 4], "average": "macro"}
    expected = [f(truth.ravel(), result.ravel(), **options) for f in functions]
    assert four(found) == pytest.approx(expected)
    assert list(found.classes) == [2 - shift, 3 - shift, 4 - shift]


def test_zero_among_class_ids_is_left_out():
    truth = np.array([[1, 1, 0, 2, 2, 2, 1, 1]])
    assert egsis.score(RESULT, truth).iou == 1
    assert egsis.score(RESULT, truth, truth_background=0).iou == pytest.approx(3 / 8)


def test_a_class_that_the_result_misses_scores_zero():
    found = egsis.score([[1, 2, 2, 1]], [[1, 2, 2, 3]])
    assert {label: one.iou for label, one in found.classes.items()} == {2: 1, 3: 0}


@pytest.mark.parametrize(
    ("result", "truth", "value"),
    [(0 * MASK + 1, MASK, 0), (RESULT, 0 * MASK, 0), (0 * MASK + 1, 0 * MASK, 1)],
)
def test_empty_masks_have_the_documented_values(result, truth, value):
    found = egsis.score(result, truth)
    assert (*four(found), found.boundary_f) == (value,) * 5
    assert found.hd95 == pytest.approx((1 - value) * np.hypot(1, 8))


@pytest.mark.parametrize(
    ("result", "truth", "message"),
    [
        (RESULT, MASK.T, r"\(8, 1\).*\(1, 8\).*EXIF"),
        (RESULT, MASK / 2, "whole numbers"),
        ([[1, 2, 3, 3]], [[0, 10, 20, 30]], "cannot be paired"),
        (np.ones((1, 12)), [[0, 1, 2, 3, 250, 251, 252, 253, 254, 255, 255, 255]], "stray levels"),
    ],
)
def test_what_cannot_be_paired_is_refused(result, truth, message):
    with pytest.raises(egsis.InputError, match=message):
        egsis.score(result, truth)


def test_outline_metrics_on_paper():
    """Two straight outlines, three pixels of 0.5 units apart."""
    columns = np.broadcast_to(np.arange(20), (10, 20))
    near, far = (
        egsis.score(columns > 5, columns > 8, spacing=(2, 0.5), tolerance=t) for t in (1.5, 1)
    )
    assert (near.hd95, near.boundary_f, far.boundary_f) == (1.5, 1, 0)


def test_outline_metrics_match_distance_transforms():
    masks, spacing = [disc((30, 40, 40), (15, 20, x), r) for x, r in ((18, 9), (21, 11))], (3, 1, 1)
    edges = [mask & ~ndimage.binary_erosion(mask) for mask in masks]
    ways = [ndimage.distance_transform_edt(~b, spacing)[a] for a, b in (edges, edges[::-1])]
    precision, recall = (np.mean(way <= 2) for way in ways)
    found = egsis.score(*masks, spacing=spacing)
    assert found.hd95 == pytest.approx(max(np.percentile(way, 95) for way in ways))
    assert found.boundary_f == pytest.approx(2 * precision * recall / (precision + recall))


def test_band_error_counts_open_unmixed_pixels():
    truth, seeds = [[0, 0, 0, 128, 255, 255, 255, 255]], [[1, 0, 0, 0, 0, 2, 0, 2]]
    assert egsis.score(RESULT, truth, seeds=seeds).band_error == 2 / 4
    assert egsis.score(RESULT, truth).band_error is None


def test_error_map():
    assert error_map(pair([[1, 2, 1, 2, 3]], [[1, 1, 2, 3, 3]])).tolist() == [[0, 1, 2, 3, 0]]
