"""SAM's masks as evidence, with a stand-in whose masks are known."""

import threading

import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.engine.image.layout import find_layout
from napari_egsis.engine.progress import silent
from napari_egsis.engine.sam import method
from napari_egsis.engine.sam.crops import CELLS
from napari_egsis.engine.sam.embeddings import EmbeddingCache, EmbeddingPending
from napari_egsis.engine.sam.marks import marks_in
from napari_egsis.engine.sam.predictor import INSIDE, Mask
from napari_egsis.engine.seeded.prepared import Prepared
from tests.engine.sam import stand_in
from tests.support import disc

PRIOR = egsis.Settings(prior="sam2")
SHAPE = (120, 200)
LEFT, RIGHT = disc(SHAPE, (60, 50), 30), disc(SHAPE, (60, 150), 30)


@pytest.fixture(autouse=True)
def _stand_in(monkeypatch):
    stand_in.install(monkeypatch)


def iou(labels, mask, label=2):
    return np.sum((labels == label) & mask) / np.sum((labels == label) | mask)


def two_tone():
    """Two objects whose upper halves are white and whose lower ones are black, on grey."""
    image = np.full(SHAPE, 0.5)
    image[LEFT | RIGHT] = 1
    image[60:][(LEFT | RIGHT)[60:]] = 0
    return image + np.random.default_rng(0).normal(0, 0.01, SHAPE)


def clicks(*places, shape=SHAPE):
    seeds = np.zeros(shape, np.uint16)
    for y, x, label in places:
        seeds[disc(shape, (y, x), 3)] = label
    return seeds


def strokes(background=1, foreground=2):
    seeds = np.zeros(SHAPE, np.uint8)
    seeds[5:8, 10:190], seeds[44:47, 35:65] = background, foreground
    return seeds


def test_one_click_is_enough_and_only_with_the_prior():
    seeds = clicks((45, 50, 7))
    labels = egsis.segment(two_tone(), seeds, settings=PRIOR)
    assert np.unique(labels).tolist() == [1, 7]
    assert iou(labels, LEFT, 7) > 0.97
    with pytest.raises(egsis.InputError, match="only one class"):
        egsis.segment(two_tone(), seeds)


@pytest.mark.parametrize(
    ("seeds", "cause"), [(clicks(), "no seeds"), (clicks((5, 5, 1)), "only one")]
)
def test_the_background_alone_is_not_enough(seeds, cause):
    with pytest.raises(egsis.InputError, match=cause):
        egsis.segment(two_tone(), seeds, settings=PRIOR)


@pytest.mark.parametrize("second", [2, 3])
def test_clicks_on_two_objects_leave_a_background_between_them(second):
    segmenter, seeds = (
        egsis.Segmenter(two_tone(), settings=PRIOR),
        clicks((45, 50, 2), (75, 150, second)),
    )
    labels = segmenter.segment(seeds)
    assert (labels == 1 + LEFT + (second - 1) * RIGHT).mean() > 0.99
    assert np.array_equal(segmenter.probabilities(seeds).argmax(axis=0) + 1, labels)


@pytest.mark.parametrize("ids", [(1, 2), (2, 1), (9, 5)])
def test_strokes_keep_their_ids_and_the_one_around_the_others_is_the_background(ids):
    labels = egsis.segment(two_tone(), strokes(*ids), settings=PRIOR)
    assert set(np.unique(labels)) == set(ids)
    assert iou(labels, LEFT, ids[1]) > 0.97
    assert iou(egsis.segment(two_tone(), strokes(*ids)), LEFT, ids[1]) < 0.8


def test_a_stroke_overrules_the_mask_beyond_its_own_pixels():
    seeds = strokes()
    seeds[74:77, 38:62] = 1
    labels = egsis.segment(two_tone(), seeds, settings=PRIOR)
    assert np.array_equal(labels[seeds > 0], seeds[seeds > 0])
    assert iou(labels, LEFT & (np.arange(120) < 60)[:, None]) > 0.9


def test_a_box_alone_is_enough_and_nothing_outside_it_is_taken():
    box = np.zeros(SHAPE, bool)
    box[25:95, 15:70] = True
    labels = egsis.segment_box(two_tone(), box, settings=PRIOR)
    assert iou(labels, LEFT & box) > 0.97
    assert (labels[~box] == 1).all()


def test_the_graph_answers_where_sam_sees_nothing(monkeypatch):
    blind = [Mask(np.full((CELLS, CELLS), -8, np.float32), 0.9)]
    monkeypatch.setattr(stand_in.StandIn, "masks", lambda *_: list(blind))
    segmenter = egsis.Segmenter(1.0 * LEFT, settings=PRIOR)
    assert iou(segmenter.segment(clicks((60, 50, 2))), LEFT) > 0.97
    assert iou(segmenter.segment_box(disc(SHAPE, (60, 50), 42)), LEFT) > 0.97


@pytest.mark.parametrize("ring", [False, True])
def test_a_hollow_mask_in_a_box_counts_only_if_it_is_not_the_ground(monkeypatch, ring):
    shape = (CELLS, CELLS)
    box, inner = disc(shape, (128, 128), 80), disc(shape, (128, 128), 55)
    hollow = [Mask(np.where(box & ~inner, 8, -8).astype(np.float32), 0.9)]
    monkeypatch.setattr(stand_in.StandIn, "masks", lambda *_: list(hollow))
    image, wanted = (box, box & ~inner) if ring else (inner, inner)
    assert iou(egsis.segment_box(1.0 * image, box, settings=PRIOR), wanted) > 0.95


def test_strokes_on_two_objects_leave_a_background_between_them():
    seeds = np.zeros(SHAPE, np.uint8)
    seeds[44:47, 35:65], seeds[44:47, 135:165] = 2, 3
    labels = egsis.segment(two_tone(), seeds, settings=PRIOR)
    assert (labels == 1 + LEFT + 2 * RIGHT).mean() > 0.99


def test_look_alikes_are_still_found_beyond_the_mask():
    settings = egsis.Settings(prior="sam2", reach="image")
    labels = egsis.segment(1.0 * (LEFT | RIGHT), clicks((60, 50, 2)), settings=settings)
    assert iou(labels, LEFT | RIGHT) > 0.95


def test_a_dab_reaches_the_network_as_its_centre(monkeypatch):
    asked, masks = [], stand_in.StandIn.masks
    monkeypatch.setattr(stand_in.StandIn, "masks", lambda s, p: asked.append(p) or masks(s, p))
    egsis.segment(two_tone(), clicks((45, 50, 2)), settings=PRIOR)
    assert [prompt.points for prompt in asked] == [((45.5 / 120, 50.5 / 200, INSIDE),)]


def test_several_clicks_improve_the_mask_of_the_one_with_the_largest_object(monkeypatch):
    asked, masks = [], stand_in.StandIn.masks
    monkeypatch.setattr(stand_in.StandIn, "masks", lambda s, p: asked.append(p) or masks(s, p))
    image = 1.0 * (disc(SHAPE, (30, 50), 12) | RIGHT)
    egsis.segment(image, clicks((30, 50, 2), (60, 150, 2)), settings=PRIOR)
    assert len(asked[-1].points) == 2
    assert asked[-1].after[0].points == ((60.5 / 120, 150.5 / 200, INSIDE),)


def test_a_click_is_a_small_round_mark():
    seeds = clicks((20, 20, 1))
    seeds[60:63, 10:40], seeds[100, 100], seeds[disc(SHAPE, (60, 150), 30)] = 2, 3, 4
    found = {mark.label: mark.centre is not None for mark in marks_in(seeds)}
    assert found == {0: True, 1: False, 2: True, 3: False}


@pytest.mark.parametrize("radius", [8, 30])
def test_a_small_object_in_a_large_image_gets_a_closer_crop(monkeypatch, radius):
    seen = []
    stand_in.install(monkeypatch, lambda given: seen.append(given.shape) or stand_in.StandIn(given))
    shape = (520, 2100)
    small = disc(shape, (300, 1500), radius)
    labels = egsis.segment(1.0 * small, clicks((300, 1500, 2), shape=shape), settings=PRIOR)
    assert seen[-1] == (1, 512, 512)
    assert iou(labels, small) > 0.95


def test_the_engine_answers_until_the_embedding_is_there_and_that_is_computed_once(monkeypatch):
    go, calls = threading.Event(), []
    stand_in.install(
        monkeypatch, lambda given: go.wait(30) and (calls.append(1) or stand_in.StandIn(given))
    )
    image = two_tone()
    prepared = Prepared(image, find_layout(image, None, None, 2), PRIOR)
    early = prepared.solve(strokes(), wait=False)
    assert np.array_equal(early.labels, egsis.segment(image, strokes()))
    go.set()
    early.awaited.result()
    late = prepared.solve(strokes(), wait=False)
    assert late.awaited is None
    assert np.array_equal(late.labels, egsis.segment(image, strokes(), settings=PRIOR))
    assert iou(late.labels, LEFT) > 0.97
    assert len(calls) == 1


def test_a_failed_embedding_is_reported_and_then_tried_again(monkeypatch):
    def offline(_given):
        raise egsis.InputError("Offline.")

    monkeypatch.setattr(method, "Predictor", offline)
    segmenter = egsis.Segmenter(two_tone(), settings=PRIOR)
    with pytest.raises(egsis.InputError, match="Offline"):
        segmenter.segment(strokes())
    monkeypatch.setattr(method, "Predictor", stand_in.StandIn)
    assert iou(segmenter.segment(strokes()), LEFT) > 0.97


def test_the_cache_keeps_the_latest_and_drops_requests_that_were_passed_over():
    cache, started, go = EmbeddingCache(2), threading.Event(), threading.Event()
    cache.request("running", lambda: started.set() or go.wait(30))
    started.wait(30)
    passed = cache.request("passed", lambda: 1)
    with pytest.raises(EmbeddingPending):
        cache.get("a", lambda: 2, silent, wait=False)
    assert passed.cancelled()
    go.set()
    found = [cache.get(key, lambda n=n: n, silent, wait=True) for n, key in enumerate("abca", 3)]
    assert found == [2, 4, 5, 6]
