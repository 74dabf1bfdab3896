"""In the window, objects keep their ids through a time series, and through what the user does."""

from dataclasses import replace

import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.plugin.segment import advice
from napari_egsis.plugin.segment.classifying.proofread import Proofread
from napari_egsis.plugin.workspace.course import Page
from napari_egsis.project.objects.completeness import shortfall
from tests.films import agreement, dabs, film, left, right
from tests.plugin.crowd import correct

IMAGES, TRUTH = film(right, left, frames=4)
SEEDS = np.zeros_like(TRUTH)
SEEDS[1] = np.minimum(dabs(TRUTH[1], 2, 3), 2)
TIMED = {"axis_labels": ("t", "y", "x")}


def followed(objects):
    return min(agreement(objects, TRUTH, 2, 1), agreement(objects, TRUTH, 3, 2)) > 0.8


def test_found_objects_appear_frame_by_frame_and_keep_their_ids(bench, meanwhile):
    bench.start(IMAGES, None, {"job": "find"}, **TIMED)
    shown = []

    def look():
        shown.append(bench.workspace.present.all_objects().any(axis=(1, 2)).tolist())
        if len(shown) == 3:
            bench.controller.cancel()

    meanwhile(look)
    bench.do(bench.seeds.data_setitem, SEEDS.nonzero(), SEEDS[SEEDS > 0])
    assert shown == [[False, True, False, False], [True] + [False] * 3, [True, True, False, False]]
    assert shortfall(bench.workspace.present) == "Only 2 of 4 frames are segmented."
    bench.do(bench.controller.segment)
    assert followed(bench.kept.data)
    assert advice.total(bench.workspace.present)[0] == "<b>8 objects</b>, 2 ids"
    bench.paint(bench.seeds, np.s_[1, 60:62, 10:90], 1)
    assert followed(bench.kept.data)


def test_a_correction_on_one_frame_leaves_the_tracks_whole(bench):
    bench.start(IMAGES, SEEDS, {"job": "find"}, **TIMED)
    correct(bench, "delete", (1, *left(1)))
    assert [2 in frame for frame in bench.kept.data] == [True, False, True, True]
    bench.paint(bench.seeds, np.s_[1, 60:62, 10:90], 1)
    assert advice.total(bench.workspace.present)[0] == "<b>7 objects</b>, 2 ids"
    correct(bench, "add", (1, *left(1)))
    assert followed(bench.kept.data)


def test_a_classifier_links_once_the_slider_has_been_to_every_frame(bench):
    bench.start(IMAGES, SEEDS, {"job": "classify"}, **TIMED)
    bench.do(bench.workspace.choose, "parting", lambda a: replace(a, parted=True))
    for time in (3, 0, 2):
        bench.do(bench.viewer.dims.set_current_step, 0, time)
    ids = np.unique(bench.kept.data)
    assert followed(ids.searchsorted(bench.kept.data))
    correct(bench, "delete", (2, *right(2)))
    predicted = egsis.link_objects(TRUTH)
    applied, _ = Proofread((Page.of(bench.workspace.present),)).apply(predicted, {"a": [[1, 2]]})
    assert [np.unique(one).tolist() for one in applied] == [
        np.unique(one).tolist() for one in bench.kept.data
    ]


@pytest.mark.parametrize("classes", [1, 2])
def test_keeping_gives_each_followed_object_one_id(bench, classes):
    seeds = np.where((SEEDS > 1) & (TRUTH == 3), 1 + classes, SEEDS)
    bench.start(IMAGES, seeds, **TIMED)
    bench.do(bench.controller.keep)
    assert followed(bench.kept.data)
