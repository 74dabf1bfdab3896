import numpy as np
import pytest
from skimage.draw import line

import napari_egsis as egsis
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage
from napari_egsis.engine.instances.proofreading.corrections import Proofreader, delete, merge
from tests.engine.instances.clumps import balls, chains, painted

IMAGE, _, TRUTH = chains()
RIGHT = (TRUTH * 1000)[None].astype(np.uint16)
FUSED = np.where(RIGHT == 3000, 2000, RIGHT)


def reader(objects):
    return Proofreader.of(ClassifierImage(IMAGE[None, None], None), objects)


def stroke(*ends):
    y, x = line(*ends)
    return np.array([0 * y, y, x])


def applied(objects, change, touched):
    """And no pixel of another object has changed."""
    after = objects.astype(change.labels.dtype)
    after[change.window.slices] = change.labels
    assert set(np.unique(objects[after != objects])) <= {0, *touched}
    return after


def is_right(objects, truth=TRUTH):
    return egsis.score_objects(objects.reshape(truth.shape), truth).by_iou[0.8].f1 == 1


def test_a_click_deletes_and_another_adds():
    fewer = applied(RIGHT, delete(RIGHT, (0, 55, 38)), [5000])
    assert np.array_equal(fewer, RIGHT * (RIGHT != 5000))
    again = applied(fewer, reader(fewer).add(fewer, (0, 53, 41), 70_000), [])
    assert again[0, 55, 38] == 70_000
    assert is_right(again)


def test_a_click_on_nothing_adds_a_small_disc():
    added = applied(RIGHT, reader(RIGHT).add(RIGHT, (0, 45, 85), 1), [])
    assert added[0, 45, 85] == 1
    assert 20 < np.count_nonzero(added == 1) < 320


def test_a_stroke_merges_and_closes_the_gap():
    halves = np.where((RIGHT == 1000) & (np.arange(100) > 22), 7, RIGHT)
    halves[0, :40, 22] = 0
    merged = applied(halves, merge(halves, stroke(20, 14, 20, 26)), [7])
    assert np.count_nonzero(merged != RIGHT) <= 2


def test_two_dabs_split_at_the_neck_and_not_halfway():
    as_objects = applied(FUSED, reader(FUSED).split(FUSED, [(0, 0), (20, 20), (53, 74)], 9), [2000])
    assert {as_objects[0, 20, 60], as_objects[0, 20, 78]} == {2000, 9}
    assert is_right(as_objects)


@pytest.mark.parametrize("ends", [(8, 71, 32, 67), (17, 70, 23, 70)])
def test_a_rough_or_short_line_splits_at_the_neck(ends):
    assert is_right(applied(FUSED, reader(FUSED).cut(FUSED, stroke(*ends), 9), [2000]))


def test_a_volume_is_corrected_from_one_slice():
    centres, spacing = [(7, 14, 14), (7, 40, 16), (7, 40, 31), (7, 14, 42)], (2, 1, 1)
    truth = balls((15, 54, 56), centres, 8.5, spacing)
    objects = np.array([0, 1, 2, 2, 0], np.uint8)[truth]
    own = Proofreader.of(
        ClassifierImage(painted(truth, spacing=spacing).image[None], spacing), objects
    )
    objects = applied(objects, own.add(objects, centres[3], 4), [])
    objects = applied(
        objects, own.cut(objects, np.add(stroke(32, 23, 48, 24), [[7], [0], [0]]), 3), [2]
    )
    assert egsis.score_objects(objects, truth).by_iou[0.7].f1 == 1


def test_the_doubts_start_with_the_errors():
    objects = np.where((FUSED == 1000) & (np.arange(100) > 20), 8, FUSED) * (FUSED != 7000)
    objects[0, 40:50, 80:90] = 9
    found = {doubt.label: doubt for doubt in reader(objects).suspected_errors(objects)[:5]}
    assert "missing" in found[0].reason
    assert TRUTH[found[0].place[1:]] == 7
    assert "two objects" in found[2000].reason
    assert "may be false" in found[9].reason
    assert any("one object" in found[half].reason for half in {8, 1000} & set(found))
    assert not reader(RIGHT).suspected_errors(RIGHT)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: delete(RIGHT, (0, 1, 1)), "no object"),
        (lambda: delete(RIGHT, (0, -4, 1)), "outside"),
        (lambda: merge(RIGHT, stroke(20, 15, 20, 25)), "through all"),
        (lambda: reader(RIGHT).add(RIGHT, (0, 20, 20), 9), "already"),
        (lambda: reader(RIGHT).split(RIGHT, [(0, 0), (20, 20), (20, 60)], 9), "each of its parts"),
        (lambda: reader(RIGHT).cut(RIGHT, stroke(2, 2, 2, 9), 9), "across"),
        (lambda: reader(0 * RIGHT), "Paint a few"),
    ],
)
def test_a_slip_gets_a_message(act, message):
    with pytest.raises(egsis.InputError, match=message):
        act()
