"""In the window, objects keep their ids through a time series, and through what the user does."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
from napari.layers import Layer

import napari_egsis as egsis
from napari_egsis.core.labels import LabelStore
from napari_egsis.engine.progress import silent
from napari_egsis.io.formats.endings import open_source
from napari_egsis.plugin.layers.layer_data import image_data
from napari_egsis.plugin.segment import advice
from napari_egsis.project.edits.importing import LINK
from napari_egsis.project.edits.keeping import keep
from napari_egsis.project.storage import files
from napari_egsis.workflows.applying.corrections import Corrections
from tests.films import agreement, dabs, film, left, right
from tests.plugin.crowd import correct

IMAGES, TRUTH = film(right, left, frames=4)
SEEDS = np.zeros_like(TRUTH)
SEEDS[1] = np.minimum(dabs(TRUTH[1], 2, 3), 2)
TIMED = {"axis_labels": ("t", "y", "x")}


def followed(objects):
    """The two cells are alike, so either may be the first."""
    first = int(objects[0, *right(0)])
    return min(agreement(objects, TRUTH, 2, first), agreement(objects, TRUTH, 3, 3 - first)) > 0.8


def test_found_objects_appear_frame_by_frame_and_keep_their_ids(bench, meanwhile):
    bench.start(IMAGES, None, {"job": "find"}, **TIMED)
    shown = []

    def look():
        shown.append(bench.workspace.present.objects.labels.read().any(axis=(1, 2)).tolist())
        if len(shown) == 3:
            bench.controller.cancel()

    meanwhile(look)
    bench.do(bench.seeds.data_setitem, SEEDS.nonzero(), SEEDS[SEEDS > 0])
    assert shown == [[False, True, False, False], [True] + [False] * 3, [True, True, False, False]]
    assert bench.caveats() == ["Only 2 of 4 frames are segmented."]
    assert advice.total(bench.workspace.present)[0] == "<b>4 objects</b> so far"
    bench.do(bench.controller.segment)
    assert followed(bench.kept.data)
    assert advice.total(bench.workspace.present)[0] == "<b>2 tracks</b>, 8 detections"
    bench.paint(bench.seeds, np.s_[1, 60:62, 10:90], 1)
    assert followed(bench.kept.data)


def test_a_correction_on_one_frame_leaves_the_tracks_whole(bench):
    bench.start(IMAGES, SEEDS, {"job": "find"}, **TIMED)
    number = bench.kept.data[1, *left(1)]
    correct(bench, "delete", (1, *left(1)))
    assert [number in frame for frame in bench.kept.data] == [True, False, True, True]
    assert "It stays in the other frames" in bench.controller.status
    bench.paint(bench.seeds, np.s_[1, 60:62, 10:90], 1)
    assert advice.total(bench.workspace.present)[0] == "<b>2 tracks</b>, 7 detections"
    correct(bench, "add", (1, *left(1)))
    assert followed(bench.kept.data)


def test_a_classifier_links_once_the_slider_has_been_to_every_frame(bench):
    bench.start(IMAGES, SEEDS, {"job": "classify"}, **TIMED)
    bench.do(bench.workspace.choose, "parting", lambda a: replace(a, as_objects=True))
    for time in (3, 0, 2):
        bench.do(bench.viewer.dims.set_current_step, 0, time)
    ids = np.unique(bench.kept.data)
    assert followed(ids.searchsorted(bench.kept.data))
    correct(bench, "delete", (2, *right(2)))
    predicted = egsis.link_objects(TRUTH)
    applied, *_ = Corrections.of([bench.workspace.present], {2: "a"}).apply(
        predicted, {"a": [[1, 2]]}, {}
    )
    assert [np.unique(one).tolist() for one in applied] == [
        np.unique(one).tolist() for one in bench.kept.data
    ]


@pytest.mark.parametrize("classes", [1, 2])
def test_keeping_gives_each_followed_object_one_id(bench, classes):
    seeds = np.where((SEEDS > 1) & (TRUTH == 3), 1 + classes, SEEDS)
    bench.start(IMAGES, seeds, **TIMED)
    bench.do(bench.controller.keep)
    assert followed(bench.kept.data)


def test_keeping_tells_touching_objects_apart_as_track_does_also_in_a_saved_project(
    bench, tmp_path
):
    images, truth = film(lambda t: (32, 50 + t), lambda t: (32, 64 + t), frames=3)
    seeds = np.zeros_like(truth)
    seeds[0] = np.minimum(dabs(truth[0], 2, 3), 2)
    bench.start(images, seeds, **TIMED)
    tracked = egsis.track(images, seeds)
    assert min(agreement(tracked, truth, label) for label in (2, 3)) > 0.8
    files.save_project(path := tmp_path / "film.egsis", bench.workspace.project.snapshot(), silent)
    reopened = files.read_project(path).present
    np.testing.assert_array_equal(
        keep(reopened)[0].objects.accepted.read(), np.maximum(tracked, 1) - 1
    )


def test_an_outline_in_the_gap_of_a_track_joins_it(bench):
    bench.start(IMAGES, SEEDS, **TIMED)
    present = bench.workspace.present
    tracks = present.result.tracks.read()
    tracks[2] = 0
    result = replace(present.result, tracks=LabelStore.of(tracks))
    assert followed(keep(replace(present, result=result))[0].objects.accepted.read())


@pytest.mark.parametrize("slider", [False, True])
def test_labelling_an_axis_as_time_makes_a_series_in_one_step(bench, slider):
    bench.start(IMAGES, SEEDS)
    labelled = bench.viewer.dims if slider else bench.viewer.layers["image"]
    bench.do(setattr, labelled, "axis_labels", TIMED["axis_labels"])
    bench.do(bench.controller.keep)
    assert followed(bench.kept.data)
    for stack in ("each plane", "volume"):
        bench.do(bench.controller.undo)
        assert bench.workspace.present.stack == stack
        np.testing.assert_array_equal(bench.seeds.data, SEEDS)


def test_a_stack_that_the_user_chose_stays_and_that_is_said(bench):
    bench.start(IMAGES)
    for stack in ("each plane", "volume"):
        bench.do(bench.workspace.choose_stack, stack)
    bench.do(setattr, bench.viewer.layers["image"], "axis_labels", TIMED["axis_labels"])
    assert bench.workspace.present.stack == "volume"
    assert "stays 'volume', as you chose" in bench.problem


def test_a_label_overrules_a_file_that_calls_its_frames_slices(bench, tmp_path):
    tifffile.imwrite(path := tmp_path / "film.tif", IMAGES, imagej=True, metadata={"axes": "ZYX"})
    layer = bench.viewer.add_layer(Layer.create(*image_data(open_source(path), "film")))
    bench.clock.settle()
    for label, stack in (("Z", "volume"), ("t", "each plane"), ("z", "volume")):
        bench.do(setattr, layer, "axis_labels", (label, "Y", "X"))
        assert bench.workspace.present.stack == stack


@pytest.mark.parametrize("labels", [TRUTH > 0, np.maximum(TRUTH, 1) - 1])
def test_an_imported_mask_is_linked_and_tracks_stay(bench, labels):
    bench.start(IMAGES, **TIMED)
    bench.do(bench.controller.proofreading.import_from, bench.viewer.add_labels(labels))
    assert followed(bench.kept.data)
    assert LINK not in bench.status


def test_imported_ids_that_hop_are_named_and_can_be_linked(bench):
    hopping = TRUTH.copy()
    hopping[1::2] = (5 - TRUTH[1::2]) * (TRUTH[1::2] > 0)
    bench.start(IMAGES, **TIMED)
    bench.do(bench.controller.proofreading.import_from, bench.viewer.add_labels(hopping))
    assert LINK in bench.status
    bench.do(bench.controller.proofreading.link)
    assert followed(bench.kept.data)
    bench.do(bench.controller.undo)
    np.testing.assert_array_equal(bench.kept.data, hopping)


def test_the_ids_of_the_frame_on_screen_last_when_all_frames_are_segmented(bench):
    bench.start(IMAGES, None, {"job": "classify"}, **TIMED)
    bench.do(bench.workspace.choose, "splitting", lambda a: replace(a, as_objects=True))
    bench.do(bench.viewer.dims.set_current_step, 0, 2)
    bench.do(bench.seeds.data_setitem, SEEDS.nonzero(), SEEDS[SEEDS > 0])
    seen = bench.kept.data[2].copy()
    bench.do(bench.controller.segment)
    np.testing.assert_array_equal(bench.kept.data[2], seen)
    assert (followed(bench.kept.data), np.unique(bench.kept.data).tolist()) == (True, [0, 1, 2])
