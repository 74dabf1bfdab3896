"""Each correction is one step, touches nothing else, and lasts."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

from napari_egsis.plugin.layers.views.viewpoint import camera_of
from napari_egsis.plugin.segment import slides
from napari_egsis.workflows import fitting as training
from tests.plugin.bench import Bench
from tests.plugin.crowd import CENTRES, DISKS, EMPTY, SHAPE, correct, crowd, dabs, ids_at, line
from tests.plugin.user import CONTROL
from tests.support import disc, iou

ACROSS = line((34, 33), (58, 33))
"""Between the disks that touch."""


def flawed(first=1, dtype=np.uint16):
    """The third disk is missed, the pair is one object, and there is one where nothing is."""
    objects = np.zeros(SHAPE, dtype)
    masks = [*DISKS[:2], DISKS[3] | DISKS[4], DISKS[5], disc(SHAPE, EMPTY, 8)]
    for number, mask in enumerate(masks, first):
        objects[mask] = number
    return objects


def bring(bench, objects, image=None, choices=None, **options):
    bench.start(crowd() if image is None else image, None, choices, **options)
    layer = bench.viewer.add_labels(objects, **options)
    bench.do(bench.controller.proofreading.import_from, layer)
    return layer


def test_corrections_of_found_objects_outlast_runs_and_reopening(bench, tmp_path, monkeypatch):
    bench.start(crowd(), dabs(), {"job": "find"})
    states = [bench.kept.data.copy()]
    ids = ids_at(states[0])
    for tool, gestures, touched in (
        ("delete", [CENTRES[2]], ids[2:3]),
        ("merge", [line(*CENTRES[3:5])], ids[3:5]),
        ("split", [(46, 95), (46, 105)], ids[5:]),
        ("add", [EMPTY], []),
    ):
        correct(bench, tool, *gestures)
        states.append(bench.kept.data.copy())
        assert set(states[-2][states[-2] != states[-1]]) - {0} <= set(touched)

    def check(objects):
        assert objects[CENTRES[2]] == 0
        assert objects[CENTRES[3]] == objects[CENTRES[4]] in ids[3:5]
        assert {objects[46, 95], objects[46, 105]} == {ids[5], 7}
        assert (ids_at(objects)[:2], objects[EMPTY]) == (ids[:2], 8)

    check(states[-1])
    with monkeypatch.context() as patch:
        patch.delattr(training.Trainer, "fit")
        again = Bench.opening(bench.save(tmp_path / "work.egsis"))
    np.testing.assert_array_equal(again.kept.data, states[-1])
    again.choose(settings=replace(again.workspace.present.settings, parting=0.3))
    again.paint(again.seeds, np.s_[60:63, 50:90], 1)
    check(again.kept.data)
    again.paint(again.seeds, disc(SHAPE, CENTRES[2], 3), 2)
    assert again.kept.data[CENTRES[2]]
    for state in states[-2::-1]:
        bench.do(bench.controller.undo)
        np.testing.assert_array_equal(bench.kept.data, state)


@pytest.mark.parametrize(("first", "dtype"), [(251, np.uint8), (123, np.int8), (2**60, np.int64)])
def test_imported_labels_are_corrected_in_a_copy(bench, first, dtype):
    layer = bring(bench, flawed(first, dtype))
    correct(bench, "add", CENTRES[2])
    correct(bench, "split", ACROSS)
    correct(bench, "delete", EMPTY)
    objects = bench.kept.data
    ids = [number - first for number in ids_at(objects)]
    assert ids in ([0, 1, 5, 2, 6, 3], [0, 1, 5, 6, 2, 3])
    assert objects[EMPTY] == 0
    for centre, mask in zip(CENTRES, DISKS, strict=True):
        assert iou(1 + (objects == objects[centre]), 1 + mask) > 0.7
    np.testing.assert_array_equal(layer.data, flawed(first, dtype))


def test_an_id_that_planes_repeat_is_corrected_on_one(bench):
    bring(bench, np.array([flawed()] * 2), np.array([crowd()] * 2), {"stack": "each plane"})
    bench.do(bench.viewer.dims.set_current_step, 0, 1)
    correct(bench, "delete", (1, *EMPTY), (0, *CENTRES[0]))  # The second in a view from the side.
    assert "view of a plane" in bench.problem
    np.testing.assert_array_equal(bench.kept.data, [flawed(), flawed() % 5])


def test_files_of_floats_and_masks_and_bad_values(bench, tmp_path):
    bench.start(crowd())

    def take(labels):
        tifffile.imwrite(path := tmp_path / "masks.tif", labels)
        bench.do(bench.controller.proofreading.import_from, path)

    take(flawed(70000, np.float32))
    for bad, message in ((crowd(), "whole number"), (flawed().T, "(128, 64)")):
        take(bad)
        assert message in bench.problem.replace("128 × 64", "(128, 64)")
    np.testing.assert_array_equal(bench.kept.data, flawed(70000, int))
    take(np.uint8(255) * (flawed() > 0))
    assert "5 objects, one for each piece" in bench.status


def test_an_import_takes_the_place_of_found_objects_for_good(bench):
    bench.start(crowd(), dabs(), {"job": "find"})
    bench.do(bench.controller.proofreading.import_from, bench.viewer.add_labels(flawed()))
    bench.do(bench.controller.segment)
    np.testing.assert_array_equal(bench.kept.data, flawed())


def test_the_walk_shows_each_doubt_once_and_skips_what_was_corrected(bench):
    bring(bench, flawed(), scale=(3, 3), translate=(50, 0))
    correct(bench, "delete", EMPTY)
    shown = {}
    while "No uncertain" not in bench.status:
        assert len(shown) < 9
        bench.do(bench.controller.proofreading.next_suspect)
        shown[bench.status] = np.subtract(camera_of(bench.viewer).center[-2:], (50, 0)) / 3
    (missing,) = (place for status, place in shown.items() if "missing" in status)
    (fused,) = (place for status, place in shown.items() if "Object 3:" in status)
    assert DISKS[2][*missing.round().astype(int)]
    assert flawed()[*fused.round().astype(int)] == 3


def test_quick_gestures_wait_their_turn_and_undo_takes_back_the_last(bench, clock):
    bring(bench, flawed())
    correct(bench, "delete")
    for place in (EMPTY, (60, 2), *CENTRES[:2]):
        bench.controller.proofreading.draw(np.transpose([place]))
    bench.controller.undo()
    clock.settle()
    assert np.unique(bench.kept.data).tolist() == [0, 2, 3, 4]
    assert "no object here" in bench.problem


def test_a_correction_and_a_stroke_that_overtakes_it_both_count(bench, clock):
    bench.start(crowd(), dabs(), {"job": "find"})
    correct(bench, "delete")
    bench.controller.proofreading.draw(np.transpose([CENTRES[2]]))
    bench.seeds.data_setitem(DISKS[5].nonzero(), 1)
    clock.settle()
    assert list(map(bool, ids_at(bench.kept.data))) == [True, True, False, True, True, False]


def test_corrections_stay_as_the_window_follows_the_view(bench, monkeypatch, tmp_path):
    monkeypatch.setattr(slides, "WHOLE_PIXELS", 128**2)
    monkeypatch.setattr(slides, "_PLANE_SIDES", (128, 128))

    def look(column):
        bench.viewer.layers["image"].corner_pixels = np.array([[0, column], [63, column + 127]])
        bench.do(slides.follow, bench.workspace)

    bench.start(np.hstack([crowd(n) for n in range(3)]), None, {"job": "classify"})
    bench.do(bench.workspace.choose, "parting", lambda a: replace(a, as_objects=True))
    look(0)
    bench.do(bench.seeds.data_setitem, dabs().nonzero(), dabs()[dabs() > 0])
    correct(bench, "delete", CENTRES[2])
    correct(bench, "merge", *CENTRES[3:5])
    before = ids_at(bench.kept.data)
    look(256)
    assert len(set(ids_at(bench.kept.data)) - {0, before[3]}) == 6
    assert bench.controller.proofreading.tool == "merge"
    look(0)
    assert ids_at(bench.kept.data)[2:5] == [0, before[3], before[3]]
    bench.do(bench.controller.session.exporting.image, tmp_path / "a.tif")
    assert "Only the part in view has a result" in bench.problem


def test_with_the_mouse_and_the_keys(user):
    user.viewer.add_image(crowd(), name="crowd")
    dock, layers = user.open_dock("Segment"), user.viewer.layers
    user.viewer.reset_view()
    dock.controller.action(dock.controller.proofreading.import_from)(
        user.viewer.add_labels(flawed())
    )
    user.key("c")
    assert dock.review.tools["split"].native.isChecked()
    user.drag(*ACROSS[[0, -1]])
    user.key("a")
    user.drag(CENTRES[2])
    assert len(set(ids_at(layers["crowd objects"].data)) - {0}) == 6
    assert "7 objects" in dock.review.total.value
    user.key("z", CONTROL)
    assert layers["crowd objects"].data[CENTRES[2]] == 0
    user.key("p")
    assert "proofreading" not in layers
    assert dock.segment.painting.tools["brush"].native.isChecked()
