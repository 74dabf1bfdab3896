"""The right score or a question, and never another score."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_egsis as egsis
from tests.support import disc

A, B, C = (disc((60, 120), (30, x), 15) for x in (20, 60, 100))
RING = disc((60, 120), (30, 20), 18) & ~A
ROWS, COLUMNS = np.indices(A.shape)
NEAR = np.roll(A, 2, axis=1)
NEAR_IOU = (A & NEAR).sum() / (A | NEAR).sum()


@pytest.mark.parametrize(
    ("result", "truth", "expected"),
    [
        (1 + (A | B | C), A + 2 * B + 3 * C, 1),
        (1 + (A | B), A + 2 * B, 1),
        (1 + A, A + 2 * B, 0.5),
        (1 + A + 2 * B, A + 2 * B, 1),
        (1 + A, (1 + A) * ~RING, 1),
        (255 * A, (1 + A) * ~RING, 1),
        (1 + A, (1 + A) * (ROWS % 9 == 0), 1),
        (1 + A, (1 + A) * (COLUMNS < 50), 1),
        (1 + A + 2 * B, 100 * A + 255 * B, 1),
        (A + 2 * B, A + 2 * B, 1),
    ],
    ids=range(10),
)
def test_what_the_arrays_settle(result, truth, expected):
    assert egsis.score(result, truth).iou == expected


@given(
    erased=st.integers(0, 400),
    ids=st.sampled_from([(1, 2), (5, 9)]),
    truth=st.sampled_from([255 * A, A, 1 + A]),
)
def test_erasing_background_changes_no_score(erased, ids, truth):
    result = np.array(ids)[NEAR.astype(int)]
    result.reshape(-1)[:erased] = 0
    assert egsis.score(result, truth).iou == pytest.approx(NEAR_IOU)


def test_an_erased_pixel_beside_a_truth_that_leaves_some_out():
    assert egsis.score((1 + A) * (ROWS + COLUMNS > 0), (1 + A) * ~RING).iou == 1


@pytest.mark.parametrize(
    ("result", "truth", "answers"),
    [
        (
            1 + A,
            15 * A + 255 * RING,
            {("void", 255): 1, ("void", "none"): A.sum() / (A | RING).sum()},
        ),
        (1 + B, A + 2 * B, {("truth_background", 0): 0.5, ("truth_background", 1): 1}),
        (
            (1 + A) * (COLUMNS < 80),
            255 * A,
            {("prediction_background", 1): 1, ("prediction_background", 0): A.sum() / (60 * 80)},
        ),
    ],
    ids=["void", "truth", "result"],
)
def test_what_they_leave_open_is_asked(result, truth, answers):
    for (option, answer), expected in answers.items():
        with pytest.raises(egsis.InputError, match=f"Say which: set {option}"):
            egsis.score(result, truth)
        assert egsis.score(result, truth, **{option: answer}).iou == pytest.approx(expected)


def test_ids_that_fit_only_if_a_small_0_is_background():
    truth = np.select([A, B, COLUMNS < 100], [2, 3, 1])
    with pytest.raises(egsis.InputError, match="truth_background"):
        egsis.score(np.where(truth == 1, 1, truth + 1), truth)


def test_seeds_settle_the_truths_background():
    seeds = 2 * disc(A.shape, (30, 60), 3) + (ROWS == 2)
    assert egsis.score(1 + B, A + 2 * B, seeds=seeds).iou == 0.5


def test_no_answer_turns_into_another_on_a_few_pixels():
    """The truth's 0 grows from one column to nearly all, beside a result that misses its 1."""
    readings = []
    for width in range(1, 100):
        truth = np.where(C, 2, width <= COLUMNS)
        try:
            readings.append(egsis.score(1 + C, truth).pairing.split(";")[0])
        except egsis.InputError:
            readings.append("question")
    assert {*readings} == {"background: result 1 = truth 1", "question"}


@pytest.mark.parametrize("void", [-1, 0, 7, 255])
def test_any_label_can_be_void(void):
    truth = np.where(RING, void, 1 + A)
    assert egsis.score(1 + (A | RING), truth, void=void).iou == 1
    assert egsis.agreement(1 + A, [truth, truth], void=void).references.iou == 1
    assert egsis.count_clicks(lambda _: 1 + A, truth, goals=[1], void=void) == {1: 2}


def test_clicks_are_not_counted_on_a_guess():
    for truth in (15 * A + 255 * RING, np.where(B, 2, COLUMNS < 60)):
        with pytest.raises(egsis.InputError, match="Say which"):
            egsis.count_clicks(lambda seeds: seeds, truth)


@pytest.mark.parametrize("count", [1, 3, 12])
def test_a_few_soft_pixels_are_rounded(count):
    truth = 255 * A
    truth[14, 14 : 14 + count] = 1 + 9 * np.arange(count)
    found = egsis.score(1 + NEAR, truth)
    assert found.iou == pytest.approx(NEAR_IOU)
    assert f"{count} soft pixels" in found.pairing


@pytest.mark.parametrize("count", [9, 20])
def test_many_classes_spread_over_all_levels(count):
    classes = np.minimum(COLUMNS // 2, count - 1)  # The last is the largest.
    truth = np.linspace(0, 255, count).round()[classes]
    assert egsis.score(1 + classes, truth).iou == 1
    assert egsis.score(classes > 0, truth).iou == 1


@pytest.mark.parametrize("options", [{"void": "255"}, {"void": 1, "truth_background": 1}])
def test_a_senseless_void_is_refused(options):
    with pytest.raises(egsis.InputError, match="void"):
        egsis.score(A, A, **options)
