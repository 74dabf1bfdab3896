from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_egsis.errors import InputError
from napari_egsis.scoring.objects import OUTCOME_NAMES, outcome_map, score_objects, score_overlaps
from napari_egsis.scoring.overlaps import Overlaps


def row(text):
    return np.array([[0 if letter == "." else ord(letter) for letter in text]])


def figures(score):
    return astuple(score)[:-1]


def outcomes(prediction, truth):
    letters = {0: "."} | {kind: name[:2] for kind, name in OUTCOME_NAMES.items()}
    drawn = outcome_map(Overlaps.of(row(prediction), row(truth)))[0]
    return "".join({"me": "M"}.get(letters[kind], letters[kind][0]) for kind in drawn)


TRUTH = "aaaa.bbbb.cccc.ddee.ff..."
FOUND = "zzzz.yyy..xxww.vvvv....uu"


def test_an_example_worked_out_on_paper():
    score = score_objects(row(FOUND), row(TRUTH))
    assert figures(score) == pytest.approx((2 / 6, 2 / 6, 2 / 6, 1.75 / 6, 2, 4, 4, 1, 1))
    assert {t: one.matched for t, one in score.by_iou.items()} == {
        0.5: 2, 0.6: 2, 0.7: 2, 0.8: 1, 0.9: 1,
    }  # fmt: skip
    assert outcomes(FOUND, TRUTH) == "cccc.ccc..ssss.MMMM.mm.ff"


@pytest.mark.parametrize("tenths", range(5, 10))
def test_an_iou_at_the_threshold_is_no_match(tenths):
    truth = np.ones((1, 100), int)
    at, above = (truth * (np.arange(100) < 10 * tenths + more) for more in (0, 1))
    assert score_objects(at, truth).by_iou[tenths / 10].matched == 0
    assert score_objects(above, truth).by_iou[tenths / 10].matched == 1


def test_neither_a_false_nor_a_missed_object_hides_the_other():
    assert outcomes("aaaaa...b..", "..c...ddddd") == "ffmff.mmfmm"


def test_a_clump_of_many_is_one_merge():
    truth = np.arange(1, 31).reshape(5, 6)
    assert score_objects(np.ones_like(truth), truth).merges == 1
    assert score_objects(truth, np.ones_like(truth)).splits == 1


def slowly(prediction, truth, threshold):
    found, true = ([a == n for n in np.unique(a) if n] for a in (prediction, truth))
    ious = [(a & b).sum() / (a | b).sum() for a in found for b in true]
    hits = [iou for iou in ious if iou > threshold]
    tp, fp, fn = len(hits), len(found) - len(hits), len(true) - len(hits)
    splits, merges = (
        sum(sum(whole[part].mean() > 0.5 for part in parts) > 1 for whole in wholes)
        for wholes, parts in ((true, found), (found, true))
    )
    if not tp:
        return (0 if found or true else 1,) * 4 + (tp, fp, fn, splits, merges)
    precision, recall = tp / (tp + fp), tp / (tp + fn)
    f1 = 2 * precision * recall / (precision + recall)
    return precision, recall, f1, f1 * np.mean(hits), tp, fp, fn, splits, merges


@settings(max_examples=100)
@given(st.integers(0, 10**6), st.sampled_from([(12, 14), (4, 6, 6), (1, 30)]))
def test_it_agrees_with_the_obvious_way(seed, shape):
    rng = np.random.default_rng(seed)

    def with_boxes(labels, ids):
        for label in ids:
            labels[tuple(slice(n, n + rng.integers(1, 7)) for n in rng.integers(shape))] = label
        return labels

    truth = with_boxes(np.zeros(shape, np.uint8), range(1, rng.integers(12)))
    altered = with_boxes(truth.copy(), rng.integers(16, size=rng.integers(6)))
    ids = np.append(np.uint64(0), 2**64 - 1 - rng.integers(12, size=15).astype(np.uint64))
    prediction = np.asfortranarray(ids[altered])
    score = score_objects(prediction, truth)
    assert figures(score) == figures(score.by_iou[0.5])
    for threshold, one in score.by_iou.items():
        assert figures(one) == pytest.approx(slowly(prediction, truth, threshold))
    assert outcome_map(Overlaps.of(prediction, truth))[prediction > 0].all()


def test_a_hundred_thousand_objects_with_other_ids_are_perfect():
    truth = np.arange(100_001).repeat(4).reshape(-1, 11)
    ids = np.append(0, 10**12 + 977 * np.random.default_rng(0).permutation(100_000))
    assert figures(score_objects(ids[truth], truth)) == (1, 1, 1, 1, 100_000, 0, 0, 0, 0)


def test_an_id_in_two_frames_is_two_objects():
    truth, prediction = np.ones((2, 1, 3), int), np.array([[[1, 1, 1]], [[2, 2, 2]]])
    assert score_objects(prediction, truth).splits == 1
    apart = score_overlaps(Overlaps.of(prediction, truth, frames=1))
    assert (apart.f1, apart.matched) == (1, 2)


def test_no_objects():
    none, two = row("...."), row("a.bb")
    assert figures(score_objects(none, none)) == (1, 1, 1, 1, 0, 0, 0, 0, 0)
    assert figures(score_objects(none, two)) == (0, 0, 0, 0, 0, 0, 2, 0, 0)
    assert figures(score_objects(two * 1.0, none)) == (0, 0, 0, 0, 0, 2, 0, 0, 0)


@pytest.mark.parametrize(
    ("prediction", "truth", "message"),
    [
        ([[1, 2]], [[1], [2]], r"\(2, 1\).*\(1, 2\)"),
        ([[1, -2]], [[1, 2]], "The result must hold whole numbers from 0 up"),
        ([[1, 2]], [[0.5, np.nan]], "The truth must hold whole numbers"),
        ([["a"]], [[1]], "whole numbers"),
        ([[True, False]], [[1, 0]], "is a mask"),
        ([[]], [[]], "label images"),
        (1, 1, "label images"),
    ],
)
def test_bad_input_is_explained(prediction, truth, message):
    with pytest.raises(InputError, match=message):
        score_objects(prediction, truth)
