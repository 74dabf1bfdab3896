"""Strokes of only some classes on further slices keep what is known of the others."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest

import napari_egsis as egsis
from benchmarks.solids import heart, strokes
from tests.engine.propagation.test_propagation import iou

IMAGE, SEEDS, TRUTH, SPACING = heart(np.random.default_rng(0))
STROKES = np.array([strokes(plane) for plane in TRUTH])
SUBSETS = [subset for count in (1, 2, 3) for subset in combinations((1, 2, 3, 4), count)]


@cache
def segmenter():
    return egsis.Segmenter(IMAGE, spacing=SPACING)


def scores(seeds):
    labels = segmenter().segment(seeds)
    return np.array([iou(labels == own, own == TRUTH) for own in (2, 3, 4)])


def assert_no_class_suffers(seeds):
    assert (scores(seeds) > scores(SEEDS) - 0.04).all()


def test_one_marked_slice_gives_all_three_classes():
    assert scores(SEEDS).min() > 0.8


@pytest.mark.parametrize("slices", [[1], [7], [0, 1, 2, 3, 5, 6, 7, 8]])
@pytest.mark.parametrize("subset", SUBSETS)
def test_long_strokes_of_any_classes(subset, slices):
    seeds = SEEDS.copy()
    seeds[slices] = (STROKES * np.isin(STROKES, subset))[slices]
    assert_no_class_suffers(seeds)


@pytest.mark.parametrize("subset", SUBSETS)
def test_short_strokes_of_any_classes(subset):
    seeds = SEEDS.copy()
    for own in subset:
        seeds[7].flat[np.flatnonzero(STROKES[7] == own)[:12]] = own
    assert_no_class_suffers(seeds)


@pytest.mark.parametrize("share", [0.05, 0.4])
def test_all_objects_with_background_on_one_side_only(share):
    seeds, ground = SEEDS.copy(), np.flatnonzero(STROKES[7] == 1)
    seeds[7] = STROKES[7]
    seeds[7].flat[ground[: int((1 - share) * len(ground))]] = 0
    assert_no_class_suffers(seeds)


def test_a_class_that_is_first_marked_on_another_slice_stays_inside_the_known_background():
    seeds = np.where(SEEDS == 3, 0, SEEDS)
    seeds[5][STROKES[5] == 3] = 3
    assert (segmenter().segment(seeds) == 3).sum() < 1.5 * (TRUTH == 3).sum()


def test_strokes_beyond_a_blank_slice_restart_the_objects_without_flooding():
    image, seeds = IMAGE.copy(), SEEDS.copy()
    image[6], seeds[7] = image.min(), STROKES[7] * (STROKES[7] > 1)
    with pytest.warns(UserWarning, match="slice 6"):
        labels = egsis.segment(image, seeds, spacing=SPACING)
    assert min(iou(labels[7:] == own, TRUTH[7:] == own) for own in (2, 3, 4)) > 0.7
