"""A short stroke changes the error that it touches, and nothing else."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import napari_egsis as egsis
from napari_egsis.engine.runs import Runs
from napari_egsis.engine.seeded import method
from napari_egsis.engine.seeded.correction import view
from napari_egsis.engine.seeded.correction.strokes import split_corrections
from tests.support import disc, iou

SHAPE = (200, 240)


def cluttered(seed):
    rng = np.random.default_rng(seed)
    image = ndimage.gaussian_filter(rng.normal(size=(*SHAPE, 3)), (5, 5, 0))
    seeds = np.zeros(SHAPE, np.uint8)
    seeds[5:8, 10:230], seeds[98:101, 70:170], seeds[190:193, 10:130] = 1, 2, 3
    return image, seeds


def dabbed(seeds, place, value):
    return np.where(disc(seeds.shape, place, 2.5), np.uint8(value), seeds)


places = st.tuples(st.integers(15, 90) | st.integers(110, 180), st.integers(0, 239))


@given(st.integers(0, 100), places, st.integers(1, 3))
def test_a_dab_only_adds_to_its_class_from_the_classes_under_it(seed, place, value):
    image, seeds = cluttered(seed)
    segmenter, dab = egsis.Segmenter(image), disc(SHAPE, place, 2.5)
    before, after = segmenter.segment(seeds), segmenter.segment(dabbed(seeds, place, value))
    assert (after[dab | (after != before)] == value).all()
    assert np.isin(before[after != before], before[dab]).all()
    np.testing.assert_array_equal(after[seeds > 0], seeds[seeds > 0])


@given(st.lists(st.tuples(places, st.integers(1, 3)), min_size=2, max_size=5))
def test_the_result_does_not_depend_on_the_order_of_the_dabs(dabs):
    image, seeds = cluttered(0)
    segmenter = egsis.Segmenter(image)
    for place, value in dabs:
        seeds = dabbed(seeds, place, value)
        segmenter.segment(seeds)[:] = 9  # A caller may do with its result what it likes.
    np.testing.assert_array_equal(segmenter.segment(seeds), egsis.segment(image, seeds))
    best = segmenter.probabilities(seeds).argmax(axis=0) + 1
    np.testing.assert_array_equal(best, segmenter.segment(seeds))


def two_discs(scale=1):
    """The second disc has a color of its own, so it is background until it is dabbed."""
    shape = np.multiply(SHAPE, scale)
    first, second = (disc(shape, (100 * scale, x * scale), 35 * scale) for x in (60, 170))
    seeds = np.zeros(shape, np.uint8)
    seeds[5 * scale, 10 * scale : 230 * scale], seeds[100 * scale, 30 * scale : 90 * scale] = 1, 2
    image = 1.0 * first - second + np.random.default_rng(0).normal(0, 0.03, shape)
    return image, seeds, first, second


@pytest.mark.parametrize("scale", [1, 8])
def test_a_dab_costs_one_look_of_the_network_and_no_solve_of_the_graph(scale, monkeypatch):
    image, seeds, first, second = two_discs(scale)
    segmenter, looks, predict = egsis.Segmenter(image), [], view.predict
    assert iou(segmenter.segment(seeds), first + 1) > 0.99
    monkeypatch.setattr(method, "propagate", None)
    monkeypatch.setattr(view, "predict", lambda *given: looks.append(1) or predict(*given))
    seeds = dabbed(seeds, (100 * scale, 170 * scale), 2)
    assert iou(segmenter.segment(seeds), (first | second) + 1) > 0.99
    segmenter.segment(dabbed(seeds, (30, 30), 1))  # This agrees, and the first is remembered.
    assert len(looks) == 1


def test_a_dab_takes_back_what_another_added():
    image, seeds, first, second = two_discs()
    seeds = dabbed(seeds, (100, 150), 2)
    taken_back = egsis.segment(image, dabbed(seeds, (100, 195), 1)) == 1
    assert (taken_back & second).sum() > 100
    assert not (taken_back & first).any()


def test_a_dab_of_background_removes_a_look_alike_that_hangs_on_the_object():
    body, other = disc(SHAPE, (100, 80), 50), disc(SHAPE, (100, 155), 28)
    image = (body | other) + np.random.default_rng(0).normal(0, 0.03, SHAPE)
    seeds = np.zeros(SHAPE, np.uint8)
    seeds[5:8, 10:230], seeds[99:102, 45:115] = 1, 2
    assert iou(egsis.segment(image, seeds), (body | other) + 1) > 0.98
    assert iou(egsis.segment(image, dabbed(seeds, (100, 158), 1)), body + 1) > 0.95


def test_a_dab_outside_a_box_marks_only_itself():
    image, seeds, first, _ = two_discs()
    box = np.zeros(SHAPE, bool)
    box[55:145, 15:105] = True
    seeds = dabbed(seeds, (100, 170), 2)
    labels = egsis.segment_box(image, box, seeds=seeds)
    np.testing.assert_array_equal(labels[~box] == 2, seeds[~box] == 2)
    assert iou(labels, first + 1) > 0.97


def test_dabs_on_further_objects_take_each_one_whole():
    rng, centres = np.random.default_rng(1), [(60, 50), (60, 120), (140, 70), (140, 180)]
    discs = [disc(SHAPE, centre, 20) for centre in centres]
    light = sum(gain * one for gain, one in zip((1, 0.5, 0.35, 0.7), discs, strict=True))
    light = light * (1 + 1.5 * ndimage.gaussian_filter(rng.normal(size=SHAPE), 2))
    seeds = np.zeros(SHAPE, np.uint8)
    seeds[5:8, 10:230], seeds[59:62, 35:65] = 1, 2
    for centre in centres[1:]:
        seeds = dabbed(seeds, centre, 2)
    labels = egsis.segment(ndimage.gaussian_filter(light, 1) + rng.normal(0, 0.04, SHAPE), seeds)
    assert min(np.mean(labels[one] == 2) for one in discs) > 0.9


def test_two_touching_dabs_are_a_correction_beside_a_short_first_stroke():
    seeds = np.zeros(SHAPE, np.uint8)
    seeds[5:8, 10:230], seeds[99:102, 45:72] = 1, 2
    seeds = dabbed(dabbed(seeds, (60, 60), 2), (60, 65), 2)
    _, (correction,) = split_corrections(Runs.of(seeds), np.ones(2))
    assert correction.bounds().starts == (58, 58)


@pytest.mark.parametrize(("radius", "aside"), [(45, 0), (45, 25), (55, 0)])
def test_a_dab_fills_an_object_that_is_larger_than_the_first(radius, aside):
    first, second = disc(SHAPE, (50, 45), 30), disc(SHAPE, (130, 130), radius)
    seeds = np.zeros(SHAPE, np.uint8)
    seeds[5:8, 20:180], seeds[49:52, 20:70] = 1, 2
    image = first - 0.5 * second + np.random.default_rng(0).normal(0, 0.03, SHAPE)
    labels = egsis.segment(image, dabbed(seeds, (130, 130 + aside), 2))
    assert iou(labels, (first | second) + 1) > 0.98
